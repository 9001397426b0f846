"""One watched checkout, and the task that keeps its index current.

That task runs one round at a time. Whoever finds a change joins the next round, which has not
begun and so will see it. Whoever finds none waits for the running round, if there is one.

Its index also holds the files of its outside folders, which are private. What others may read is
answered by `for_team`: a twin with an index of its own, to which those folders are unknown.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio

from cairnd.feature.daemon import Daemon
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.index import sync
from cairnd.memory.index.entries import Entry
from cairnd.memory.index.reads import IndexCache
from cairnd.memory.index.schema import TWIN_IDS, add_checkout, has_checkout, mark_complete
from cairnd.memory.index.store import Changes, merge_some_terms
from cairnd.memory.layout import packet_path
from cairnd.memory.notes.checker import MentionChecker
from cairnd.memory.notes.discovery import adopted_includes
from cairnd.memory.outside import Folder
from cairnd.memory.vectors.service import Vectors
from cairnd.memory.watching.edits import CitedEdits
from cairnd.memory.watching.outside_tracker import OutsideTracker
from cairnd.memory.watching.tracker import ChangeTracker
from cairnd.process.interpreter import release_free_memory
from cairnd.text.terms import forget_chunks
from cairnd.watching.service import Subscription

# A burst of saves gets this long to end, unless somebody asks.
SETTLE_SECONDS = 0.15
# After this many files, merging the term index pays for itself in searches.
WORTH_MERGING = 1000
WORTH_RELEASING_BYTES = 1 << 20

log = logging.getLogger(__name__)


@dataclass
class Round:
    """One pass over whatever had changed when it began."""

    rebuilds: bool = False
    done: anyio.Event = field(default_factory=anyio.Event)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    files: int = 0
    files_left: int = 0
    error: Exception | None = None

    @property
    def has_succeeded(self) -> bool:
        return self.done.is_set() and self.error is None and not self.scope.cancel_called


class Checkout:
    def __init__(
        self,
        daemon: Daemon,
        vectors: Vectors,
        workers: anyio.CapacityLimiter,
        row_id: int,
        evidence: Evidence,
        is_complete: bool,
        outside_folders: Callable[[], list[Folder]] = list,
        mentions: MentionChecker | None = None,
    ) -> None:
        self.id = row_id
        self.root = root = evidence.root
        self.is_complete = is_complete
        self.mentions = mentions or MentionChecker(root, evidence.verdicts)
        self.tracker = ChangeTracker(daemon.watcher, root, self.mentions.instructions)
        self.outside = OutsideTracker(
            daemon.watcher,
            outside_folders,
            lambda new: daemon.tasks.start_soon(self._follow_changes, new),
        )
        self.edits = CitedEdits(daemon.watcher, root)
        self.index_cache = IndexCache()
        self.evidence = evidence
        self.vectors = vectors
        # One write at a time, so that two never pick the same id or undo each other.
        self.editing = anyio.Lock()
        self.running: Round | None = None
        # What the index has taken in since a client last looked.
        self.unreported: Counter[str] = Counter()
        self._daemon = daemon
        self._workers = workers
        self._database = daemon.database
        self._next: Round | None = None
        self._is_busy = self._is_closed = self._needs_merge = self._has_tables = False
        self._twin: Checkout | None = None
        daemon.tasks.start_soon(self._follow_changes, self.tracker.subscription)

    def for_team(self) -> "Checkout":
        if not self.outside.present():
            return self
        self._twin = self._twin or Checkout(
            self._daemon,
            self.vectors,
            self._workers,
            self.id + TWIN_IDS,
            self.evidence,
            is_complete=False,
            mentions=self.mentions,
        )
        return self._twin

    def catch_up(
        self, *, sweep: bool = False, rebuild: bool = False, near: Collection[str] | None = None
    ) -> Round | None:
        """The round after which the index has every save so far, or None if it has them now.

        With `near`, no whole tree is walked for want of inotify. A note in a new place may then be
        missed, unless it is in a folder above one of those paths.
        """
        if sweep or rebuild:
            self._request_sweep()
        if not self._is_closed and (self.tracker.has_changes(near) or self.outside.has_changes()):
            self._next = self._next or Round()
            self._next.rebuilds |= rebuild
            if not self._is_busy:
                self._is_busy = True
                self._daemon.tasks.start_soon(self._run_rounds)
        return self._next or self.running

    async def close(self) -> None:
        """Stop watching, and delete the checkout's index."""
        self._is_closed = True
        self.tracker.subscription.close()
        if self._twin:
            await self._twin.close()
        while pending := self.running or self._next:
            pending.scope.cancel()
            await pending.done.wait()
        self.outside.close()
        self.edits.close()
        await self._clear()
        await self.vectors.drop_unused()

    def _request_sweep(self) -> None:
        self.tracker.request_sweep()
        self.outside.request_sweep()

    async def _follow_changes(self, subscription: Subscription) -> None:
        """While nobody asks, so that the index is ready and subscribers hear of them."""
        while await subscription.wait():
            await anyio.sleep(SETTLE_SECONDS)
            self.catch_up(near=())

    async def _run_rounds(self) -> None:
        while self._next or (self._needs_merge and not self._is_closed):
            if self._next:
                await self._run_round(self._next)
            else:
                self._needs_merge = False
                with suppress(Exception):  # Merging only saves time, and must not end the daemon.
                    step = partial(merge_some_terms, checkout_id=self.id)
                    self._needs_merge = await self._database.write(step, "bulk")
        self._is_busy = False

    async def _run_round(self, current: Round) -> None:
        self.running, self._next = current, None
        try:
            with current.scope:
                await self._update(current)
        except Exception as error:
            # An error's text may quote a record, and logs hold no content.
            log.error("indexing %s failed with %s", self.root, type(error).__name__)
            current.error = error
            self._request_sweep()
        finally:
            self.running = None
            current.done.set()

    async def _update(self, current: Round) -> None:
        if current.rebuilds or not self._has_tables:
            await self._prepare_tables(current.rebuilds)
        adopted = await self._database.read(partial(adopted_includes, self.root))
        scan, paths = await self.tracker.look(adopted)
        work = await sync.compare(self._database, self.id, scan, paths, await self.outside.look())
        current.files = current.files_left = len(work)
        await work.carry_out(self._workers, partial(self._stored, current))
        if current.files or paths is None:
            self.vectors.note_change(self.id)
        if current.files >= WORTH_MERGING:
            self._needs_merge = True
        is_large = max(current.files, len(scan.folders)) >= WORTH_MERGING
        if is_large or work.bytes >= WORTH_RELEASING_BYTES:
            forget_chunks()
            release_free_memory()
        if not self.is_complete:
            await self._database.write(lambda tx: mark_complete(tx, self.id))
            self.is_complete = True

    async def _prepare_tables(self, afresh: bool) -> None:
        if afresh or not await self._database.read(lambda db: has_checkout(db, self.id)):
            await self._clear()
            await self._database.write(lambda tx: add_checkout(tx, self.id))
        self._has_tables = True

    async def _clear(self) -> None:
        self.is_complete = self._has_tables = self._needs_merge = False
        # An empty index needs a full sweep, and an earlier round may have used up the request.
        self._request_sweep()
        self.unreported.clear()
        await sync.clear_index(self._database, self.id)

    def _stored(self, current: Round, entries: list[Entry], changes: Changes) -> None:
        current.files_left -= len(entries)
        news = {what: [*map(packet_path, paths)] for what, paths in vars(changes).items()}
        self.unreported.update({what: len(paths) for what, paths in news.items()})
        is_news = any(news.values()) or any(entry.problems for entry in entries)
        if is_news and self.id < TWIN_IDS:
            self._daemon.hub.publish(f"memory:{self.root}", {"root": self.root} | news)
