"""How git's worktrees belong together. The index's workers need it, so it imports little."""

import os
from pathlib import Path

from cairn_common.checkouts import has_git


def in_main_worktree(checkout: str) -> str:
    """The path that names this checkout in all its worktrees, also for a folder inside one."""
    worktree = worktree_of(checkout)
    if worktree is None or not (worktree / ".git").is_file():
        return checkout
    return os.path.normpath(
        main_worktree(worktree.resolve()) / Path(checkout).relative_to(worktree)
    )


def main_worktree(worktree: Path) -> Path:
    """Of a bare repository, its own folder."""
    own, shared = git_folders_of(worktree)
    if own == shared:
        return worktree
    return shared.parent if shared.name == ".git" else shared


def worktree_of(folder: str) -> Path | None:
    while not has_git(folder):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return Path(folder)


def git_folders_of(worktree: Path) -> tuple[Path, Path]:
    own = worktree / ".git"
    try:
        own = worktree / own.read_text("utf-8").removeprefix("gitdir:").strip()
        return own, (own / (own / "commondir").read_text("utf-8").strip()).resolve()
    except (OSError, ValueError):
        return own, own  # `.git` is a folder, or belongs to a submodule.
