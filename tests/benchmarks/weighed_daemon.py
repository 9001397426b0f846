"""The probed daemon, which also tells where its memory is. Needs Linux and glibc 2.33."""

import _sqlite3
import ctypes
import sys

import psutil

from cairnd.feature.call import Call
from cairnd.feature.models import NoParams
from support.probed_daemon import Anything, methods, serve


class MallocTotals(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("heap", "_1", "_2", "_3", "mapped", "_5", "_6", "used", "free", "_9")
    )


malloc_totals = ctypes.CDLL(None).mallinfo2
malloc_totals.restype = MallocTotals
sqlite_bytes = ctypes.CDLL(_sqlite3.__file__).sqlite3_memory_used
sqlite_bytes.restype = ctypes.c_int64


@methods.action("probe.weigh", writes=False)
async def weigh(call: Call, params: NoParams) -> Anything:
    """Resident MB and its five parts, then Python's small objects in thousands."""
    memory, malloc, sqlite = psutil.Process().memory_info(), malloc_totals(), sqlite_bytes()
    heap = sum(each.rss for each in psutil.Process().memory_maps() if each.path == "[heap]")
    # Python keeps small objects outside malloc's heap. The threads' stacks count with them.
    python = memory.rss - memory.shared - heap - malloc.mapped
    used, free = malloc.used + malloc.mapped - sqlite, heap - malloc.used
    parts = (memory.rss, sqlite, used, free, python, memory.shared)
    return Anything([*(part / 1e6 for part in parts), sys.getallocatedblocks() / 1e3])


if __name__ == "__main__":
    serve()
