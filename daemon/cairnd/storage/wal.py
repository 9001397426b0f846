"""Keeps the write-ahead log bounded.

SQLite's own checkpoints never wait, so reads that overlap without a gap let the log grow for ever.
"""

import time
from collections.abc import Callable
from pathlib import Path

from cairnd.storage.connection import BUSY_TIMEOUT_SECONDS, Transaction, side_file
from cairnd.storage.readers import DEADLINE_SECONDS

STEP_BYTES = 16 << 20
# Past this size writes wait for as long as a read may last; below it, only for a moment.
URGENT_BYTES = 64 << 20
BRIEF_WAIT_SECONDS = 0.25
LONG_WAIT_SECONDS = DEADLINE_SECONDS + 1
ATTEMPT_MILLISECONDS = 50


class Wal:
    def __init__(self, database: Path) -> None:
        self._path = side_file(database, "-wal")
        self._trim_at = STEP_BYTES
        # Backups and checks under way. They have no deadline, so writes do not wait for them.
        self.long_reads = 0

    @property
    def size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0

    @property
    def is_overgrown(self) -> bool:
        size = self.size
        self._trim_at = min(self._trim_at, size + STEP_BYTES)
        return size > self._trim_at

    def trim(self, tx: Transaction, give_up: Callable[[], bool]) -> None:
        try:
            if self.size > URGENT_BYTES and not self.long_reads:
                # A long read may also begin during the wait.
                truncate(tx, LONG_WAIT_SECONDS, lambda: self.long_reads > 0 or give_up())
            else:
                truncate(tx, BRIEF_WAIT_SECONDS, give_up)
        finally:
            # A reader that never lets go must not slow every later write.
            self._trim_at = self.size + STEP_BYTES


def truncate(tx: Transaction, seconds: float, give_up: Callable[[], bool]) -> bool:
    """Fold the log into the file and empty it. False when a reader held on for too long."""
    deadline = time.monotonic() + seconds
    # Short attempts, because one attempt can wait on a lock that newer readers keep passing on.
    tx.execute(f"PRAGMA busy_timeout = {ATTEMPT_MILLISECONDS}")
    try:
        while tx.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            if give_up() or time.monotonic() > deadline:
                return False
    finally:
        tx.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000:.0f}")
    return True
