"""The open database: one connection that writes, and a small pool that reads.

Each connection has a thread, and all else here runs on the event loop. Writes wait in two queues,
one for clients and one for long work, and a single task takes from each in turn. Clients' writes
that wait together share a commit, each in its own savepoint. A caller is woken, and its effects
run, only after that commit. Each read has one snapshot and one deadline.
"""

import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import anyio
import anyio.lowlevel

from cairnd import limits
from cairnd.storage.connection import (
    BUSY_TIMEOUT_SECONDS,
    ConnectionThread,
    Snapshot,
    Transaction,
    open_reader,
    open_writer,
    side_file,
)
from cairnd.storage.errors import ConstraintBroken, DatabaseBusy, DatabaseDamaged, translated
from cairnd.storage.file_guard import FileGuard
from cairnd.storage.migrations import migrate, require_capable_sqlite, stored_version

POOL_SIZE = 4
LONG_READS = 2
DEADLINE_SECONDS = 10.0

QUEUE_LIMIT = 1024
GROUP_LIMIT = 256
RECENT_WRITE_SECONDS = 0.25
GATHER_SECONDS = 0.005
# After a reply, a busy client's next write takes this many turns of the event loop to be queued.
ARRIVAL_TURNS = 6

# grouped: a client's write. bulk: a slice of long work, which yields to clients.
# bare: outside any transaction, as checkpoints and VACUUM need.
Lane = Literal["grouped", "bulk", "bare"]

BRIEF_WAIT_SECONDS = 0.25
CHECKPOINT_ATTEMPT_MS = 50

T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Database:
    path: Path
    schema_version: int
    writer: "Writer"
    readers: "Readers"
    guard: FileGuard

    async def drop_caches(self) -> None:
        """Each connection keeps up to 2 MB of pages, which the system has cached too."""
        await self.readers.drop_caches()
        await self.write(_drop_cache, "bulk")

    async def read(self, work: Callable[[Snapshot], T], seconds: float = DEADLINE_SECONDS) -> T:
        with self._storage_errors():
            return await self.readers.read(work, seconds)

    async def write(self, work: Callable[[Transaction], T], lane: Lane = "grouped") -> T:
        with self._storage_errors():
            return await self.writer.submit(work, lane)

    async def read_whole(self, work: Callable[[Snapshot, Callable[[], bool]], T]) -> T:
        """Read on a connection apart from the pool, with no transaction and no deadline.

        `work` also gets a function that says whether its caller has been cancelled.
        """
        cancelled = threading.Event()

        def until_cancelled(db: Snapshot) -> T:
            with db.interrupted_when(cancelled.is_set):
                return work(db, cancelled.is_set)

        with self._storage_errors():
            async with self.writer.wal.long_reads, _reader(self.path) as thread:
                try:
                    return await thread.run(until_cancelled)
                finally:
                    cancelled.set()

    @contextmanager
    def _storage_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(translated(error), DatabaseDamaged):
                self.guard.note_damage()
            raise translated(error) from error.__cause__


@asynccontextmanager
async def open_database(
    path: Path, announce: Callable[[str, object], None], backup_folder: Path
) -> AsyncIterator[Database]:
    """Open and migrate the file. Leaving finishes every accepted write and removes the WAL."""
    require_capable_sqlite()
    guard = FileGuard(path, backup_folder)
    guard.before_opening()

    def connect_writer() -> Transaction:
        tx = open_writer(path)
        tx.announce = announce
        return tx

    async def rescue() -> None:
        with anyio.CancelScope(shield=True):
            await writing.run(guard.rescue_if_displaced)

    async with AsyncExitStack() as stack:
        try:
            # Opened first and so closed last: the last connection to close folds the WAL away.
            writing = await stack.enter_async_context(ConnectionThread(connect_writer))
            version = await writing.run(migrate)
            reading = [await stack.enter_async_context(_reader(path)) for _ in range(POOL_SIZE)]
            for thread in reading:
                # Opens the log now, while descriptors are sure to be free.
                await thread.run(stored_version)
        except sqlite3.Error as error:
            raise translated(error) from None
        guard.after_opening()
        stack.push_async_callback(rescue)
        writer = Writer(writing, Wal(path))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        tasks.start_soon(writer.run)
        stack.callback(writer.close)
        yield Database(path, version, writer, Readers(reading), guard)
    guard.after_closing()


