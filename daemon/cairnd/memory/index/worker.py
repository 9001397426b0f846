"""A parse worker: reads batches of jobs on stdin and answers on stdout, until stdin closes."""

import gc
import os
import sys

from cairnd.memory.index.entries import read_slice
from cairnd.process.interpreter import ALLOCATIONS_PER_COLLECTION
from cairnd.process.pickling import framed, messages_in
from cairnd.text import terms


def _serve() -> None:
    os.nice(5)  # Clients' requests come first.
    terms.CACHED_CHARACTERS *= 4  # This process is short-lived, so it can afford more.
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    for root, jobs in messages_in(sys.stdin.buffer):
        sys.stdout.buffer.write(framed(read_slice(root, jobs)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
