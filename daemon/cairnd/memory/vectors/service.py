"""Keeps every checkout's vectors current in the background, and compares queries with them.

All of it runs on the event loop. One task at most embeds, on one lane of the worker. Queries take
turns on the other lane, each in a task of its own, so that a caller may give up waiting.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import anyio

from cairn_common.model import NEEDS_EXTRA, has_extra
from cairnd import limits
from cairnd.feature.daemon import Daemon
from cairnd.memory.index import pieces
from cairnd.memory.vectors import PASSAGES, QUERIES
from cairnd.memory.vectors.nearness import LEAST_COSINE, Comparison, Nearness
from cairnd.process.workers import Worker, WorkerFailed, run_until_idle
from cairnd.rpc.errors import Refused

# Long enough for the worker to start.
QUERY_SECONDS = 3.0
# After two failures in a row, the worker is left alone for this long.
RETRY_SECONDS = 30.0
# A worker that takes this long over one call is stuck.
CALL_SECONDS = 120.0
MOST_LOADED = 12
TEXTS_AT_ONCE = 10

_FAILED = "the model's process failed; `cairn setup semantic` checks its files"

log = logging.getLogger(__name__)


class Vectors:
    def __init__(self, daemon: Daemon) -> None:
        self.is_on = False
        self.problem: str | None = None
        # For each checkout that may lack vectors: how many of its records are known to.
        self.waiting: dict[int, int] = {}
        self.embedded = 0
        self._daemon, self._database = daemon, daemon.database
        # Goes up whenever a checkout's pieces may have changed.
        self._versions: Counter[int] = Counter()
        self._worker: Worker | None = None
        # For each checkout whose vectors the worker holds: their version, and the last piece's id.
        self._loaded: dict[int, tuple[int, int]] = {}
        self._starting, self._querying = anyio.Lock(), anyio.Lock()
        self._progress = anyio.Event()
        self._is_embedding = False
        self._failures, self._failed_at = 0, 0.0

    async def reload(self, checkout_ids: Iterable[int]) -> None:
        """Follow the model's folder, which `cairn setup semantic` fills or removes."""
        if self._worker:
            self._worker.kill()
        self.is_on = os.path.isdir(self._daemon.places.model)
        self.problem = NEEDS_EXTRA if self.is_on and not has_extra() else None
        self._failures = 0
        for checkout_id in checkout_ids:
            self.note_change(checkout_id)
        if not self.is_on:
            self.waiting.clear()
            if await self._database.read(pieces.has_any):
                await self._database.write(pieces.drop_all, "bulk")

    def note_change(self, checkout_id: int) -> None:
        if self.is_on:
            self._versions[checkout_id] += 1
            self.waiting.setdefault(checkout_id, 0)
            self._start_embedding()

    async def catch_up(self, checkout_id: int) -> None:
        """Return once all of the checkout's records have their vectors."""
        self._failures = 0
        self.note_change(checkout_id)
        while checkout_id in self.waiting:
            if not self._is_embedding:
                raise Refused(self.problem or _FAILED)
            await self._progress.wait()

    def progress(self) -> dict[str, object] | None:
        figures = {"waiting": sum(self.waiting.values()), "embedded": self.embedded}
        return {**figures, "problem": self.problem} if self.is_on else None

    async def drop_unused(self) -> None:
        if self.is_on:
            await self._database.write(pieces.drop_unused, "bulk")

    async def tidy(self, _daemon: Daemon) -> None:
        if self.is_on:
            await self._database.write(pieces.drop_long_unused, "bulk")

    def warm_up(self, checkout_id: int) -> None:
        """Have the worker ready, with the checkout's vectors, for a query that cannot wait."""
        if self.is_on:
            self._daemon.tasks.start_soon(self.compare, checkout_id, list[str]())

    async def compare(
        self, checkout_id: int, texts: list[str], seconds: float | None = None
    ) -> Comparison:
        """A slow worker is left to finish, so that it is ready for the next query."""
        if not self.is_on:
            return "off"
        answer: Comparison = "unavailable"
        done, deadline = anyio.Event(), anyio.current_time() + (seconds or QUERY_SECONDS)

        async def ask() -> None:
            nonlocal answer
            try:
                with anyio.CancelScope(deadline=deadline) as in_line:
                    async with self._querying:
                        in_line.deadline = float("inf")
                        answer = await self._compare(checkout_id, texts)
            except Exception as error:
                self._note_failure(error)
            finally:
                done.set()

        if self._may_start_worker():
            self._daemon.tasks.start_soon(ask)
            self._start_embedding()
            with anyio.CancelScope(deadline=deadline):
                await done.wait()
        return answer

    async def _compare(self, checkout_id: int, texts: list[str]) -> Comparison:
        worker, version = await self._running_worker(), self._versions[checkout_id]
        held = self._loaded  # This worker's, even if another has started meanwhile.
        loaded, last_id = held.pop(checkout_id, (None, 0))
        if loaded != version:
            read = self._database.read
            while rows := await read(partial(pieces.added_since, checkout_id, last_id)):
                ids, files, vectors = zip(*rows, strict=True)
                await _call(worker, QUERIES, "add", checkout_id, ids, files, b"".join(vectors))
                last_id = ids[-1]
            if len(held) >= MOST_LOADED:
                del held[next(iter(held))]
            live = await read(partial(pieces.ids_of, checkout_id))
            await _call(worker, QUERIES, "keep", checkout_id, live, [*held, checkout_id])
        held[checkout_id] = (version, last_id)
        arrays = await _call(worker, QUERIES, "compare", checkout_id, texts, LEAST_COSINE)
        self._failures, self.problem = 0, None
        return Nearness(version, arrays) if arrays else "off"

    def _start_embedding(self) -> None:
        if self.waiting and not self._is_embedding and self._may_start_worker():
            self._is_embedding = True
            self._daemon.tasks.start_soon(self._embed_all)

    async def _embed_all(self) -> None:
        """Checkouts take turns, so that a large one keeps no other waiting."""
        while self.waiting and self._may_start_worker():
            try:
                await self._embed_slice(next(iter(self.waiting)))
            except Exception as error:
                self._note_failure(error)
            self._progress.set()
            self._progress = anyio.Event()
        self._is_embedding = False

    async def _embed_slice(self, checkout_id: int) -> None:
        version = self._versions[checkout_id]
        some = await self._database.read(partial(pieces.next_slice, checkout_id))
        if self.waiting.pop(checkout_id, None) is None:
            return  # Meaning was turned off meanwhile.
        if some.waiting or version != self._versions[checkout_id]:
            self.waiting[checkout_id] = some.waiting
        vectors: list[bytes] = []
        texts = [*some.texts.values()]
        for at in range(0, len(texts), TEXTS_AT_ONCE):
            worker = await self._running_worker()
            vectors += await _call(worker, PASSAGES, "embed", texts[at : at + TEXTS_AT_ONCE])
            self._failures, self.problem = 0, None
        if some.files and self.is_on:
            by_hash = dict(zip(some.texts, vectors, strict=True))
            await self._database.write(partial(pieces.store, some, by_hash), "bulk")
            self._versions[checkout_id] += 1
            self.embedded += len(vectors)

    async def _running_worker(self) -> Worker:
        async with self._starting:
            if not self.is_on:
                raise WorkerFailed
            if self._worker is None or self._worker.has_ended:
                command = ("cairnd.memory.vectors.model", self._daemon.places.model)
                run = partial(run_until_idle, limits.MODEL_IDLE_SECONDS, *command, lanes=2)
                worker: Worker = await self._daemon.tasks.start(run)
                self._worker, self._loaded = worker, {}
            return self._worker

    def _may_start_worker(self) -> bool:
        is_resting = self._failures > 1 and time.monotonic() < self._failed_at + RETRY_SECONDS
        return self.is_on and self.problem != NEEDS_EXTRA and not is_resting

    def _note_failure(self, error: Exception) -> None:
        if self._worker:  # What it holds is no longer known.
            self._worker.kill()
        if self.is_on:
            log.warning("search by meaning failed with %s", type(error).__name__)
            self._failures, self._failed_at = self._failures + 1, time.monotonic()
            self.problem = _FAILED if self._failures > 1 else None


async def _call(worker: Worker, lane: int, name: str, *arguments: object) -> Any:
    with anyio.fail_after(CALL_SECONDS):
        return await worker.call(name, *arguments, lane=lane)
