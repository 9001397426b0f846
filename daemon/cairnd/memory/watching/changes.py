"""Tells which of a checkout's files may have changed, at the moment of a question.

inotify queues an event before the `write` or `rename` that causes it returns. So once this queue is
empty, every finished save has been seen, with no marker file and no wait. watchfiles cannot give
that guarantee: it drops the events that arrive while it hands others over, and hides an overflow.
Where inotify cannot be relied on, each question starts with a sweep: a `stat` of every file.
"""

import ctypes
import os
import struct
import sys
import threading
from dataclasses import dataclass, field
from functools import partial

import anyio.to_thread
import psutil

from cairnd.memory.files import UNTRUSTED, path_state, relative_inside
from cairnd.memory.index.ignored import IgnoredPaths
from cairnd.memory.index.scan import Scan
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS, is_within

MOST_PATHS = 2000

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0x100, 0x200, 0x400, 0x800
_OVERFLOW, _ONLY_DIRECTORY = 0x4000, 0x1000000
_WANTED = (
    (_MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO)
    | (_CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF)
    | _ONLY_DIRECTORY
)
_EVENT = struct.Struct("iIII")
# Another machine can write to these without this kernel hearing of it.
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse", "vboxsf", "virtiofs", "ceph", "afs")


@dataclass(eq=False)
class PendingChanges:
    """What has changed in one checkout since it was last scanned."""

    paths: set[str] = field(default_factory=set)
    # Events were lost, or there were too many to list: look at everything.
    needs_sweep: bool = True
    watches: dict[str, int] = field(default_factory=dict)
    # An abandoned sweep runs on in its thread, and must add no watch that nobody would release.
    is_closed: bool = False


def open_queue(libc: ctypes.CDLL) -> int:
    """Negative when there is none to be had."""
    return libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1


