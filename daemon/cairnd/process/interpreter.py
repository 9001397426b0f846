"""Settings of Python and of its allocator that suit a process that runs for months."""

import ctypes
import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Most objects die young without the collector's help.
ALLOCATIONS_PER_COLLECTION = 10_000
# After each SQL statement, a thread may wait this long to get Python's lock back from a busy one.
SWITCH_SECONDS = 0.001
# Freed blocks of this size go back to the system. Left alone, glibc raises the size to that of
# the largest block freed so far.
RETURNED_BLOCK_BYTES = 2 << 20
# An idle daemon uses less CPU time than this between two looks.
WORKED_SECONDS = 0.5

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """What is made inside never becomes garbage, so the collector need not look at it."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()


def share_among_threads() -> None:
    """Call it before any thread starts."""
    sys.setswitchinterval(SWITCH_SECONDS)
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, 1)  # Otherwise glibc keeps each thread's peak memory.
        _libc.mallopt(_M_MMAP_THRESHOLD, RETURNED_BLOCK_BYTES)
        _libc.mallopt(_M_TRIM_THRESHOLD, RETURNED_BLOCK_BYTES)


def release_free_memory() -> None:
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


class WorkMeter:
    def __init__(self) -> None:
        self._seconds = time.process_time()

    def has_worked(self) -> bool:
        """Since it was last asked."""
        before, self._seconds = self._seconds, time.process_time()
        return self._seconds - before > WORKED_SECONDS
