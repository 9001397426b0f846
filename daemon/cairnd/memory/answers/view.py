"""How every method gets at a checkout: after its last save is indexed, or after a bounded wait."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_thread

from cairnd.feature.call import Call
from cairnd.memory.answers.flags import flags_of
from cairnd.memory.answers.models import Reading
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, worst
from cairnd.memory.evidence.impacts import Impacts, Judged, add_impacts, judge_claims, questions_of
from cairnd.memory.evidence.service import SECONDS
from cairnd.memory.index.pointers import Note
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.notes.checker import TOO_SLOW, DeadMentions
from cairnd.memory.records.record import Source
from cairnd.memory.watching.checkout import Checkout, Round
from cairnd.memory.watching.finding import find_memory
from cairnd.memory.watching.registry import Registry
from cairnd.rpc.errors import Busy
from cairnd.storage.connection import Snapshot
from cairnd.storage.database import DEADLINE_SECONDS, Database

FIRST_INDEX_SECONDS = 5.0
# Less than the client's default timeout, so that the client gets an answer.
CATCH_UP_SECONDS = 20.0
MENTIONS_SECONDS = 1.0

T = TypeVar("T")


@dataclass(frozen=True)
class View:
    database: Database
    checkout: Checkout
    # The indexing that was waited for, if it failed or is still running.
    unfinished: Round | None
    # How many records were added, changed and removed since the last view.
    news: Mapping[str, int] = field(default_factory=dict)
    must_be_whole: bool = False
    is_for_hook: bool = False
    team_only: bool = False
    # The agent that a hook answers.
    reader: str = ""

    async def read(self, work: Callable[[Index], T], seconds: float = DEADLINE_SECONDS) -> T:
        checkout = self.checkout

        def in_snapshot(db: Snapshot) -> list[T]:
            index = Index(db, checkout.id, checkout.root, checkout.index_cache)
            if self.team_only and index.has_outside_files():
                raise Busy("a personal memory was begun meanwhile; try again")
            is_being_rebuilt = self.must_be_whole and not index.corpus.complete
            return [] if is_being_rebuilt else [work(index)]

        while not (answer := await self.database.read(in_snapshot, seconds)):
            await _finished(checkout, checkout.catch_up(sweep=True))
        return answer[0]

    async def checked(self, records: Sequence[StoredRecord]) -> list[Json]:
        """Each one's `fields_of`, with all its sources judged."""
        cited = [[(source, Citation.of(source)) for source in each.sources] for each in records]
        evidence = self.checkout.evidence
        judge = evidence.judge_for_hook if self.is_for_hook else evidence.judge
        verdicts = await judge([citation for own in cited for _, citation in own])
        judged = [
            (record, [(source, verdicts[citation]) for source, citation in own])
            for record, own in zip(records, cited, strict=True)
        ]
        impacts = await self.impacts(judged)
        return [self.fields_of(record, sources, impacts) for record, sources in judged]

    async def impacts(
        self, records: Iterable[tuple[StoredRecord, Judged]], seconds: float = SECONDS
    ) -> Impacts:
        """Of the changes to these records' sources, for `fields_of`."""
        questions = [
            question
            for record, sources in records
            if any(verdict.state in STALE for _, verdict in sources)
            for question in questions_of(record.owned("claims"), sources)
        ]
        return await judge_claims(self.checkout.evidence, questions, seconds) if questions else {}

    def fields_of(self, record: StoredRecord, sources: Judged, impacts: Impacts) -> Json:
        """The record as every answer gives it: its summary, flags, claims and checked sources."""
        states = [verdict.state for _, verdict in sources]
        is_stale = any(state in STALE for state in states)
        claims = record.owned("claims")
        return record.summary | {
            "flags": flags_of(record, is_stale),
            "evidence": worst(states),
            "impact": add_impacts(claims, sources, impacts) if is_stale else None,
            "claims": claims,
            "sources": [self._source(record, source, verdict) for source, verdict in sources],
        }

    def _source(self, record: StoredRecord, source: Source, verdict: CitationVerdict) -> Json:
        fields = {"record_id": record.id, **source, "check": self.described(verdict)}
        del fields["said"]
        return fields

    async def dead_mentions(
        self, notes: Sequence[Note], seconds: float = MENTIONS_SECONDS
    ) -> DeadMentions:
        """When the time is up, the reading of git's history goes on for the next caller."""
        if not notes:
            return DeadMentions()
        check = partial(self.checkout.mentions.check, notes, seconds)
        with anyio.move_on_after(seconds):
            return await anyio.to_thread.run_sync(check, abandon_on_cancel=True)
        return DeadMentions(limitations=[TOO_SLOW])

    def described(self, verdict: CitationVerdict) -> Json:
        """The fields of an EvidenceCheck."""
        place = verdict.now or verdict.cited
        first_line, last_line = verdict.span or (place and place.span) or (None, None)
        return {
            "state": verdict.state,
            "stale": verdict.state in STALE,
            "cosmetic": verdict.is_cosmetic,
            "reason": verdict.reason,
            "now": verdict.now and str(verdict.now),
            "file": place and f"{self.checkout.root}/{place.path}",
            "first_line": first_line,
            "last_line": last_line,
            "diff": None,
        }


async def quick_view(
    call: Call, root: str, wait_seconds: float | None = None, near: Collection[str] | None = None
) -> View:
    """Waits for indexing for a limited time. If that was too short, `unfinished` is set."""
    checkout, team_only = await _open(call, root)
    if pending := checkout.catch_up(near=near):
        if wait_seconds is None:
            wait_seconds = CATCH_UP_SECONDS if checkout.is_complete else FIRST_INDEX_SECONDS
        with anyio.move_on_after(wait_seconds):
            await pending.done.wait()
    checkout.unreported.clear()
    is_current = pending is None or pending.has_succeeded
    return View(
        call.daemon.database, checkout, None if is_current else pending, team_only=team_only
    )


async def complete_view(
    call: Call, root: str, *, sweep: bool = False, rebuild: bool = False
) -> View:
    """A view with every save in it, however long that takes."""
    checkout, team_only = await _open(call, root)
    if pending := checkout.catch_up(sweep=sweep, rebuild=rebuild):
        await _finished(checkout, pending)
    news, checkout.unreported = checkout.unreported, Counter()
    return View(call.daemon.database, checkout, None, news, must_be_whole=True, team_only=team_only)


async def _open(call: Call, root: str) -> tuple[Checkout, bool]:
    """`team_only` is taken from the call here, so that no method can overlook it."""
    registry = call.daemon.service(Registry)
    if isinstance(call.params, Reading) and call.params.team_only:
        return (await registry.open(find_memory(root))).for_team(), True
    return await registry.open(root), False


async def _finished(checkout: Checkout, pending: Round | None) -> None:
    if pending is not None:
        await pending.done.wait()
        if pending.error is not None:
            raise pending.error
    if pending is None or pending.scope.cancel_called:
        raise Busy(f"{checkout.root} was unwatched meanwhile; try again")
