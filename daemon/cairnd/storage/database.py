"""The open database: a writer and a pool of readers behind `read` and `write`."""

import sqlite3
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import anyio

from cairnd.storage.connection import (
    ConnectionThread,
    Snapshot,
    Transaction,
    open_reader,
    open_writer,
)
from cairnd.storage.custody import Custody
from cairnd.storage.errors import DatabaseDamaged, translated
from cairnd.storage.migrations import migrate, require_capable_sqlite, stored_version
from cairnd.storage.readers import DEADLINE_SECONDS, POOL_SIZE, Readers
from cairnd.storage.wal import Wal
from cairnd.storage.writer import Lane, Writer

LONG_READS = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Database:
    path: Path
    schema_version: int
    writer: Writer
    readers: Readers
    custody: Custody
    _long_reads: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(LONG_READS))

    async def read(self, work: Callable[[Snapshot], T], seconds: float = DEADLINE_SECONDS) -> T:
        try:
            return await self.readers.read(work, seconds)
        except DatabaseDamaged:
            self.custody.suspect()
            raise

    async def write(self, work: Callable[[Transaction], T], lane: Lane = "grouped") -> T:
        try:
            return await self.writer.submit(work, lane)
        except DatabaseDamaged:
            self.custody.suspect()
            raise

    async def read_whole(self, work: Callable[[Snapshot, Callable[[], bool]], T]) -> T:
        """Read on a connection apart from the pool, with no transaction and no deadline.

        `work` also gets a function that says whether its caller has been cancelled.
        """
        cancelled = threading.Event()

        def until_cancelled(db: Snapshot) -> T:
            with db.interrupted_when(cancelled.is_set):
                return work(db, cancelled.is_set)

        async with self._long_reads:
            thread = ConnectionThread(lambda: open_reader(self.path))
            self.writer.wal.long_reads += 1
            try:
                with anyio.CancelScope(shield=True):
                    await thread
                return await thread.run(until_cancelled)
            except Exception as error:
                if isinstance(translated(error), DatabaseDamaged):
                    self.custody.suspect()
                raise translated(error) from None
            finally:
                cancelled.set()
                await _close(thread)
                self.writer.wal.long_reads -= 1

    @property
    def wal_bytes(self) -> int:
        return self.writer.wal.size


@asynccontextmanager
async def open_database(
    path: Path, announce: Callable[[str, object], None], backup_folder: Path
) -> AsyncIterator[Database]:
    """Open and migrate the file. Leaving finishes every accepted write and removes the WAL."""
    require_capable_sqlite()
    custody = Custody(path, backup_folder)
    custody.admit()

    def connect_writer() -> Transaction:
        tx = open_writer(path)
        tx.announce = announce
        return tx

    async def rescue() -> None:
        with anyio.CancelScope(shield=True):
            await writing.run(custody.rescue_if_displaced)

    async with AsyncExitStack() as stack:
        # Opened first and so closed last: the last connection to close folds the WAL away.
        writing = ConnectionThread(connect_writer)
        reading = [ConnectionThread(lambda: open_reader(path)) for _ in range(POOL_SIZE)]
        try:
            stack.push_async_callback(_close, writing)
            await writing
            version = await writing.run(migrate)
            for thread in reading:
                stack.push_async_callback(_close, thread)
                await thread
                # Opens the log now, while descriptors are sure to be free.
                await thread.run(stored_version)
        except sqlite3.Error as error:
            raise translated(error) from None
        custody.note_opened()
        stack.push_async_callback(rescue)
        writer = Writer(writing, Wal(path))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        tasks.start_soon(_run_to_the_end, writer)
        stack.callback(writer.close)
        yield Database(path, version, writer, Readers(reading), custody)
    custody.seal()


async def _run_to_the_end(writer: Writer) -> None:
    with anyio.CancelScope(shield=True):
        await writer.run()


async def _close(thread: ConnectionThread[Snapshot] | ConnectionThread[Transaction]) -> None:
    with anyio.CancelScope(shield=True):  # A thread that is left open hangs the exit.
        await thread.close()
