"""A run's worktree and branch: making them, merging them and removing them."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from cairn_client.api.typed import Run
from cairn_client.client import Client
from cairn_client.errors import CairnError
from cairn_client.runner import merging
from cairn_client.runner.git import (
    PATHS_ON_STDIN,
    Git,
    GitFailed,
    make_hidden_folder,
    open_repository,
    pathspec,
    sendable,
)
from cairn_client.runner.locking import repository_lock
from cairn_client.runner.records import is_record
from cairn_client.runner.signals import uninterrupted
from cairn_common.checkouts import MEMORY_FOLDER
from cairn_common.wording import first_few

FOLDER = ".cairn-worktrees"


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
    # One at a time: git fails when it comes upon another worktree that is half made.
    with repository_lock(repository):
        make_hidden_folder(path.parent)
        git = Git(repository.directory)
        git.run("worktree", "add", "--quiet", "-b", branch, str(path), base_commit)


def checkout_of(run: Run) -> Git | None:
    places = [Path(run[key]) for key in ("checkout", "project") if os.path.isdir(run[key])]
    repository = open_repository(places[0]) if places else None
    return repository and Git(repository.directory)


@contextmanager
def locked_run(cairn: Client, run_id: int) -> Iterator[tuple[Run, tuple[int, ...]]]:
    """A run as it is once its repository's lock is ours, and that lock."""
    checkout = checkout_of(cairn.runs.get(id=run_id)["run"])
    with repository_lock(checkout) as lock:
        # Holding no lock means that a git hook of the merge under way has called this.
        if checkout and lock:
            merging.undo_unfinished(checkout)
        yield cairn.runs.get(id=run_id)["run"], lock


def directory_of(run: Run, pipeline: Mapping[str, Any]) -> Path:
    """Where a run's phases work. It must still be there."""
    if run["merged"] or run["discarded"]:
        raise CairnError(f"run {run['id']} is already {'merged' if run['merged'] else 'discarded'}")
    checkout = checkout_of(run)
    if pipeline.get("isolation") is False:
        if checkout and checkout.branch() != run["base_ref"]:
            raise CairnError(f"run {run['id']} worked on {run['base_ref']}; switch back to it")
        return checkout.directory if checkout else Path(run["checkout"])
    path = Path(run["worktree"] or "")
    if not (checkout and run["worktree"] and (path / ".git").exists()):
        raise CairnError(f"run {run['id']} has no worktree left; start a new run")
    checkout.attempt("worktree", "repair", str(path))
    if Git(path).branch() != run["branch"]:
        raise CairnError(f"{path} has left the branch {run['branch']}; switch it back")
    return path


@contextmanager
def work_of(run: Run, directory: Path) -> Iterator[Git | None]:
    """A git whose `diff` sees new files too. The real index is left alone."""
    git = open_repository(directory) if run["base_commit"] else None
    with tempfile.TemporaryDirectory() as scratch:
        if git:
            index = Path(scratch, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(git.path_of("index"), index)
            git = git.with_variables(GIT_INDEX_FILE=str(index))
            git.attempt("add", "--all", "--intent-to-add", "--ignore-errors")
        yield git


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
        self._checkout = checkout_of(run)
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
        changed = sorted(self._checkout.changed("--ignore-submodules=none", span))
        return [path for path in changed if (self.path / path / ".git").exists()]

    def ignored_records(self) -> list[str]:
        """Those that git ignores. No merge carries them, so the worktree has their only copy."""
        if not (self.path / ".git").exists():
            return []
        found = []
        for path in sorted(Git(self.path).ignored_paths()):
            place = self.path / path
            if MEMORY_FOLDER in Path(path).parts and not place.is_symlink():
                found += [place, *place.rglob("*")]
        return [*filter(is_record, (str(each.relative_to(self.path)) for each in found))]

    def holds_work(self) -> bool:
        try:
            files = self.uncommitted() or self.ignored_records()
            return bool(files or self.new_commits() or self._has_left_branch())
        except GitFailed:
            return True

    def merge(self, lock: tuple[int, ...], records: Collection[str], *, into_current: bool) -> None:
        """Merge into the checkout, or refuse and change nothing.

        `records` are the files of those that the run changed. An agent may write one after the
        run's last commit, and it is committed here.
        """
        git, run = self._checkout, self.run
        if git is None or not self._has_branch:
            raise CairnError(f"the branch {self.branch} is gone from {run['checkout']}")
        late_records = self.uncommitted()
        if paths := [path for path in late_records if sendable(path) not in records]:
            raise CairnError(
                f"the worktree has uncommitted changes ({first_few(paths)});"
                f" commit them in {self.path}, or discard the run"
            )
        if self._has_left_branch():
            raise CairnError(f"{self.path} has left the branch {self.branch}; switch it back")
        if paths := git.dirty_paths():
            raise CairnError(
                f"your checkout has uncommitted changes ({first_few(paths)}); commit or stash them"
            )
        if git.path_of("MERGE_HEAD").exists():
            raise CairnError("your checkout is in the middle of a merge; finish that first")
        if git.branch() != run["base_ref"] and not into_current:
            raise CairnError(
                f"run {run['id']} started from {run['base_ref'] or 'a detached HEAD'}, and your"
                f" checkout is on {git.branch() or 'a detached HEAD'};"
                " switch back, or pass --into-current"
            )
        if late_records:
            self._commit(late_records)
        try:
            merging.merge(git, self.branch, lock)
        except merging.MergeConflict as conflict:
            advice = f"merge your branch into {self.branch} in {self.path}, then try again"
            raise CairnError(f"{conflict}; {advice}") from None

    def _commit(self, paths: list[str]) -> None:
        git = Git(self.path)
        git.run("add", *PATHS_ON_STDIN, stdin=pathspec(paths))
        git.run("commit", "--message", f"Keep the memory records of run {self.run['id']}")

    def remove(self) -> None:
        """Remove both the worktree and the branch, or neither."""
        git, ref = self._checkout, f"refs/heads/{self.branch}"
        if git is None:
            return
        for entry in git.run("worktree", "list", "--porcelain").split("\n\n"):
            first, *facts = entry.split("\n")
            place = first.removeprefix("worktree ")
            if os.path.realpath(place) != os.path.realpath(self.path):
                if f"branch {ref}" in facts and os.path.exists(place):
                    raise GitFailed(f"{self.branch} is checked out in {place}; switch away from it")
            elif any(fact.startswith("locked") for fact in facts):
                raise GitFailed(f"{self.path} is locked; see `git worktree unlock`")
        with uninterrupted():
            # The branch goes first, because it can be put back.
            if tip := git.resolve(ref):
                git.run("update-ref", "-d", ref, tip)
            removal = git.attempt("worktree", "remove", "--force", str(self.path))
            if removal.returncode and self.path.exists():
                if tip:
                    git.run("update-ref", ref, tip)
                raise GitFailed(removal.stderr.decode(errors="replace").strip())
            git.attempt("config", "--local", "--remove-section", f"branch.{self.branch}")
