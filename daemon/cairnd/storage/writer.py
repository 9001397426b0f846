"""The one connection that writes. Jobs that wait together are committed together."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

import anyio
import anyio.lowlevel

from cairnd.storage.connection import ConnectionThread, Transaction
from cairnd.storage.errors import ConstraintBroken, DatabaseBusy, translated
from cairnd.storage.wal import Wal

QUEUE_LIMIT = 1024
GROUP_LIMIT = 256
LATELY_SECONDS = 0.25
GATHER_SECONDS = 0.005
# The turns of the event loop from a reply to the queueing of its client's next request.
ARRIVAL_TURNS = 6

log = logging.getLogger(__name__)
T = TypeVar("T")

# grouped: a client's write. bulk: a slice of long work, which yields to clients.
# bare: outside any transaction, as checkpoints and VACUUM need.
Lane = Literal["grouped", "bulk", "bare"]


@dataclass(slots=True)
class Job:
    work: Callable[[Transaction], Any]
    lane: Lane
    done: anyio.Event = field(default_factory=anyio.Event)
    result: Any = None
    error: Exception | None = None
    effects: list[Callable[[], object]] = field(default_factory=list)


class Writer:
    def __init__(self, thread: ConnectionThread[Transaction], wal: Wal) -> None:
        self.wal = wal
        self._thread = thread
        self._grouped: deque[Job] = deque()
        self._solitary: deque[Job] = deque()
        self._room = anyio.Semaphore(QUEUE_LIMIT, fast_acquire=True)
        self._wake = anyio.Event()
        self._closing = False
        self._last_grouped_at = -LATELY_SECONDS

    @property
    def queued(self) -> int:
        return len(self._grouped) + len(self._solitary)

    @property
    def has_clients(self) -> bool:
        """Whether they have written lately, so that bulk work should keep its slices small."""
        return time.monotonic() < self._last_grouped_at + LATELY_SECONDS

    async def submit(self, work: Callable[[Transaction], T], lane: Lane) -> T:
        """Return once the job is on disk. A queued job runs even if its caller is cancelled."""
        async with self._room:
            if self._closing:
                raise DatabaseBusy("the daemon is stopping; retry when it is back")
            job = Job(work, lane)
            (self._grouped if lane == "grouped" else self._solitary).append(job)
            self._wake.set()
            await job.done.wait()
        if job.error is not None:
            raise translated(job.error)
        return cast(T, job.result)

    def close(self) -> None:
        """Let `run` return once every accepted job is done."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        while self.queued or not self._closing:
            if not self.queued:
                self._wake = anyio.Event()
                await self._wake.wait()
            await self._gather()
            # The lanes take turns, so neither starves the other.
            if count := min(len(self._grouped), GROUP_LIMIT):
                self._last_grouped_at = time.monotonic()
                await self._carry_out([self._grouped.popleft() for _ in range(count)])
            if self._solitary:
                await self._carry_out([self._solitary.popleft()])
            if self.wal.is_overgrown:
                await self._carry_out([Job(self._trim_wal, "bare")])

    async def _gather(self) -> None:
        """Let the writes that are on their way join the group. A lone write waits for none.

        A group that runs while the loop takes in more fights it for Python's lock at every
        statement, and costs another sync of the disk.
        """
        deadline, quiet_turns = time.monotonic() + GATHER_SECONDS, 0
        while 1 < (size := len(self._grouped)) < GROUP_LIMIT:
            await anyio.lowlevel.checkpoint()
            quiet_turns = quiet_turns + 1 if len(self._grouped) == size else 0
            if quiet_turns > ARRIVAL_TURNS or time.monotonic() > deadline:
                return

    def _trim_wal(self, tx: Transaction) -> None:
        self.wal.trim(tx, give_up=lambda: self._closing)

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
            # A job's own refusal may rest on rows that were undone, unless it caused the undoing.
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
