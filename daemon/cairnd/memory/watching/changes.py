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
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import anyio
import anyio.to_thread
import psutil

from cairnd.memory.files import UNTRUSTED, path_state, relative_inside
from cairnd.memory.index.ignored import IgnoredPaths
from cairnd.memory.index.scan import Scan
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS, is_within
from cairnd.memory.watching.folders import Folders, Watches

MOST_PATHS = 10_000
# Between two readings of a busy queue. The kernel drops what goes beyond 16,384 events.
DRAIN_SECONDS = 0.1

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0x100, 0x200, 0x400, 0x800
_OVERFLOW, _ONLY_DIRECTORY, _IS_DIRECTORY = 0x4000, 0x1000000, 0x40000000
_WANTED = (
    (_MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO)
    | (_CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF)
    | _ONLY_DIRECTORY
)
_CHANGE_THEIR_FOLDER = (".git", ".gitignore")
_EVENT = struct.Struct("iIII")
# Another machine can write to these without this kernel hearing of it.
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse", "vboxsf", "virtiofs", "ceph", "afs")


@dataclass(eq=False)
class PendingChanges:
    """What has changed in one checkout since it was last scanned."""

    paths: set[str] = field(default_factory=set)
    # Events were lost, or there were too many to list: look at everything.
    needs_sweep: bool = True
    watches: Watches = field(default_factory=Watches)
    # Asked of what is not a folder, so that a build or a checkout does not fill `paths`.
    wants_file: Callable[[str], bool] = lambda _path: True
    on_change: Callable[[], None] = lambda: None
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
        self._readers: set[PendingChanges] = set()
        self._lock = threading.Lock()

    def watch(self, pending: PendingChanges, root: str, folder: str) -> bool:
        """Returns whether every change directly in the folder will be heard of."""
        with self._lock:
            if pending.is_closed or not self.is_open:
                return False
            path = os.fsencode(f"{root}/{folder}")
            watch: int = self._libc.inotify_add_watch(self._queue, path, _WANTED)
            if pending.watches.number_of(folder) != watch:
                self._release(pending, folder)
                if watch >= 0:
                    pending.watches.add(folder, watch)
                    self._readers.add(pending)
            return watch >= 0

    def release(self, pending: PendingChanges, folders: Iterable[str]) -> None:
        with self._lock:
            for folder in [*folders]:
                self._release(pending, folder)

    def close(self, pending: PendingChanges) -> None:
        pending.is_closed = True
        self.release(pending, pending.watches.folders)
        with self._lock:
            self._readers.discard(pending)

    async def deliver_as_they_come(self) -> None:
        while self.is_open:
            await anyio.wait_readable(self._queue)
            self.deliver()
            await anyio.sleep(DRAIN_SECONDS)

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
        for pending in self._readers:
            for folder in [""] if mask & _OVERFLOW else pending.watches.folders_of(watch):
                # An event without a name is about the watched folder itself.
                path = f"{folder}/{os.fsdecode(name)}".strip("/")
                if name and not mask & _IS_DIRECTORY and not pending.wants_file(path):
                    continue
                if path and len(pending.paths) < MOST_PATHS:
                    pending.paths.add(path)
                else:
                    pending.needs_sweep = True
                pending.on_change()

    def _release(self, pending: PendingChanges, folder: str) -> None:
        watch = pending.watches.pop(folder)
        if watch is not None and not any(each.watches.folders_of(watch) for each in self._readers):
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

    def __init__(
        self, inotify: Inotify, root: str, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self.folders = Folders()
        self.has_includes = False
        # When False, inotify may miss a change, so every question needs a sweep.
        self.is_fully_watched = inotify.is_open
        self._inotify = inotify
        self._root = root
        self._pending = PendingChanges(wants_file=self._wants_file, on_change=on_change)
        self._scope: Scope | None = None
        self._asks_git_again = False
        self._links: dict[str, str] = {}
        self._edges = Folders()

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
        self._inotify.release(pending, {*pending.watches.folders} - scan.folders - scan.edges)
        self._scope, self._links, self.is_fully_watched = scan.scope, scan.linked, is_watched
        self.folders, self._edges = Folders(scan.folders), Folders(scan.edges)
        self.has_includes = scan.scope.has_includes
        return scan, None

    def close(self) -> None:
        self._inotify.close(self._pending)

    def _wants_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_special = name in _CHANGE_THEIR_FOLDER or path.startswith(MEMORY)
        return not self._scope or is_special or self._scope.may_hold(name)

    def _affected_by(self, path: str) -> str:
        """A new `.gitignore` or `.git` changes what belongs in its whole folder."""
        folder, _, name = path.rpartition("/")
        return folder if name in _CHANGE_THEIR_FOLDER and self.has_includes else path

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

        emptied = {place for place in places if place in self.folders or place in self._edges}
        scan = Scan(self._root, scope, watch, emptied=emptied)
        if scan.emptied:
            scope.ignored.forget(scan.emptied)
        scan.some(places)
        return scan

    def _note_folders(self, scan: Scan) -> None:
        """After a scan of some paths."""
        for known, seen in ((self.folders, scan.folders), (self._edges, scan.edges)):
            for folder in known.within(scan.emptied) - seen:
                known.discard(folder)
            for folder in seen:
                known.add(folder)
        watched = self._pending.watches.folders.within(scan.emptied)
        self._inotify.release(self._pending, watched - scan.folders - scan.edges)

    def _sweep(self, known: IgnoredPaths | None) -> tuple[Scan, bool]:
        watched = [not is_on_shared_disk(self._root)]

        def watch(folder: str) -> None:
            watched.append(self._inotify.watch(self._pending, self._root, folder))
            self.is_fully_watched &= watched[0] and watched[-1]

        for folder in ("", MEMORY):  # Before cairn.toml is read.
            self._inotify.watch(self._pending, self._root, folder)
        scan = Scan(self._root, Scope(self._root, ignored=known and known.renewed()), watch)
        scan.everything()
        if all(watched):  # The next sweep is far off.
            scan.scope.ignored.shrink(scan.files)
        return scan, all(watched)
