"""Knows whether a checkout's memory may have changed, and scans as little as will settle it.

With an exact subscription, that is the paths that it names. Without one, a question needs a sweep:
a `stat` of every file. A hook makes do with a glance: a sweep that keeps to the records, and to the
folders that are known to hold notes, that were hinted at, or that the hook is about.
"""

import os
import sys
from collections.abc import Collection
from functools import partial

import anyio.to_thread

from cairnd.memory.files import UNTRUSTED, path_state, relative_inside
from cairnd.memory.index.ignored import IgnoredPaths
from cairnd.memory.index.scan import Scan
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS, is_in_records, is_within, with_folders
from cairnd.memory.notes.discovery import CONFIG_HEADING
from cairnd.memory.notes.instructions import Instructions
from cairnd.watching.service import Watcher

_CHANGE_THEIR_FOLDER = (".git", ".gitignore")


class ChangeTracker:
    def __init__(
        self, watcher: Watcher, root: str, instructions: Instructions | None = None
    ) -> None:
        self.subscription = watcher.subscribe(root, self._wants_file)
        self.has_includes = False
        self._root = root
        self._instructions = instructions
        # What the next look must cover.
        self._paths: set[str] = set()
        self._glance_at: set[str] | None = None
        self._asks_git_again = False
        # What the looks so far have found. During a sweep there is no scope, and any event matters.
        self._scope: Scope | None = None
        self._config = UNTRUSTED
        self._adopted: Collection[str] = ()
        # The instruction files at the last sweep. None if later ones do not count.
        self._listed: list[str] | None = None
        self._links: dict[str, str] = {}
        self._edges: set[str] = set()
        self._near_notes: set[str] = set()

    @property
    def has_records_folder(self) -> bool:
        """Also one that a sweep skips, such as a link out of the checkout: its problem says why."""
        return os.path.isdir(f"{self._root}/{RECORDS}")

    def request_sweep(self) -> None:
        """One that takes nothing for granted, so git is asked again what it ignores."""
        self._paths.add("")
        self._asks_git_again = True

    def has_changes(self, near: Collection[str] | None = None) -> bool:
        """With `near`, a glance will do in place of a sweep. It takes in these paths' folders."""
        self._take_changes()
        if self.subscription.is_exact:
            needs_sweep = self._has_any_changed(self._links)
        else:
            needs_sweep = near is None or self._has_any_changed({CONFIG: self._config})
            self._glance_at = {*(self._glance_at or ()), *(near or ())}
        # A check or a hook may have come upon an instruction file in a folder that is not watched.
        if self._instructions and self._listed is not None:
            needs_sweep |= self._listed != self._instructions.listed
        if needs_sweep:
            self._paths.add("")
        return bool(self._paths) or self._glance_at is not None

    async def look(self, adopted: Collection[str] = ()) -> tuple[Scan, set[str] | None]:
        """A scan, and the paths that it covers, or None for all.

        `adopted` has the includes that `cairn init` has seen.
        """
        self._take_changes()
        places, near = self._places_to_look(), self._glance_at
        self._paths, self._glance_at = set(), None
        if self._scope and places is not None:
            look = partial(self._look_at, self._scope, places, near)
            scan = await anyio.to_thread.run_sync(look, abandon_on_cancel=True)
            if near is not None:
                self._links = scan.linked
            if near is not None or not scan.linked:
                self._note_folders(scan)
                return scan, places if near is None else None
        known = self._scope.ignored if self._scope and not self._asks_git_again else None
        self._scope, self._asks_git_again = None, False
        self._adopted = adopted
        scan = await anyio.to_thread.run_sync(self._sweep, known, abandon_on_cancel=True)
        self._scope, self._links, self._near_notes = scan.scope, scan.linked, set()
        self.has_includes = scan.scope.has_includes
        self._note_folders(scan)
        return scan, None

    def _wants_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_special = name in _CHANGE_THEIR_FOLDER or path.startswith(MEMORY)
        return not self._scope or is_special or self._scope.may_hold(name)

    def _take_changes(self) -> None:
        taken = self.subscription.take()
        self._paths |= {""} if taken is None else taken
        if self._scope:
            affected = map(self._affected_by, self._paths)
            self._paths = set(filter(partial(self._matters, self._scope), affected))

    def _affected_by(self, path: str) -> str:
        """A new `.gitignore` or `.git` changes what belongs in its whole folder."""
        folder, _, name = path.rpartition("/")
        return folder if name in _CHANGE_THEIR_FOLDER and self.has_includes else path

    def _matters(self, scope: Scope, path: str) -> bool:
        is_wanted = path == CONFIG or scope.holds_file(path) or scope.reaches_folder(path)
        return is_wanted and path.rpartition("/")[0] not in self._edges

    def _has_any_changed(self, states: dict[str, str]) -> bool:
        return any(
            state == UNTRUSTED or state != path_state(f"{self._root}/{path}")
            for path, state in states.items()
        )

    def _places_to_look(self) -> set[str] | None:
        """The paths without those that lie under another. None when only a sweep will do."""
        paths = self._paths
        # A name that is not UTF-8 is stored in another spelling, which only a sweep can match.
        if not paths.isdisjoint(("", MEMORY, RECORDS, CONFIG)) or not "".join(paths).isprintable():
            return None
        # Which of a file's names is indexed depends on all of them. A glance sees them all.
        for link in self._links if self._glance_at is None else ():
            real = relative_inside(self._root, os.path.realpath(f"{self._root}/{link}"))
            if is_within(link, paths) or is_within(real or link, paths):
                return None
        return {path for path in paths if not is_within(path.rpartition("/")[0], paths)}

    def _look_at(self, scope: Scope, places: set[str], near: set[str] | None) -> Scan:
        emptied = {place for place in places if place in self.subscription.folders}
        if emptied:
            scope.ignored.forget(emptied)
        scan = Scan(self._root, scope, self.subscription.watch, emptied=emptied)
        if near is None:
            scan.some(places)
        else:
            likely = self._near_notes | with_folders(near | places)
            scan.enters = lambda path: (
                path in likely or scope.is_named(path) or is_within(path, places)
            )
            scan.everything()
        return scan

    def _sweep(self, known: IgnoredPaths | None) -> Scan:
        for folder in ("", MEMORY):  # Before cairn.toml is read.
            self.subscription.watch(folder)
        self._config = path_state(f"{self._root}/{CONFIG}")
        scope = Scope(self._root, ignored=known and known.renewed())
        self._listed = None
        has_had_init = self._adopted or scope.first_line == CONFIG_HEADING
        if (instructions := self._instructions) and has_had_init:
            if not known:
                instructions.list_files(afresh=True)
            self._listed = instructions.listed
            implied = instructions.implied_includes(scope, self._adopted)
            scope = Scope(self._root, ignored=scope.ignored, implied=implied)
        scan = Scan(self._root, scope, self.subscription.watch, emptied={""})
        scan.everything()
        if self.subscription.is_exact:  # The next sweep is far off.
            scope.ignored.shrink(scan.files)
        return scan

    def _note_folders(self, scan: Scan) -> None:
        gone = self.subscription.folders.within(scan.emptied) - scan.folders
        self.subscription.release(gone - scan.edges)
        self._edges = (self._edges - gone - scan.folders) | scan.edges
        found = (*scan.files, *scan.second_names)
        notes = (path for path in found if not is_in_records(path))
        self._near_notes.update(map(sys.intern, with_folders(notes)))  # As in `Folders`.
