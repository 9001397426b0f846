"""Tells from git's history whether an absent path was ever there, and what became of it."""

import math
import os
import posixpath
import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from cairnd.memory.evidence.errors import GitFailed, OutOfTime, Unverifiable
from cairnd.memory.evidence.git import Git, repository_state
from cairnd.memory.index.ignored import ignored_among
from cairnd.memory.layout import with_folders

SECONDS = 300
# Of the deleted paths, the newest are kept.
MOST_DELETED = 100_000
MOST_RENAMES = 8


class Removal(NamedTuple):
    # None while the removal is not committed.
    commit: str | None
    now: str | None
    # The tracked files and folders that have its name.
    namesakes: list[str]
    # When it was removed, in seconds since the epoch.
    time: float


class _Commit(NamedTuple):
    id: str
    time: int


class Removals:
    """One for each checkout. Walking the history is slow, so no commit is read twice."""

    def __init__(self, root: str) -> None:
        self.is_shallow = False
        self._root = root
        self._lock = threading.Lock()
        # The last commit to delete each file, or a file in each folder, in the history of `_head`.
        self._deleted: dict[str, _Commit] = {}
        # Their last deletion was on a branch that has been left, and may hide an earlier one.
        self._in_doubt: set[str] = set()
        # When a Markdown file of each name was first committed. The name outlasts a move.
        self.first_written: dict[str, int] = {}
        self._head = ""
        self._names: dict[tuple[str, str], tuple[object, tuple[str | None, str] | None]] = {}
        self._state: tuple[int, ...] | None = None
        self._known: dict[str, Removal | None] = {}

    def of(self, paths: Collection[str], patience: float) -> dict[str, Removal]:
        """For those of these absent paths that git had. Waits `patience` for another caller."""
        if (state := repository_state(self._root)) is None:
            raise Unverifiable("the checkout is not in a git repository")
        if not self._lock.acquire(timeout=patience):
            raise OutOfTime
        try:
            if state != self._state:
                self._state, self._known, self._names = state, {}, {}
            if new := [path for path in paths if path not in self._known]:
                self._known |= self._trace(Git(self._root, SECONDS), new)
            return {path: removal for path in paths if (removal := self._known[path])}
        finally:
            self._lock.release()

    def of_name(self, path: str, name: str) -> tuple[str | None, str] | None:
        """For a name that a file lacks: the commit that took it out, and a revision that has it."""
        state = repository_state(self._root)
        if (known := self._names.get((path, name))) is None or known[0] != state:
            git = Git(self._root, SECONDS)
            found: tuple[str | None, str] | None = None
            with suppress(GitFailed):  # A partial clone lacks old texts, so the name may be new.
                if (head := git.resolve("HEAD")) and git.has_word(head, path, name):
                    found = None, head
                elif head:
                    found = git.last_change_of(path, name)
            known = self._names[path, name] = state, found
        return known[1]

    def _trace(self, git: Git, paths: list[str]) -> dict[str, Removal | None]:
        found: dict[str, Removal | None] = dict.fromkeys(paths)
        is_shallow = git.is_shallow()
        if is_shallow or self.is_shallow:  # A fetch may have brought older commits.
            self.is_shallow, self._head = is_shallow, ""
        if not (head := git.resolve("HEAD")):
            return found
        self._read_history(git, head)
        in_head = with_folders(git.present_at(head, paths))
        if self._in_doubt.intersection(paths) - in_head - self._deleted.keys():
            self._head = ""
            self._read_history(git, head)
        commits = {
            path: None if path in in_head else self._deleted[path]
            for path in paths
            if path in in_head or path in self._deleted
        }
        if not commits:
            return found
        # A sparse checkout leaves files out, and so does a fresh clone with what a build makes.
        names = {*map(posixpath.basename, commits)}
        tracked = {p: is_out for p, is_out in git.tracked() if not names.isdisjoint(p.split("/"))}
        left_out = with_folders(path for path, is_out in tracked.items() if is_out)
        left_out |= {*map(posixpath.normpath, ignored_among(self._root, _with_slashes(commits)))}
        by_name = defaultdict(list)
        for path in with_folders(tracked):
            by_name[posixpath.basename(path)].append(path)
        for path in commits.keys() - left_out:
            now = self._follow(git, path, path in in_head)
            commit, time = commits[path] or (None, math.inf)
            found[path] = Removal(commit, now, by_name[posixpath.basename(path)], time)
        return found

    def _read_history(self, git: Git, head: str) -> None:
        """All of it: with a few hundred paths to look for, git would take many times as long."""
        if head == self._head:
            return
        # After a switch of branches, only the commits that differ are taken out or read.
        is_known, undone = False, set()
        if self._head:
            with suppress(GitFailed):  # Git may have pruned the old head.
                is_known, undone = True, {*git.commits_in(f"{head}..{self._head}")}
        deleted: dict[str, _Commit] = {}
        written = dict(self.first_written) if is_known else {}
        commit, span = _Commit("", 0), f"{self._head}..{head}" if is_known else head
        for commit_id, time, letter, file in git.additions_and_deletions(span):
            if letter == "D":
                commit = commit if commit.id == commit_id else _Commit(commit_id, time)
                for path in with_folders([file]):
                    deleted.setdefault(path, commit)
            elif (name := posixpath.basename(file)).endswith(".md"):
                written[name] = min(time, written.get(name, time))
        self.first_written = written
        if not is_known:
            self._deleted, self._in_doubt = {}, set()
        for path, commit in self._deleted.items():
            if commit.id in undone:
                self._in_doubt.add(path)
            else:
                deleted.setdefault(path, commit)
        self._head, self._deleted = head, dict(islice(deleted.items(), MOST_DELETED))

    def _follow(self, git: Git, path: str, is_in_head: bool) -> str | None:
        """Where a chain of renames has taken the path."""
        with suppress(GitFailed):  # A partial clone lacks the texts by which renames are told.
            for _ in range(MOST_RENAMES):
                commit = None if is_in_head else self._deleted.get(path)
                if (renamed := _new_name(path, git.renames(commit and commit.id))) is None:
                    return None
                if os.path.lexists(f"{self._root}/{renamed}"):
                    return renamed
                path, is_in_head = renamed, renamed in git.present_at(self._head, [renamed])
        return None


def _new_name(path: str, changes: dict[str, str | None]) -> str | None:
    """A folder goes where most of its files went."""
    if path in changes:
        return changes[path]
    inside = {old[len(path) :]: new for old, new in changes.items() if old.startswith(f"{path}/")}
    folders = Counter(
        new.removesuffix(rest) for rest, new in inside.items() if new and new.endswith(rest)
    )
    return next((folder for folder, count in folders.items() if 2 * count > len(inside)), None)


def _with_slashes(paths: Collection[str]) -> list[str]:
    """Git cannot see whether an absent path is a folder, and `dist/` ignores only folders."""
    return [*paths, *(f"{path}/" for path in paths)]