class Inotify:
    """The daemon's one inotify queue, which all checkouts share."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._queue = open_queue(self._libc)
        self.is_open = self._queue >= 0
        # Checkouts can nest and folders can be linked, so one watch can have several readers.
        self._readers: dict[int, set[tuple[PendingChanges, str]]] = {}
        self._lock = threading.Lock()

    def watch(self, pending: PendingChanges, root: str, folder: str) -> bool:
        """Returns whether every change directly in the folder will be heard of."""
        with self._lock:
            if pending.is_closed or not self.is_open:
                return False
            path = os.fsencode(f"{root}/{folder}")
            watch: int = self._libc.inotify_add_watch(self._queue, path, _WANTED)
            if pending.watches.get(folder) != watch:
                self._release(pending, folder)
            if watch >= 0:
                pending.watches[folder] = watch
                self._readers.setdefault(watch, set()).add((pending, folder))
            return watch >= 0

    def keep_only(self, pending: PendingChanges, folders: set[str]) -> None:
        with self._lock:
            for folder in pending.watches.keys() - folders:
                self._release(pending, folder)

    def deliver(self) -> None:
        """Hand every queued event to the checkouts that watch its folder."""
        while self.is_open:
            try:
                events = os.read(self._queue, 1 << 16)
            except BlockingIOError:
                return
            with self._lock:
                offset = 0
                while offset < len(events):
                    watch, mask, _, size = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + size
                    self._deliver(watch, mask, events[offset - size : offset].rstrip(b"\0"))

    def _deliver(self, watch: int, mask: int, name: bytes) -> None:
        if mask & _OVERFLOW:
            for readers in self._readers.values():
                for pending, _ in readers:
                    pending.needs_sweep = True
        for pending, folder in self._readers.get(watch, ()):
            # An event without a name is about the watched folder itself.
            if not (name or folder) or len(pending.paths) >= MOST_PATHS:
                pending.needs_sweep = True
            elif not name:
                pending.paths.add(folder)
            else:
                pending.paths.add(f"{folder}/{os.fsdecode(name)}" if folder else os.fsdecode(name))

    def _release(self, pending: PendingChanges, folder: str) -> None:
        if (watch := pending.watches.pop(folder, None)) is not None:
            self._readers[watch].discard((pending, folder))
            if not self._readers[watch]:
                del self._readers[watch]
                self._libc.inotify_rm_watch(self._queue, watch)


def is_on_shared_disk(root: str) -> bool:
    mounts = [
        (len(mount.mountpoint), order, mount.fstype)
        for order, mount in enumerate(psutil.disk_partitions(all=True))
        if f"{root}/".startswith(mount.mountpoint.rstrip("/") + "/")
    ]
    return max(mounts, default=(0, 0, ""))[2].startswith(_SHARED_FILE_SYSTEMS)


class ChangeTracker:
    """Knows whether one checkout may have changed, and scans as little as will settle it."""

    def __init__(self, inotify: Inotify, root: str) -> None:
        self.folders: set[str] = set()
        self.has_includes = False
        # When False, inotify may miss a change, so every question needs a sweep.
        self.is_fully_watched = inotify.is_open
        self._inotify = inotify
        self._root = root
        self._pending = PendingChanges()
        self._scope: Scope | None = None
        self._asks_git_again = False
        self._links: dict[str, str] = {}
        self._edges: set[str] = set()

    @property
    def has_records_folder(self) -> bool:
        """Also one that a sweep skips, such as a link out of the checkout: its problem says why."""
        return RECORDS in self.folders or os.path.isdir(f"{self._root}/{RECORDS}")

    def request_sweep(self) -> None:
        """One that takes nothing for granted, so git is asked again what it ignores."""
        self._pending.needs_sweep = self._asks_git_again = True

    def has_changes(self) -> bool:
        self._inotify.deliver()
        pending = self._pending
        pending.needs_sweep = (
            pending.needs_sweep or not self.is_fully_watched or self._has_link_changed()
        )
        pending.paths = set(filter(self._matters, map(self._affected_by, pending.paths)))
        return pending.needs_sweep or bool(pending.paths)

    async def look(self) -> tuple[Scan, set[str] | None]:
        """A scan, and the paths that it covers, or None for all."""
        pending = self._pending
        paths, needs_sweep = pending.paths, pending.needs_sweep
        pending.paths, pending.needs_sweep = set(), False
        places = self._places_to_look(paths)
        if self._scope and places and not needs_sweep:
            look = partial(self._look_at, self._scope, places)
            scan = await anyio.to_thread.run_sync(look, abandon_on_cancel=True)
            if not scan.linked:
                self._note_folders(scan)
                return scan, places
        # Until the sweep has read cairn.toml again, any event may matter.
        known = self._scope.ignored if self._scope and not self._asks_git_again else None
        self._scope, self._asks_git_again = None, False
        sweep = partial(self._sweep, known)
        scan, is_watched = await anyio.to_thread.run_sync(sweep, abandon_on_cancel=True)
        self._inotify.keep_only(pending, scan.folders | scan.edges)
        self._scope, self._links, self.is_fully_watched = scan.scope, scan.linked, is_watched
        self.folders, self._edges = scan.folders, scan.edges
        self.has_includes = scan.scope.has_includes
        return scan, None

    def close(self) -> None:
        self._pending.is_closed = True
        self._inotify.keep_only(self._pending, set())

    def _affected_by(self, path: str) -> str:
        """A new `.gitignore` or `.git` changes what belongs in its whole folder."""
        folder, _, name = path.rpartition("/")
        return folder if name in (".git", ".gitignore") and self.has_includes else path

    def _matters(self, path: str) -> bool:
        if not (scope := self._scope) or path == CONFIG:
            return True
        is_wanted = scope.holds_file(path) or scope.reaches_folder(path)
        return is_wanted and path.rpartition("/")[0] not in self._edges

    def _has_link_changed(self) -> bool:
        return any(
            state == UNTRUSTED or state != path_state(f"{self._root}/{path}")
            for path, state in self._links.items()
        )

    def _places_to_look(self, paths: set[str]) -> set[str] | None:
        """The paths without those that lie under another. None when only a sweep will do."""
        paths = set(filter(self._matters, map(self._affected_by, paths))) or paths
        # A name that is not UTF-8 is stored in another spelling, which only a sweep can match.
        if not paths.isdisjoint(("", MEMORY, RECORDS, CONFIG)) or not "".join(paths).isprintable():
            return None
        # Which of a file's names is indexed depends on all of them.
        for link in filter(None, self._links):
            real = relative_inside(self._root, os.path.realpath(f"{self._root}/{link}"))
            if is_within(link, paths) or is_within(real or link, paths):
                return None
        return {path for path in paths if not is_within(path.rpartition("/")[0], paths)}

    def _look_at(self, scope: Scope, places: set[str]) -> Scan:
        def watch(folder: str) -> None:
            if not self._inotify.watch(self._pending, self._root, folder):
                self.is_fully_watched = False

        scan = Scan(self._root, scope, watch, emptied=places & self.folders | places & self._edges)
        if scan.emptied:
            scope.ignored.forget(scan.emptied)
        scan.some(places)
        return scan

    def _note_folders(self, scan: Scan) -> None:
        """After a scan of some paths."""
        if scan.emptied:
            self.folders, self._edges = (
                {folder for folder in folders if not is_within(folder, scan.emptied)}
                for folders in (self.folders, self._edges)
            )
        if scan.emptied or scan.folders or scan.edges:
            self.folders, self._edges = self.folders | scan.folders, self._edges | scan.edges
        if scan.emptied:
            self._inotify.keep_only(self._pending, self.folders | self._edges)

    def _sweep(self, known: IgnoredPaths | None) -> tuple[Scan, bool]:
        watched = [not is_on_shared_disk(self._root)]

        def watch(folder: str) -> None:
            watched.append(self._inotify.watch(self._pending, self._root, folder))
            self.is_fully_watched &= watched[0] and watched[-1]

        for folder in ("", MEMORY):  # Before cairn.toml is read.
            self._inotify.watch(self._pending, self._root, folder)
        scan = Scan(self._root, Scope(self._root, ignored=known and known.renewed()), watch)
        scan.everything()
        return scan, all(watched)
