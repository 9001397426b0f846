"""A run's worktree and branch: making them, merging them and removing them."""

import fcntl
import os
from itertools import count
from pathlib import Path

from cairn_client.api.typed import Run
from cairn_client.errors import CairnError
from cairn_client.runner.git import (
    Git,
    GitFailed,
    make_hidden_folder,
    open_repository,
    with_parents,
)

FOLDER = ".cairn-worktrees"
PATHS_NAMED = 8
_CHANGED = ("diff", "--name-only", "--no-renames", "-z")


def free_place(repository: Git, run_id: int) -> tuple[Path, str]:
    """A worktree's path and branch. A name that an earlier database left is not taken over."""
    folder = repository.directory / FOLDER
    names = (f"{run_id}-{number}" if number > 1 else str(run_id) for number in count(1))
    return next(
        (folder / name, f"cairn/{name}")
        for name in names
        if not (folder / name).exists() and not repository.has_branch(f"cairn/{name}")
    )


def create(repository: Git, path: Path, branch: str, base_commit: str) -> None:
    make_hidden_folder(path.parent)
    # One at a time: git fails when it comes upon another worktree that is half made.
    with open(path.parent / ".gitignore", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        git = Git(repository.directory)
        git.run("worktree", "add", "--quiet", "-b", branch, str(path), base_commit)


def is_unsettled(run: Run) -> bool:
    return bool(run["worktree"]) and not (run["merged"] or run["discarded"])


class RunWorktree:
    """What is left of a run that has ended. The user may have removed any part of it by hand."""

    def __init__(self, run: Run) -> None:
        if run["status"] == "running":
            raise CairnError(f"run {run['id']} is still running")
        if not (run["worktree"] and run["branch"]):
            raise CairnError(f"run {run['id']} has no worktree: it ran in the checkout itself")
        if not is_unsettled(run):
            fate = "merged" if run["merged"] else "discarded"
            raise CairnError(f"run {run['id']} is already {fate}")
        self.run = run
        self.path = Path(run["worktree"])
        self.branch = run["branch"]
        places = [Path(run[key]) for key in ("checkout", "project") if os.path.isdir(run[key])]
        repository = open_repository(places[0]) if places else None
        self._checkout = repository and Git(repository.directory)
        self._has_branch = bool(self._checkout and self._checkout.has_branch(self.branch))
        if self._checkout and self.path.exists():
            # Git links a worktree by absolute paths, which break when the project moves.
            self._checkout.attempt("worktree", "repair", str(self.path))

    def uncommitted(self) -> list[str]:
        if not self.path.exists():
            return []
        # Without the ceiling, a worktree that lost its `.git` would pass for the user's checkout.
        return Git(self.path, {"GIT_CEILING_DIRECTORIES": str(self.path.parent)}).dirty_paths()

    def new_commits(self) -> int:
        """How many commits of its branch the checkout lacks."""
        if not (self._checkout and self._has_branch):
            return 0
        known = [f"^{each}" for each in ("HEAD", self.run["base_commit"]) if each]
        return int(self._checkout.run("rev-list", "--count", f"refs/heads/{self.branch}", *known))

    def _has_left_branch(self) -> bool:
        return self.path.exists() and Git(self.path).branch() != self.branch

    def nested_repositories(self) -> list[str]:
        """Those that the run's commits point into. Their own commits may exist nowhere else."""
        if not (self._checkout and self._has_branch):
            return []
        span = f"{self.run['base_commit'] or 'HEAD'}...refs/heads/{self.branch}"
        changed = self._checkout.entries(*_CHANGED, "--ignore-submodules=none", span, "--")
        return [path for path in changed if (self.path / path / ".git").exists()]

    def holds_work(self) -> bool:
        try:
            return bool(self.uncommitted() or self.new_commits() or self._has_left_branch())
        except GitFailed:
            return True

    def merge(self, *, into_current: bool) -> None:
        """Merge into the checkout, or refuse and change nothing."""
        git, run = self._checkout, self.run
        if git is None or not self._has_branch:
            raise CairnError(f"the branch {self.branch} is gone from {run['checkout']}")
        if paths := self.uncommitted():
            raise CairnError(
                f"the worktree has uncommitted changes ({_named(paths)});"
                f" commit them in {self.path}, or discard the run"
            )
        if self._has_left_branch():
            raise CairnError(f"{self.path} has left the branch {self.branch}; switch it back")
        if paths := git.dirty_paths():
            raise CairnError(
                f"your checkout has uncommitted changes ({_named(paths)}); commit or stash them"
            )
        if git.path_of("MERGE_HEAD").exists():
            raise CairnError("your checkout is in the middle of a merge; finish that first")
        if git.branch() != run["base_ref"] and not into_current:
            raise CairnError(
                f"run {run['id']} started from {run['base_ref'] or 'a detached HEAD'}, and your"
                f" checkout is on {git.branch() or 'a detached HEAD'};"
                " switch back, or pass --into-current"
            )
        ref = f"refs/heads/{self.branch}"
        if paths := _ignored_in_the_way(git, ref):
            raise CairnError(
                f"merging would overwrite ignored files ({_named(paths)}); move them away"
            )
        # Git before 2.38 cannot try a merge out; there the real one fails and is aborted.
        trial = git.attempt(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "HEAD", ref
        )
        if trial.returncode == 1 and (paths := os.fsdecode(trial.stdout).splitlines()[1:]):
            raise CairnError(
                f"merging would conflict in {_named(paths)};"
                f" merge your branch into {self.branch} in {self.path}, then try again"
            )
        try:
            message = f"Merge branch '{self.branch}'"
            git.run("merge", "--no-squash", "--commit", "--message", message, ref)
        except GitFailed:
            git.attempt("merge", "--abort")
            raise

    def remove(self) -> None:
        if git := self._checkout:
            if self.path.exists():
                git.run("worktree", "remove", "--force", str(self.path))
            else:
                git.attempt("worktree", "remove", "--force", str(self.path))
            if self._has_branch:
                git.run("branch", "--delete", "--force", "--", self.branch)


def _ignored_in_the_way(git: Git, ref: str) -> list[str]:
    """Git takes ignored files for expendable, and a merge would write over one such as `.env`."""
    added = set(git.entries(*_CHANGED, "--diff-filter=A", f"HEAD...{ref}", "--"))
    ignored = git.ignored_paths()
    # A new file can replace a whole folder, and a new folder can replace a file.
    lost = {path for path in ignored if not added.isdisjoint(with_parents(path))}
    for path in added - set(git.entries("ls-files", "-z")):
        *folders, _ = places = with_parents(path)
        if not ignored.isdisjoint(places):
            lost.update(each for each in folders if _is_file_or_link(git.directory / each))
            lost.update([path] if os.path.lexists(git.directory / path) else [])
    return sorted(lost)


def _is_file_or_link(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _named(paths: list[str]) -> str:
    more = f" and {len(paths) - PATHS_NAMED} more" if len(paths) > PATHS_NAMED else ""
    return ", ".join(paths[:PATHS_NAMED]) + more
