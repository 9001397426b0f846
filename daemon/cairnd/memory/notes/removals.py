"""Tells from git's history whether an absent path was ever there, and what became of it."""

import math
import os
import posixpath
import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from cairnd.memory.evidence.git import Git, GitUnavailable, OutOfTime, repository_state
from cairnd.memory.index.ignored import ignored_among
from cairnd.memory.layout import with_folders

SECONDS = 300
# Of the deleted paths, the newest are kept.
MOST_DELETED = 100_000
MOST_RENAMES = 8
# Git skips the search for edited renames in a commit that adds and deletes more files than this.
RENAME_LIMIT = 2000
PATHS_AT_ONCE = 100

_DIFF = ("-z", "--name-status", "--relative", "--no-ext-diff", "--no-color")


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
        self._renames: dict[str | None, dict[str, str | None]] = {}
        self._names: dict[tuple[str, str], tuple[object, tuple[str | None, str] | None]] = {}
        self._state: tuple[int, ...] | None = None
        self._known: dict[str, Removal | None] = {}

    def of(self, paths: Collection[str], patience: float) -> dict[str, Removal]:
        """For those of these absent paths that git had. Waits `patience` for another caller."""
        if (state := repository_state(self._root)) is None:
            raise GitUnavailable("the checkout is not in a git repository")
        if not self._lock.acquire(timeout=patience):
            raise OutOfTime
        try:
            if state != self._state:
                self._state, self._known, self._names = state, {}, {}
            if new := [path for path in paths if path not in self._known]:
                self._known |= self._trace(Git(self._root, SECONDS), new)
            return {path: removal for path in paths if (removal := self._known[path])}
        finally:
            self._renames = {}
            self._lock.release()

    def of_name(self, path: str, name: str) -> tuple[str | None, str] | None:
        """For a name that a file lacks: the commit that took it out, and a revision that has it."""
        state = repository_state(self._root)
        if (known := self._names.get((path, name))) is None or known[0] != state:
            git = Git(self._root, SECONDS)
            found: tuple[str | None, str] | None = None
            if git.run("grep", "-lwF", "-e", name, "HEAD", "--", path):
                found = None, git.run("rev-parse", "HEAD").decode().strip()
            elif commits := git.run(
                *("log", "-1", "--format=%H %P", "--no-show-signature", "--no-textconv"),
                *(f"-S{name}", "--", path),
            ).split():
                found = commits[0].decode(), commits[-1].decode()
            known = self._names[path, name] = state, found
        return known[1]

    def _trace(self, git: Git, paths: list[str]) -> dict[str, Removal | None]:
        found: dict[str, Removal | None] = dict.fromkeys(paths)
        is_shallow = git.run("rev-parse", "--is-shallow-repository").strip() == b"true"
        if is_shallow or self.is_shallow:  # A fetch may have brought older commits.
            self.is_shallow, self._head = is_shallow, ""
        if not (head := git.run("rev-parse", "--verify", "--quiet", "HEAD").decode().strip()):
            return found
        self._read_history(git, head)
        in_head = self._in_head(git, paths)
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
        tracked = _tracked_with(git, {*map(posixpath.basename, commits)})
        left_out = with_folders([entry[2:] for entry in tracked if entry[0] == "S"])
        left_out |= {*map(posixpath.normpath, ignored_among(self._root, _with_slashes(commits)))}
        by_name = defaultdict(list)
        for path in with_folders([entry[2:] for entry in tracked]):
            by_name[posixpath.basename(path)].append(path)
        for path in commits.keys() - left_out:
            now = self._follow(git, path, path in in_head)
            commit, time = commits[path] or (None, math.inf)
            found[path] = Removal(commit, now, by_name[posixpath.basename(path)], time)
        return found

    def _in_head(self, git: Git, paths: list[str]) -> set[str]:
        """Those that the commit has, as files or as folders, and the folders above them."""
        # One bad path would make git refuse all.
        paths = [p for p in paths if p.partition("/")[0] not in ("", "..") and "\0" not in p]
        command = ("ls-tree", "-t", "-z", "--name-only", self._head, "--")
        return with_folders(
            found
            for at in range(0, len(paths), PATHS_AT_ONCE)
            for found in git.paths(*command, *paths[at : at + PATHS_AT_ONCE])
        )

    def _read_history(self, git: Git, head: str) -> None:
        """All of it: with a few hundred paths to look for, git would take many times as long."""
        if head == self._head:
            return
        # After a switch of branches, only the commits that differ are taken out or read.
        left = git.output("rev-list", f"{head}..{self._head}", "--") if self._head else None
        is_known, undone = left is not None, {*(left or b"").decode().split()}
        output = git.output(
            *("log", *_DIFF, "--format=%H %at", "--no-show-signature", "--no-renames"),
            *("--diff-filter=AD", f"{self._head}..{head}" if is_known else head, "--"),
        )
        if output is None:
            raise GitUnavailable("git cannot read the history, as happens in a partial clone")
        deleted: dict[str, _Commit] = {}
        written = dict(self.first_written) if is_known else {}
        commit, fields = _Commit("", 0), iter(os.fsdecode(output).split("\0"))
        for field in map(str.strip, fields):
            if field == "D":
                for path in with_folders([next(fields)]):
                    deleted.setdefault(path, commit)
            elif field == "A":
                if (name := posixpath.basename(next(fields))).endswith(".md"):
                    written[name] = min(commit.time, written.get(name, commit.time))
            elif field:
                commit_id, _, time = field.partition(" ")
                commit = _Commit(commit_id, int(time or 0))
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
        for _ in range(MOST_RENAMES):
            commit = None if is_in_head else self._deleted.get(path)
            if (renamed := _new_name(path, self._changes(git, commit and commit.id))) is None:
                return None
            if os.path.lexists(f"{self._root}/{renamed}"):
                return renamed
            path, is_in_head = renamed, renamed in self._in_head(git, [renamed])
        return None

    def _changes(self, git: Git, commit: str | None) -> dict[str, str | None]:
        """The new name of each file that the commit, or else the index, renames or deletes."""
        if commit not in self._renames:
            command = (
                ("diff-tree", "-r", "--no-commit-id") if commit else ("diff-index", "--cached")
            )
            options = (*_DIFF, "-M", f"-l{RENAME_LIMIT}", "--diff-filter=DR")
            fields = iter(git.paths(*command, *options, commit or "HEAD", "--"))
            changes = self._renames[commit] = {}
            for status in fields:
                old = next(fields)
                changes[old] = next(fields) if status.startswith("R") else None
        return self._renames[commit]


def _tracked_with(git: Git, names: set[str]) -> list[str]:
    """The files with one of the names in their path, each after a status letter and a space."""
    wanted = {*map(os.fsencode, names)}
    entries = git.run("ls-files", "-z", "-t").split(b"\0")
    return [os.fsdecode(each) for each in entries if not wanted.isdisjoint(each[2:].split(b"/"))]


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
