"""Projects whose history is not imported, with their worktrees, even those that were removed.

Git forgets a removed worktree. So Cairn keeps those that it has seen, and judges any other folder
that is gone by its transcript's commit or branch, its name and its place. In doubt it leaves the
folder out and lists it in `cairn status`, since the user can still include it.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cairn_common.checkouts import is_checkout, nearest_checkout
from cairnd.feature.checkouts import git_folders, project_or_folder
from cairnd.feature.models import Result
from cairnd.process.git import has_commit
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Snapshot, Transaction

_MAIN_BRANCHES = ("main", "master")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")


class Exclusion(Result):
    path: str
    reason: Annotated[
        Literal["named", "worktree", "guess", "included"],
        Field(description="A `guess` is gone, and may have been a worktree. `included` undoes it."),
    ]
    project: Annotated[str, Field(description="The named exclusion that it comes from.")]


def listed(db: Snapshot) -> list[Exclusion]:
    return [Exclusion(**row) for row in db.all("SELECT * FROM exclusions ORDER BY project, path")]


def exclude(tx: Transaction, project: str) -> None:
    tx.execute("REPLACE INTO exclusions VALUES (?1, 'named', ?1)", (project,))
    for repository in _repositories(project):
        for worktree in _worktrees(repository):
            remember(tx, Exclusion(path=worktree, reason="worktree", project=project))


def remember(tx: Transaction, found: Exclusion) -> None:
    sql = "INSERT OR IGNORE INTO exclusions SELECT ?, ?, path FROM exclusions WHERE path = ?"
    tx.execute(sql, (found.path, found.reason, found.project))


def include(tx: Transaction, path: str) -> None:
    if tx.execute("DELETE FROM exclusions WHERE project = ?", (path,)).rowcount:
        return
    if not tx.execute("UPDATE exclusions SET reason = 'included' WHERE path = ?", (path,)).rowcount:
        raise NotFound(f"{path} is not excluded by that name; `cairn status` lists what is")


def move(tx: Transaction, old: str, new: str) -> None:
    """Exclude a moved project at both places, because earlier transcripts name the old one."""
    for one in tx.column("SELECT path FROM exclusions WHERE reason = 'named'"):
        if _is_within(one, old):
            exclude(tx, new + one.removeprefix(old))
        elif _is_within(old, one) and not _is_within(new, one):
            exclude(tx, new)


def find(
    known: list[Exclusion], folder: str | None, revision: str | None = None, may_guess: bool = True
) -> Exclusion | None:
    """Why the folder is left out, if it is. `revision` is the commit or branch that it had."""
    if not (known and folder and os.path.isabs(folder)):
        return None
    place, project = os.path.realpath(folder), project_or_folder(folder) or folder
    checkout = nearest_checkout(place)
    named = [one for one in known if one.reason == "named"]
    if direct := next((one for one in named if _is_within(place, one.path)), None):
        return direct
    earlier = [one for one in known if _is_within(place, one.path)]
    if any(one.reason == "included" for one in earlier):
        return None
    for one in named:
        if _is_within(project, one.path):
            return Exclusion(path=checkout or place, reason="worktree", project=one.path)
    # A checkout around the excluded project, such as a home folder in git, says nothing.
    if checkout and not any(_is_within(one.path, checkout) for one in named):
        return None
    if earlier or os.path.isdir(place):
        return earlier[0] if earlier else None
    for one in named:
        for repository in _repositories(one.path):
            if any(_is_within(place, worktree) for worktree in _worktrees(repository)):
                return Exclusion(path=place, reason="worktree", project=one.path)
            if _has(repository, revision) or (may_guess and _fits(repository, place, revision)):
                return Exclusion(path=place, reason="guess", project=one.path)
    return None


def _repositories(project: str) -> list[Path]:
    """An exclusion may also name a folder of projects."""
    if git_folders(project) and is_checkout(project):
        return [Path(project)]
    return [one.parent for one in Path(project).glob("*/.git")]


def _git_files(repository: Path, pattern: str) -> dict[Path, str]:
    found = {}
    if folders := git_folders(str(repository)):
        for file in folders[1].glob(pattern):
            with suppress(OSError):
                found[file] = file.read_text("utf-8", "replace")
    return found


def _worktrees(repository: Path) -> list[str]:
    """Git lists one whose folder was deleted until it is pruned."""
    if not (repository / ".git").is_dir():
        return []
    links = _git_files(repository, "worktrees/*/gitdir").items()
    return [os.path.dirname(os.path.realpath(file.parent / text.strip())) for file, text in links]


def _has(repository: Path, revision: str | None) -> bool:
    """Whether the commit or branch is the repository's, or was merged there and deleted."""
    if revision is None or revision in ("HEAD", *_MAIN_BRANCHES):
        return False
    if any(f"\tmerge {revision}:" in log for log in _git_files(repository, "logs/HEAD").values()):
        return True
    return has_commit(repository, revision) is not False  # If git failed, the doubt remains.


def _fits(repository: Path, place: str, revision: str | None) -> bool:
    """Whether a folder that is gone is named after the repository, or lay beside it."""
    shared = Path(os.path.commonpath([repository, place]))
    rest = Path(place).relative_to(shared)
    is_beside = shared == repository.parent and not (shared / rest.parts[0]).exists()
    names = [one.parent.name for one in repository.parent.glob("*/.git")]
    namesakes = [
        one for one in names if re.search(rf"(?<!\w){re.escape(one)}(?![^\W_])", str(rest))
    ]
    if namesakes:
        return max(namesakes, key=len) == repository.name
    # A worktree is seldom on the main branch, and its commit would have been found.
    return is_beside and not (revision in _MAIN_BRANCHES or _COMMIT.fullmatch(revision or ""))


def _is_within(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder)
