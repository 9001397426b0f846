"""How every method gets at a checkout: after its last save is indexed, or after a bounded wait."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_thread

from cairnd.feature.call import Call
from cairnd.memory.evidence.citation import Citation, Verdict
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.search.retrieval import Corpus
from cairnd.memory.watching.checkout import Checkout, Round
from cairnd.memory.watching.registry import Registry
from cairnd.rpc.errors import Busy
from cairnd.storage.connection import Snapshot
from cairnd.storage.database import Database
from cairnd.storage.readers import DEADLINE_SECONDS

FIRST_INDEX_SECONDS = 5.0
# Under the client's default timeout.
CATCH_UP_SECONDS = 20.0
EVIDENCE_SECONDS = 4.0
# So few files are looked at sooner than a thread can be asked to.
MOST_AT_HAND = 100

T = TypeVar("T")


@dataclass(frozen=True)
class View:
    database: Database
    checkout: Checkout
    # The round that was waited for, if it did not end well and in time.
    unfinished: Round | None
    # How many records were added, changed and removed since the last view.
    news: Mapping[str, int] = field(default_factory=dict)
    must_be_whole: bool = False

    async def read(self, work: Callable[[Index], T], seconds: float = DEADLINE_SECONDS) -> T:
        checkout = self.checkout

        def in_snapshot(db: Snapshot) -> list[T]:
            is_being_rebuilt = self.must_be_whole and not Corpus.of(db, checkout.id).complete
            return [] if is_being_rebuilt else [work(Index(db, checkout.id, checkout.root))]

        while not (answer := await self.database.read(in_snapshot, seconds)):
            await _finished(checkout, checkout.catch_up(sweep=True))
        return answer[0]

    async def judge(
        self, cited: Iterable[Citation], seconds: float = EVIDENCE_SECONDS, thoroughly: bool = False
    ) -> dict[Citation, Verdict]:
        citations, verdicts = [*cited], self.checkout.verdicts
        may_skip_thread = not thoroughly and len(citations) <= MOST_AT_HAND
        if may_skip_thread and (known := verdicts.at_hand(citations)) is not None:
            return known
        judge = partial(verdicts.judge, citations, seconds, thoroughly=thoroughly)
        return await anyio.to_thread.run_sync(judge, abandon_on_cancel=True)

    def described(self, verdict: Verdict) -> Json:
        """The fields of an EvidenceCheck."""
        place = verdict.now or verdict.cited
        first_line, last_line = verdict.span or (place and place.span) or (None, None)
        return {
            "state": verdict.state,
            "reason": verdict.reason,
            "now": verdict.now and str(verdict.now),
            "file": place and f"{self.checkout.root}/{place.path}",
            "first_line": first_line,
            "last_line": last_line,
            "diff": None,
        }


async def look(call: Call, root: str, wait_seconds: float | None = None) -> View:
    """A view that may be behind, and knows it."""
    checkout = await call.daemon.service(Registry).open(root)
    if pending := checkout.catch_up():
        if wait_seconds is None:
            wait_seconds = CATCH_UP_SECONDS if checkout.is_complete else FIRST_INDEX_SECONDS
        with anyio.move_on_after(wait_seconds):
            await pending.done.wait()
    checkout.unreported.clear()
    is_current = pending is None or pending.has_succeeded
    return View(call.daemon.database, checkout, None if is_current else pending)


async def look_at_all(call: Call, root: str, *, sweep: bool = False, rebuild: bool = False) -> View:
    """A view with every save in it, however long that takes."""
    checkout = await call.daemon.service(Registry).open(root)
    if pending := checkout.catch_up(sweep=sweep, rebuild=rebuild):
        await _finished(checkout, pending)
    news, checkout.unreported = checkout.unreported, Counter()
    return View(call.daemon.database, checkout, None, news, must_be_whole=True)


async def _finished(checkout: Checkout, pending: Round | None) -> None:
    if pending is not None:
        await pending.done.wait()
        if pending.error is not None:
            raise pending.error
    if pending is None or pending.scope.cancel_called:
        raise Busy(f"{checkout.root} was unwatched meanwhile; try again")
