"""The worker that parses many records at once."""

import gc
import os

from cairnd.memory.index import entries
from cairnd.process.interpreter import ALLOCATIONS_PER_COLLECTION
from cairnd.process.lanes import Lane
from cairnd.text import terms

if __name__ == "__main__":
    os.nice(5)  # Clients' requests come first.
    terms.CACHED_CHARACTERS *= 4  # This process is short-lived, so it can afford more.
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    Lane().serve(entries)
