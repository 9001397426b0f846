"""Looks at a checkout's files without reading them."""

import errno
import os
import stat
import sys
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from cairnd.memory.files import (
    cannot_read,
    not_a_file,
    path_state,
    relative_inside,
    signature_of,
)
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS
from cairnd.memory.outside import Folder
from cairnd.memory.records.record import Problem

MOST_LINKED_FOLDERS = 200

_GONE = (errno.ENOENT, errno.ENOTDIR)
_LOOP = Problem(None, "it is a link that leads in a loop", "remove the link")
_OUTSIDE = Problem(None, "it is a link that leads out of the checkout", "copy the target in")
DANGLING = Problem(None, "it is a link to nothing", "remove the link, or restore its target")
BAD_NAME = Problem(None, "its name is not UTF-8", "rename it")


class Sighting(NamedTuple):
    signature: str
    size: int = 0
    # Why the file is skipped without being read.
    problems: tuple[Problem, ...] = ()
    # For a file outside the checkout.
    folder: Folder | None = None


def skipped(*problems: Problem) -> Sighting:
    return Sighting(repr(problems), problems=problems)


@dataclass
class Scan:
    """Any path that was looked at and is not in `files` is gone."""

    root: str
    scope: Scope
    # Called before a folder is listed, so that no change falls between listing and watching.
    before_listing: Callable[[str], None]
    files: dict[str, Sighting] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    # Folders that are watched and not listed, because they are other checkouts.
    edges: set[str] = field(default_factory=set)
    # Links, which can change without an event in their own folder, and the state of each.
    linked: dict[str, str] = field(default_factory=dict)
    # Those that are left out of `files`, because the file is there by another name.
    second_names: dict[str, Sighting] = field(default_factory=dict)
    # The paths looked at that were folders, so that all they held may be gone.
    emptied: set[str] = field(default_factory=set)
    # A folder that fails this is taken to hold no memory.
    enters: Callable[[str], bool] = lambda _folder: True
    _linked_folders: int = 0

    def everything(self) -> None:
        if os.path.islink(f"{self.root}/{CONFIG}"):
            self._note_link(CONFIG)
        if self.scope.problems:
            self._skip(CONFIG, *self.scope.problems)
        self.some([""])

    def some(self, paths: Collection[str]) -> None:
        """Look at these paths, and at all that is under them. Git is asked once for each depth."""
        # Each path with the real paths of the folders that led to it.
        level: dict[str, frozenset[str]] = dict.fromkeys(paths, frozenset())
        while level:
            folders = [path for path in level if not path or self._look_at(path)]
            files = [path for path in level if path in self.files]
            left_out = self.scope.out_of_reach(filter(None, folders + files))
            for path in left_out:
                self.files.pop(path, None)
            below: dict[str, frozenset[str]] = {}
            for folder in folders:
                if folder in left_out:
                    self._watch_edge(folder)
                elif folder and not folder.startswith(MEMORY):  # No link leads on from here.
                    below |= dict.fromkeys(self._list(folder), level[folder])
                elif (real := os.path.realpath(f"{self.root}/{folder}")) in level[folder]:
                    self._skip(folder, _LOOP)
                else:
                    below |= dict.fromkeys(self._list(folder), level[folder] | {real})
            level = below
        self._drop_second_names()

    def _watch_edge(self, folder: str) -> None:
        """Another checkout's folder comes back into reach when its `.git` goes."""
        if os.path.lexists(f"{self.root}/{folder}/.git"):
            self.before_listing(folder)
            self.edges.add(folder)

    def _drop_second_names(self) -> None:
        """A file is indexed once: by its real path if that is memory, or else by its first name."""
        names = defaultdict(list)
        for path, sighting in self.files.items():
            if not sighting.problems:
                names[sighting.signature].append(path)  # It has the inode, which names share.
        for paths in names.values():
            if len(paths) > 1:
                paths.sort(key=lambda path: (self._is_through_link(path), path))
                for path in paths[1:]:
                    self.second_names[path] = self.files.pop(path)

    def _is_through_link(self, path: str) -> bool:
        return os.path.realpath(f"{self.root}/{path}") != f"{self.root}/{path}"

    def _look_at(self, path: str) -> bool:
        """Note one path. Returns whether it is a folder that should be listed."""
        try:
            found = os.lstat(f"{self.root}/{path}")
        except OSError as error:
            if error.errno not in _GONE and self.scope.holds_file(path):
                self._skip(path, cannot_read(error))
            return False
        if stat.S_ISLNK(found.st_mode):
            return self._follow(path)
        return self._note(path, found)

    def _list(self, folder: str) -> list[str]:
        self.before_listing(folder)
        self.folders.add(folder)
        prefix = f"{folder}/" if folder else ""

        def is_of_interest(entry: os.DirEntry[str]) -> bool:
            if entry.is_file(follow_symlinks=False):
                return self.scope.may_hold(entry.name)
            return entry.is_symlink() or self.enters(printable(prefix + entry.name))

        try:
            with os.scandir(f"{self.root}/{folder}") as entries:
                names = sorted(entry.name for entry in entries if is_of_interest(entry))
        except OSError as error:
            if error.errno not in _GONE:
                self._skip(folder or ".", cannot_read(error))
            return []
        # Worktrees have the same paths. Copies would be freed, but leave holes in the heap.
        return [sys.intern(prefix + name) for name in names]

    def _note(self, path: str, found: os.stat_result) -> bool:
        is_folder = stat.S_ISDIR(found.st_mode)
        if not (self.scope.reaches_folder if is_folder else self.scope.holds_file)(path):
            return False
        if printable(path) != path:
            self._skip(path, BAD_NAME)
        elif is_folder:
            return True
        elif stat.S_ISREG(found.st_mode):
            self.files[path] = Sighting(signature_of(found), found.st_size)
            if found.st_nlink > 1:
                self._note_link(path)
        else:
            self._skip(path, not_a_file().problem)
        return False

    def _follow(self, path: str) -> bool:
        is_wanted_file = self.scope.holds_file(path)
        # Only among the records does a link to a folder count; globs would lead into build trees.
        is_wanted_folder = path.startswith(RECORDS) and self.scope.reaches_folder(path)
        if not (is_wanted_file or is_wanted_folder or path == MEMORY):
            return False
        self._note_link(path)
        try:
            found = os.stat(f"{self.root}/{path}")
        except OSError as error:
            if error.errno == errno.ELOOP:
                self._skip(path, _LOOP)
            elif is_wanted_file or path in (MEMORY, RECORDS):
                self._skip(path, DANGLING if error.errno in _GONE else cannot_read(error))
            return False
        is_folder = stat.S_ISDIR(found.st_mode)
        self._linked_folders += is_folder
        if not (is_folder or is_wanted_file):
            return False
        if relative_inside(self.root, os.path.realpath(f"{self.root}/{path}")) is None:
            self._skip(path, _OUTSIDE)
        elif is_folder and self._linked_folders > MOST_LINKED_FOLDERS:
            reason = f"more than {MOST_LINKED_FOLDERS} links lead to folders"
            self._skip(path, Problem(None, reason, "remove some of the links"))
        else:
            return self._note(path, found)
        return False

    def _note_link(self, path: str) -> None:
        self.linked.setdefault(path, path_state(f"{self.root}/{path}"))

    def _skip(self, path: str, *problems: Problem) -> None:
        if not self.scope.is_implied(path):  # Nobody asked for it, so it fails no check.
            self.files[printable(path)] = skipped(*problems)


def printable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")
