"""Which file of a checkout a transcript means, though it names a place that is not here."""

import os
import re

from cairn_common.checkouts import nearest_checkout
from cairnd.feature.checkouts import has_moved, new_path, project_or_folder
from cairnd.storage.connection import Transaction

# Such as `.worktrees/` and `.claude/worktrees/`.
_OF_WORKTREES = re.compile(r"(?:\.[^/]+/)?(?:[._]?worktrees?|\.trees|\.wt)/")


def from_top(checkout: str, file: str, folder: str | None) -> str:
    """The path that a file under `checkout` has from the top of the working tree that it was in.

    That may have been a worktree inside the checkout, which is gone. `folder` is where the agent
    worked.
    """
    path = os.path.relpath(os.path.realpath(file), checkout)
    if os.path.isdir(os.path.dirname(file)):
        return path
    parts = path.split("/")
    tails: list[list[str]] = []
    if found := _OF_WORKTREES.match(path):
        # A worktree is named after its branch, which may have slashes.
        tails = [parts[start:] for start in range(found[0].count("/") + 1, len(parts))]
    elif folder and file.startswith(f"{folder}/") and not os.path.isdir(folder):
        # It may as well be a deleted folder, so only a whole path that is still there counts.
        tail = os.path.relpath(file, folder)
        return tail if "/" in tail and os.path.exists(f"{checkout}/{tail}") else path
    whole = [tail for tail in tails if os.path.exists(os.path.join(checkout, *tail))]
    begun = [tail for tail in tails if os.path.exists(os.path.join(checkout, tail[0]))]
    return "/".join([*whole, *begun, *tails, parts][0])


def move(tx: Transaction, old: str, new: str) -> None:
    """Place what was imported from `old` while no checkout was there. Its rows have moved already.

    Each folder then stood for a project of its own, and a file was stored by its absolute path.
    """
    places = {"old": old, "new": new}
    edits = tx.all(
        f"""SELECT activity.id, {new_path("edited")} AS file, project
            FROM activity CROSS JOIN agent_runs AS run ON run.id = run_id
            WHERE {has_moved("edited")}""",
        places,
    )
    for edit in edits:
        file, folder = edit["file"], edit["project"]
        checkout = nearest_checkout(os.path.dirname(file))
        # The edit of a conversation that began in another project keeps its absolute path.
        if checkout and project_or_folder(folder) == project_or_folder(checkout):
            file = from_top(checkout, file, folder)
        tx.execute("UPDATE activity SET edited = ? WHERE id = ?", (file, edit["id"]))
    for table, column, is_imported in (
        ("conversations", "workspace_root", "source IS NOT NULL"),
        ("agent_runs", "project", "is_imported"),
    ):
        within = f"{column} > :new || '/' AND {column} < :new || '0' AND {is_imported}"
        for folder in tx.column(f"SELECT DISTINCT {column} FROM {table} WHERE {within}", places):
            update = f"UPDATE {table} SET {column} = ? WHERE {column} = ? AND {is_imported}"
            tx.execute(update, (project_or_folder(folder), folder))
