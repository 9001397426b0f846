"""Brings the index in line with what a scan saw.

Files are read in slices: on a thread when they are few, and in worker processes when many.
"""

import json
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import anyio
import anyio.to_thread

from cairnd.memory.files import UNTRUSTED
from cairnd.memory.index.entries import MOST_BYTES, Entry, Job, read_slice
from cairnd.memory.index.reads import IS_OUTSIDE
from cairnd.memory.index.scan import Scan, Sighting
from cairnd.memory.index.schema import drop_checkout
from cairnd.memory.index.store import Changes, purge_some, store_entries
from cairnd.process.workers import WorkerFailed, running
from cairnd.storage.connection import Snapshot
from cairnd.storage.database import Database

SLICE_FILES = 100
SLICE_BYTES = 256 << 10
# Below this, starting a worker takes longer than the work.
WORTH_WORKERS_BYTES = 512 << 10
WORKERS = min(os.cpu_count() or 1, 3)
# A file costs as much as this many bytes of text, however small it is.
FILE_BYTES = 500
COMPARISON_SECONDS = 120
# How many are stored at once while a client's write may be waiting behind them.
POLITE_FILES = 34

log = logging.getLogger(__name__)
Store = Callable[[list[Entry]], Awaitable[None]]
Known = Iterable[tuple[str, str, str]]

_COLUMNS = "f.path, signature, content_hash"
_KNOWN = f"SELECT {_COLUMNS} FROM memory_files f WHERE checkout_id = ?1"


async def read_entries(
    root: str, sized_jobs: Sequence[tuple[Job, int]], workers: anyio.CapacityLimiter, store: Store
) -> None:
    """Hands each slice of entries to `store`, in no fixed order."""
    slices = deque(_slices(sized_jobs))
    cost = sum(FILE_BYTES + (size if size <= MOST_BYTES else 0) for _, size in sized_jobs)
    if cost > WORTH_WORKERS_BYTES:
        try:
            async with anyio.create_task_group() as tasks:
                for _ in range(min(WORKERS, len(slices))):
                    tasks.start_soon(_read_in_worker, root, slices, workers, store)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    # What is left was not worth a worker, or none could be had.
    for jobs in slices:
        await store(await anyio.to_thread.run_sync(read_slice, root, jobs, abandon_on_cancel=True))


def _slices(sized_jobs: Sequence[tuple[Job, int]]) -> Iterator[list[Job]]:
    jobs: list[Job] = []
    total = 0
    for job, size in sized_jobs:
        if jobs and (len(jobs) == SLICE_FILES or total + size > SLICE_BYTES):
            yield jobs
            jobs, total = [], 0
        jobs.append(job)
        total += size
    if jobs:
        yield jobs


async def _read_in_worker(
    root: str, slices: deque[list[Job]], workers: anyio.CapacityLimiter, store: Store
) -> None:
    if not workers.available_tokens:
        return  # Another checkout has them all, and must not make this one wait.
    jobs: list[Job] = []
    try:
        async with workers, running("cairnd.memory.index.worker") as worker:
            entries: list[Entry] = []
            while slices:
                await worker.send("read_slice", root, jobs := slices.popleft())
                await store(entries)  # The last slice's, while the worker parses this one.
                entries = await worker.receive()
            await store(entries)
    except (OSError, WorkerFailed) as error:
        log.warning("a parse worker failed (%s); going on without it", type(error).__name__)
        slices.append(jobs)


@dataclass
class Work:
    database: Database
    checkout_id: int
    root: str
    to_read: list[tuple[Job, int]] = field(default_factory=list)
    # Files that are gone, or skipped unread.
    settled: list[Entry] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.to_read) + len(self.settled)

    @property
    def bytes(self) -> int:
        return sum(size for _, size in self.to_read)

    async def carry_out(
        self, workers: anyio.CapacityLimiter, on_stored: Callable[[list[Entry], Changes], None]
    ) -> None:
        async def store(entries: list[Entry]) -> None:
            while entries:
                count = POLITE_FILES if self.database.writer.has_clients else len(entries)
                some, entries = entries[:count], entries[count:]
                job = partial(store_entries, checkout_id=self.checkout_id, entries=some)
                on_stored(some, await self.database.write(job, "bulk"))

        for start in range(0, len(self.settled), SLICE_FILES):
            await store(self.settled[start : start + SLICE_FILES])
        await read_entries(self.root, self.to_read, workers, store)


async def compare(
    database: Database,
    checkout_id: int,
    scan: Scan,
    paths: Collection[str] | None,
    outside: dict[str, Sighting] | None,
) -> Work:
    """What differs among `paths`, or among all files when it is None. Empties the scan.

    `outside` has every file outside the checkout, or is None if those were not looked at.
    """
    work = Work(database, checkout_id, scan.root)

    def fill(db: Snapshot) -> None:
        # These come first, so that a large new worktree has the user's instructions at once.
        if outside is not None:
            _fill(work, outside, db.execute(f"{_KNOWN} AND {IS_OUTSIDE}", (checkout_id,)))
        _fill(work, scan.files, _known(db, checkout_id, paths, scan.emptied))

    await database.read(fill, COMPARISON_SECONDS)
    return work


async def clear_index(database: Database, checkout_id: int) -> None:
    await database.write(lambda tx: drop_checkout(tx, checkout_id), "bulk")
    while await database.write(lambda tx: purge_some(tx, checkout_id), "bulk"):
        pass


def _known(
    db: Snapshot, checkout_id: int, paths: Collection[str] | None, emptied: Collection[str]
) -> Known:
    if paths is None:
        return db.execute(f"{_KNOWN} AND NOT {IS_OUTSIDE}", (checkout_id,))
    # A range can use the index, and '0' is the character after '/'.
    return db.execute(
        f"{_KNOWN} AND path IN (SELECT value FROM json_each(?2)) UNION"
        f" SELECT {_COLUMNS} FROM json_each(?3) CROSS JOIN memory_files f"
        " ON checkout_id = ?1 AND f.path > value || '/' AND f.path < value || '0'",
        (checkout_id, json.dumps([*paths]), json.dumps([*emptied])),
    )


def _fill(work: Work, files: dict[str, Sighting], known: Known) -> None:
    hashes: dict[str, str] = {}
    for path, signature, content_hash in known:
        if (sighting := files.get(path)) is None:
            work.settled.append(Entry(path, UNTRUSTED, is_gone=True))
        elif sighting.signature == signature:
            del files[path]
        else:
            hashes[path] = content_hash
    for path, (signature, size, problems, folder) in files.items():
        if problems:
            work.settled.append(Entry(path, signature, problems=problems))
        else:
            work.to_read.append((Job(path, hashes.get(path), folder), size))
    files.clear()
