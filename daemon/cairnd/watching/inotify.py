"""Linux's queue of file changes."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

import psutil

# In place of a watch's number: the folder does not exist, or the kernel will not tell of it.
ABSENT, UNHEARD = -2, -1

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0x100, 0x200, 0x400, 0x800
_OVERFLOW, _ONLY_DIRECTORY, _IS_DIRECTORY = 0x4000, 0x1000000, 0x40000000
_WANTED = (
    (_MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO)
    | (_CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF)
    | _ONLY_DIRECTORY
)
_EVENT = struct.Struct("iIII")
# Another machine can write to these without this kernel hearing of it.
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse", "vboxsf", "virtiofs", "ceph", "afs")


class Inotify:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor = -1
        if sys.platform == "linux" and not os.environ.get("CAIRN_TEST_NO_INOTIFY"):
            self.descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.is_open = self.descriptor >= 0

    def can_hear(self, root: str) -> bool:
        return self.is_open and not _file_system_of(root).startswith(_SHARED_FILE_SYSTEMS)

    def add(self, folder: str) -> int:
        """The number of the folder's watch, which is the same for all its names."""
        number: int = self._libc.inotify_add_watch(self.descriptor, os.fsencode(folder), _WANTED)
        if number >= 0:
            return number
        return ABSENT if ctypes.get_errno() in (errno.ENOENT, errno.ENOTDIR) else UNHEARD

    def remove(self, number: int) -> None:
        self._libc.inotify_rm_watch(self.descriptor, number)

    def events(self) -> Iterator[tuple[int | None, str, bool]]:
        """Empties the queue. Each event is a watch's number, a name, and whether that is a folder.

        No number means that events were lost. No name means the watched folder itself.
        """
        with suppress(BlockingIOError):
            while self.is_open:
                events, offset = os.read(self.descriptor, 1 << 16), 0
                distinct = set()  # One save makes several events.
                while offset < len(events):
                    number, mask, _, size = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + size
                    name = os.fsdecode(events[offset - size : offset].rstrip(b"\0"))
                    is_folder = not name or bool(mask & _IS_DIRECTORY)
                    distinct.add((None if mask & _OVERFLOW else number, name, is_folder))
                yield from distinct


def _file_system_of(path: str) -> str:
    mounts = [
        (len(mount.mountpoint), order, mount.fstype)
        for order, mount in enumerate(psutil.disk_partitions(all=True))
        if f"{path}/".startswith(mount.mountpoint.rstrip("/") + "/")
    ]
    return max(mounts, default=(0, 0, ""))[2]
