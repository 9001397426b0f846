"""A parse worker: reads batches of jobs on stdin and answers on stdout, until stdin closes."""

import gc
import os
import pickle
import struct
import sys

from cairnd.memory.index.entries import read_slice
from cairnd.process.interpreter import ALLOCATIONS_PER_COLLECTION
from cairnd.text import terms

LENGTH = struct.Struct("!I")


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


def _serve() -> None:
    os.nice(5)  # Clients' requests come first.
    terms.CACHED_CHARACTERS *= 4  # This process is short-lived, so it can afford more.
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    while header := sys.stdin.buffer.read(LENGTH.size):
        root, jobs = pickle.loads(sys.stdin.buffer.read(*LENGTH.unpack(header)))
        sys.stdout.buffer.write(framed(read_slice(root, jobs)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