def _reader(path: Path) -> ConnectionThread[Snapshot]:
    return ConnectionThread(lambda: open_reader(path))


class Readers:
    def __init__(self, threads: list[ConnectionThread[Snapshot]]) -> None:
        self._idle = threads
        self._turn = anyio.Semaphore(POOL_SIZE, fast_acquire=True)
        self._demand = 0  # Reads that run or wait.
        self._last_turn_at = 0.0

    async def read(self, work: Callable[[Snapshot], T], seconds: float) -> T:
        deadline = 0.0

        def must_end() -> bool:
            now = time.monotonic()
            jammed = self._demand > POOL_SIZE and now > self._last_turn_at + limits.JAM_SECONDS
            if jammed and seconds <= DEADLINE_SECONDS:
                self._last_turn_at = now
                return True
            return now > deadline

        def in_snapshot(db: Snapshot) -> T:
            db.execute("BEGIN")
            try:
                with db.interrupted_when(must_end):
                    return work(db)
            finally:
                db.rollback()

        self._demand += 1
        try:
            async with self._turn:
                thread = self._idle.pop()  # The one used last has the warmest cache.
                self._last_turn_at = time.monotonic()
                deadline = self._last_turn_at + seconds
                try:
                    return await thread.run(in_snapshot)
                finally:
                    deadline = 0.0  # After a cancellation, this interrupts the query.
                    self._idle.append(thread)
        finally:
            self._demand -= 1

    async def drop_caches(self) -> None:
        for thread in [*self._idle]:
            await thread.run(_drop_cache)


def _drop_cache(db: Snapshot) -> None:
    db.execute("PRAGMA shrink_memory")


@dataclass(slots=True)
class Job:
    work: Callable[[Transaction], Any]
    lane: Lane
    done: anyio.Event = field(default_factory=anyio.Event)
    result: Any = None
    error: Exception | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)


