"""From a call's `root` to its checkout and its project, and following a project that moved."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cairn_common.checkouts import MEMORY_FOLDER, nearest_checkout
from cairnd.feature.worktrees import git_folders_of, main_worktree, worktree_of
from cairnd.feature.worktrees import in_main_worktree as in_main_worktree
from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Transaction

Root = Annotated[str, Field(description="Any absolute path inside a checkout.")]


def require_absolute(path: str, field: str) -> None:
    """The daemon does not know a caller's working directory."""
    if not os.path.isabs(path) or "\0" in path:
        raise InvalidParams(field, f"must be an absolute path, not {path!r}")


def find_checkout(root: str, field: str = "root") -> Path:
    require_absolute(root, field)
    if (folder := nearest_checkout(root)) is None:
        raise NotFound(
            f"{root} is not inside a checkout: no folder at or above it has"
            f" {MEMORY_FOLDER}/ or .git; run `cairn init` in the project's top folder"
        )
    try:
        folder.encode()
    except UnicodeEncodeError:
        raise InvalidParams(field, "leads to a folder whose name is not UTF-8") from None
    return Path(folder)


def find_project(root: str, field: str = "root") -> str:
    """The path that names a repository with all its worktrees: that of its main worktree."""
    checkout = find_checkout(root, field)
    if (worktree := worktree_of(str(checkout))) is None:
        return str(checkout)
    return str(main_worktree(worktree))


def in_other_worktrees(checkout: str) -> list[str]:
    """The same folder in each of the repository's other worktrees."""
    if (worktree := worktree_of(checkout)) is None:
        return []
    shared = git_folders_of(worktree)[1]
    tops = [shared.parent] if shared.name == ".git" else []
    for link in sorted(shared.glob("worktrees/*/gitdir")):
        with suppress(OSError, ValueError):
            tops.append((link.parent / link.read_text("utf-8").strip()).parent.resolve())
    below = Path(checkout).relative_to(worktree)
    return [str(top / below) for top in tops if top != worktree]


def branch_of(checkout: str) -> str | None:
    """None without git, or on a detached HEAD."""
    with suppress(OSError, ValueError):
        if folders := git_folders(checkout):
            head = (folders[0] / "HEAD").read_text("utf-8").strip()
            # A repository that keeps its refs in a reftable has this in place of a name.
            if head.startswith("ref: refs/heads/") and not head.endswith("/.invalid"):
                return head.removeprefix("ref: refs/heads/")
    return None


def optional_project(root: str | None) -> str | None:
    return None if root is None else find_project(root)


def project_or_folder(root: str | None, field: str = "root") -> str | None:
    """History outlives checkouts, so a folder outside any checkout stands for itself."""
    if root is None:
        return None
    try:
        return find_project(root, field)
    except NotFound:
        return os.path.normpath(root)


def move_rows(
    tx: Transaction,
    old: str,
    new: str,
    table: str,
    column: str = "project",
    conflict: str = "ABORT",
) -> int:
    """Re-point the paths in a column that moved with the folder `old`, and return how many."""
    update = f"UPDATE OR {conflict} {table} SET {column} = {new_path(column)}"
    return tx.execute(f"{update} WHERE {has_moved(column)}", {"old": old, "new": new}).rowcount


def has_moved(column: str) -> str:
    """SQL that is true of a path at or under `:old`, such as that of a nested repository.

    When a project has moved into a folder of its own, what is under `:new` is in place already.
    """
    in_place = f"{_is_within(':new', ':old')} AND {_is_within(column, ':new')}"
    return f"({_is_within(column, ':old')} AND NOT ({in_place}))"


def new_path(column: str) -> str:
    return f":new || substr({column}, length(:old) + 1)"


def _is_within(path: str, folder: str) -> str:
    # A range can use an index, and '0' is the character after '/'.
    return f"({path} = {folder} OR ({path} > {folder} || '/' AND {path} < {folder} || '0'))"


def git_folders(checkout: str) -> tuple[Path, Path] | None:
    """Git's folder for this worktree, and the one that all worktrees share."""
    worktree = worktree_of(checkout)
    return None if worktree is None else git_folders_of(worktree)
