"""Reading a user's files with care, and telling whether one has changed since."""

import os
import stat
import time
from contextlib import suppress

from cairnd.memory.records.record import Problem, Unreadable

# File times come from a clock that ticks, so two saves within a tick can look the same.
_TICK_NS = 50_000_000
_COARSE_TICK_NS = 2_000_000_000
UNTRUSTED = ""

_database_files: list[str] = []


def never_open(database: str) -> None:
    """Closing any descriptor on one of SQLite's files would drop this process's locks on it."""
    _database_files[:] = (database + suffix for suffix in ("", "-wal", "-shm"))


def signature_of(found: os.stat_result) -> str:
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"


def trusted_signature(found: os.stat_result) -> str:
    """A signature that any later change alters, or UNTRUSTED. Call it before reading the file."""
    tick = _TICK_NS if found.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    return signature_of(found) if abs(time.time_ns() - found.st_ctime_ns) > tick else UNTRUSTED


def path_state(path: str) -> str:
    try:
        found = os.stat(path)
    except OSError as error:
        return f"error {error.errno}"
    except ValueError:
        return "no such path can exist"
    # A folder's own watch reports what is in it, so only its identity matters.
    is_folder = stat.S_ISDIR(found.st_mode)
    return f"{found.st_dev} {found.st_ino}" if is_folder else trusted_signature(found)


def read_file(path: str, most_bytes: int) -> tuple[bytes, str]:
    """The content and its trusted signature."""
    _refuse_unless_ordinary(os.stat(path))
    # Without O_NONBLOCK, a FIFO put here meanwhile would wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        found = os.fstat(descriptor)
        data, signature = b"", trusted_signature(found)
        while found.st_size <= most_bytes and len(data) <= most_bytes:
            if not (piece := os.read(descriptor, max(found.st_size, 4096))):
                return data, signature
            data += piece
        raise Unreadable(f"the file is over {most_bytes >> 20} MiB", "split it into smaller files")
    finally:
        os.close(descriptor)


def _refuse_unless_ordinary(found: os.stat_result) -> None:
    if not stat.S_ISREG(found.st_mode):
        raise not_a_file()
    for file in _database_files:
        with suppress(OSError):
            if os.path.samestat(found, os.stat(file)):
                raise Unreadable("it is Cairn's own database", "remove the link to it")


def cannot_read(error: OSError) -> Problem:
    return Problem(None, f"cannot read it: {error.strerror}", "check its permissions")


def not_a_file() -> Unreadable:
    return Unreadable("it is a FIFO, socket or device, not a file", "remove it")


def relative_inside(root: str, real_path: str) -> str | None:
    """The path from `root`, or None when it lies outside the checkout or inside `.git`."""
    if not (real_path + "/").startswith(root.rstrip("/") + "/"):
        return None
    relative = real_path[len(root) :].lstrip("/")
    return None if ".git" in relative.lower().split("/") else relative