class Writer:
    def __init__(self, thread: ConnectionThread[Transaction], wal: "Wal") -> None:
        self.wal = wal
        self._thread = thread
        self._grouped: deque[Job] = deque()
        self._ungrouped: deque[Job] = deque()
        self._room = anyio.Semaphore(QUEUE_LIMIT, fast_acquire=True)
        self._wake = anyio.Event()
        self._closing = False
        self._last_grouped_at = -RECENT_WRITE_SECONDS

    @property
    def queued(self) -> int:
        return len(self._grouped) + len(self._ungrouped)

    @property
    def has_clients(self) -> bool:
        """Whether clients have written lately. If so, bulk work keeps its slices small."""
        return time.monotonic() < self._last_grouped_at + RECENT_WRITE_SECONDS

    async def submit(self, work: Callable[[Transaction], T], lane: Lane) -> T:
        """Return once the job is on disk. A queued job runs even if its caller is cancelled."""
        async with self._room:
            if self._closing:
                raise DatabaseBusy("the daemon is stopping; retry when it is back")
            job = Job(work, lane)
            (self._grouped if lane == "grouped" else self._ungrouped).append(job)
            self._wake.set()
            await job.done.wait()
        if job.error is not None:
            raise job.error
        return cast(T, job.result)

    def close(self) -> None:
        """Let `run` return once every accepted job is done."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        trim_wal = partial(self.wal.trim, give_up=lambda: self._closing)
        with anyio.CancelScope(shield=True):  # Only `close` ends it, so no accepted job is lost.
            while self.queued or not self._closing:
                if not self.queued:
                    self._wake = anyio.Event()
                    await self._wake.wait()
                await self._gather()
                # The lanes take turns, so neither starves the other.
                if count := min(len(self._grouped), GROUP_LIMIT):
                    self._last_grouped_at = time.monotonic()
                    await self._carry_out([self._grouped.popleft() for _ in range(count)])
                if self._ungrouped:
                    await self._carry_out([self._ungrouped.popleft()])
                if self.wal.is_overgrown:
                    await self._carry_out([Job(trim_wal, "bare")])

    async def _gather(self) -> None:
        """Let the writes that are on their way join the group. A lone write waits for none.

        Otherwise they would arrive while the group runs. That slows both, which share Python's
        lock, and costs another sync of the disk.
        """
        deadline, quiet_turns = time.monotonic() + GATHER_SECONDS, 0
        while 1 < (size := len(self._grouped)) < GROUP_LIMIT:
            await anyio.lowlevel.checkpoint()
            quiet_turns = quiet_turns + 1 if len(self._grouped) == size else 0
            if quiet_turns > ARRIVAL_TURNS or time.monotonic() > deadline:
                return

    async def _carry_out(self, jobs: list[Job]) -> None:
        await self._thread.run(lambda tx: _run_jobs(tx, jobs))
        for job in jobs:
            if job.error is None:
                for effect in job.effects:
                    try:
                        effect()
                    except Exception:
                        log.exception("an effect failed after its commit")
            job.done.set()


def _run_jobs(tx: Transaction, jobs: list[Job]) -> None:
    try:
        if len(jobs) == 1:
            _run_alone(tx, jobs[0])
        else:
            _run_group(tx, jobs)
    except Exception as error:
        for job in jobs:
            # A job's own error, such as "it exists", may be about rows that are now rolled back.
            # So all get the group's error, except a job that SQLite itself failed.
            job.error = job.error if isinstance(job.error, sqlite3.Error) else error
        with suppress(sqlite3.Error):  # The next group tries again.
            tx.rollback()


def _run_alone(tx: Transaction, job: Job) -> None:
    tx.effects = job.effects
    if job.lane != "bare":
        tx.execute("BEGIN IMMEDIATE")
    job.result = job.work(tx)
    tx.commit()


def _run_group(tx: Transaction, jobs: list[Job]) -> None:
    tx.execute("BEGIN IMMEDIATE")
    for job in jobs:
        tx.effects = job.effects
        tx.execute("SAVEPOINT job")
        try:
            job.result = job.work(tx)
        except Exception as error:
            job.error = error
            if not tx.in_transaction:
                # SQLite undid the whole group, so none of it is acknowledged.
                if isinstance(translated(error), ConstraintBroken):
                    raise DatabaseBusy("a write in the same commit failed; retry") from None
                raise
            tx.execute("ROLLBACK TO job")
        tx.execute("RELEASE job")
    tx.commit()


class Wal:
    """Keeps the write-ahead log bounded.

    SQLite's own checkpoints never wait, so reads that overlap without a gap let it grow for ever.
    """

    def __init__(self, database: Path) -> None:
        self._path = side_file(database, "-wal")
        self._trim_at = limits.WAL_STEP_BYTES
        # Backups and checks under way. They have no deadline, so writes do not wait for them.
        self.long_reads = anyio.Semaphore(LONG_READS)

    @property
    def size(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0

    @property
    def is_overgrown(self) -> bool:
        size = self.size
        self._trim_at = min(self._trim_at, size + limits.WAL_STEP_BYTES)
        return size > self._trim_at

    def trim(self, tx: Transaction, give_up: Callable[[], bool]) -> None:
        def has_long_reads() -> bool:
            return self.long_reads.value < LONG_READS

        try:
            if self.size > limits.WAL_URGENT_BYTES and not has_long_reads():
                # A long read may also begin during the wait.
                truncate_wal(tx, limits.WAL_WAIT_SECONDS, lambda: has_long_reads() or give_up())
            else:
                truncate_wal(tx, BRIEF_WAIT_SECONDS, give_up)
        finally:
            # A reader that never lets go must not slow every later write.
            self._trim_at = self.size + limits.WAL_STEP_BYTES


def truncate_wal(tx: Transaction, seconds: float, give_up: Callable[[], bool]) -> bool:
    """Fold the log into the file and empty it. False when a reader held on for too long."""
    deadline = time.monotonic() + seconds
    # Short attempts, because one attempt can wait on a lock that newer readers keep passing on.
    tx.execute(f"PRAGMA busy_timeout = {CHECKPOINT_ATTEMPT_MS}")
    try:
        while tx.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            if give_up() or time.monotonic() > deadline:
                return False
    finally:
        tx.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000:.0f}")
    return True
