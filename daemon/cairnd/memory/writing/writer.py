"""What every write does: lock the checkout, change files, and answer from the index."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import anyio.to_thread
from pydantic import Field

from cairn_common.decoding import encode_like
from cairnd.feature.call import Call
from cairnd.feature.idempotency import AlreadyApplied
from cairnd.feature.models import Params, Result, Row
from cairnd.feature.tally import Tally
from cairnd.memory.answers.flags import flags_of
from cairnd.memory.answers.models import (
    Claim,
    EvidenceCheck,
    InCheckout,
    PrimarySource,
    RecordSummary,
)
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.index.reads import Index, StoredRecord, record_at
from cairnd.memory.instructions.standing import for_brief
from cairnd.memory.layout import default_id
from cairnd.memory.outside import Audience, is_outside
from cairnd.memory.records.document import CannotEdit, Document
from cairnd.memory.records.front_matter import unreadable_part
from cairnd.memory.records.parse import read_text, with_line_feeds
from cairnd.memory.records.record import Source, Unreadable
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing import counting, journal
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.audiences import refuse_for_agent, require_may_name
from cairnd.memory.writing.narrowing import narrower_places
from cairnd.memory.writing.parts import NewRelation, refuse_secrets, today
from cairnd.memory.writing.saving import Revision, read_expected, require_inside_records
from cairnd.rpc.errors import Conflict, NotFound, Refused
from cairnd.storage.connection import Snapshot
from cairnd.storage.errors import StorageError


# A `Row`, so that a retried write reads its answer again from the index.
class IndexedRecord(Row, RecordSummary):
    noun, key_field = "record at", "file"

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        if (record := record_at(db, key)) is None:
            return None
        return record.summary | {
            "flags": flags_of(record, is_stale=False),  # The write then checks the evidence.
            "claims": record.owned("claims"),
            "sources": [{"record_id": record.id, **source} for source in record.sources],
        }


class SimilarRecord(IndexedRecord):
    call_fields, is_incidental = ("similarity", "opposite"), True
    similarity: float = Field(
        description="From 0 to 1: their share of words in common, or their cosine."
    )
    opposite: bool = Field(default=False, description="Of instructions: it forbids what this asks.")


class WrittenRecord(IndexedRecord):
    call_fields = ("similar", "repeated")
    claims: list[Claim]
    sources: list[PrimarySource]
    similar: list[SimilarRecord] = Field(
        default=[], description="For a new record: others that may already say the same."
    )
    repeated: bool = Field(
        default=False, description="This record had the instruction already, so none was written."
    )
    advice: list[str] = Field(
        default=[], description="About its sources, such as a narrower place for a long file."
    )
    unfit: list[str] = Field(
        default=[], description="For an instruction: the ids of all that a brief has no room for."
    )

    @classmethod
    def at(cls, file: str, similar: Sequence[SimilarRecord] = ()) -> "WrittenRecord":
        """Stands for a record that is about to be saved. It holds all that a receipt keeps."""
        return cls.model_construct(file=file, similar=[*similar])


T = TypeVar("T")
Edit = Callable[[Document, Anchors], None]


@dataclass(frozen=True)
class RecordWriter:
    call: Call
    view: View
    params: Params

    @property
    def root(self) -> str:
        return self.view.checkout.root

    async def own_record(self, name: str, *, by_agent: bool = False) -> StoredRecord:
        """One that the caller may change."""
        record = await self.view.read(partial(Index.get, name=name))
        if owner := record.summary["owner"]:
            raise Refused(f"{record.path} is in {owner}'s own memory, which Cairn only reads")
        if not is_outside(record.path):
            require_inside_records(self.root, record.summary["file"])
        if by_agent:
            refuse_for_agent(record)
        return record

    async def require_targets(
        self, relations: Sequence[NewRelation], audience: Audience, *, by_agent: bool
    ) -> None:
        """A target that is a prefix of an id is completed."""
        for relation in relations:
            target = await self.view.read(partial(Index.get, name=relation.target))
            if not target.id.startswith(relation.target):
                raise NotFound(f"a relation names its target by id; that one's is {target.id!r}")
            require_may_name(audience, target)
            if by_agent and relation.predicate == "supersedes":
                refuse_for_agent(target)
            relation.target = target.id

    async def with_anchors(self, work: Callable[[Anchors], T], said: str = "") -> T:
        def run() -> T:
            with closing(Anchors(self.root, said)) as anchors:
                return work(anchors)

        return await anyio.to_thread.run_sync(run)

    async def revise(
        self, record: StoredRecord, expected_hash: str | None, edit: Edit, *, is_dated: bool = True
    ) -> Revision:
        """A dated edit that changes anything also sets `updated` to today."""
        return await self.with_anchors(partial(_revision, record, expected_hash, edit, is_dated))

    async def save(self, revisions: Sequence[Revision], answer: Result) -> None:
        """Change and index all the files or none. Call it only once. A retry gets `answer`."""
        if changes := [revision for revision in revisions if revision.after != revision.before]:
            files = [change.file for change in changes]
            before = await counting.in_force(self.view, files)
            await journal.save(self.call, self.view.checkout, changes, answer)
            after = await counting.in_force(self.view, files)
            tally = self.call.daemon.service(Tally)
            counting.count_write(tally, self.root, before, after, self.params)

    async def save_record(
        self, revisions: Sequence[Revision], similar: Sequence[SimilarRecord] = ()
    ) -> WrittenRecord:
        """Save, and answer with the record of the first revision."""
        await self.save(revisions, WrittenRecord.at(revisions[0].file, similar))
        return await self.result(revisions[0].file, similar)

    async def result(self, file: str, similar: Sequence[SimilarRecord] = ()) -> WrittenRecord:
        view = self.view
        record = await view.read(lambda index: WrittenRecord.load(index.db, file, similar=similar))
        return await _checked(view, record)


@asynccontextmanager
async def writing(call: Call, root: str, params: Params) -> AsyncIterator[RecordWriter]:
    refuse_secrets(params)
    checkout = await call.daemon.service(Registry).open(root)
    async with checkout.editing:
        await journal.settle(call.daemon.database, checkout)
        # The save that was settled, here or at the daemon's start, may have been this very write.
        if call.attempt and (receipt := await call.daemon.database.read(call.attempt.receipt)):
            raise AlreadyApplied(receipt)
        yield RecordWriter(call, await complete_view(call, checkout.root), params)


async def answer_retry(
    call: Call, params: InCheckout, from_receipt: Callable[[], Awaitable[WrittenRecord]]
) -> WrittenRecord:
    """The record and its checks as they now stand. An upgrade may be rebuilding the index."""
    try:
        view = await complete_view(call, params.root)
    except (NotFound, StorageError):
        # A folder that has gone, or a full disk, must not hide that the write was applied.
        return await from_receipt()
    return await _checked(view, await from_receipt())


async def _checked(view: View, record: WrittenRecord) -> WrittenRecord:
    said = "\n".join(claim.text for claim in record.claims)
    citations = [Citation.of(cast(Source, dict(source, said=said))) for source in record.sources]
    verdicts = await view.checkout.evidence.judge(citations)
    for source, citation in zip(record.sources, citations, strict=True):
        source.check = EvidenceCheck(**view.described(verdicts[citation]))
    record.advice = await anyio.to_thread.run_sync(narrower_places, view.checkout.root, citations)
    if record.instruction:
        # CI may print a team's write. The user hears of their own from the brief's notice.
        record.unfit = [
            each.id
            for each in (await view.read(for_brief))[1]
            if record.audience != "team" or each.audience == "team"
        ]
    named = {each.id: each for each in (record, *record.similar)}
    stored = await view.read(lambda index: index.records([*filter(None, map(index.find, named))]))
    for fields in await view.checked(stored):
        if each := named.get(fields["id"]):
            each.flags, each.impact = fields["flags"], fields["impact"]
        if each is record:
            record.claims = [Claim(**claim) for claim in fields["claims"]]
    return record


def _revision(
    record: StoredRecord, expected_hash: str | None, edit: Edit, is_dated: bool, anchors: Anchors
) -> Revision:
    file = record.summary["file"]
    before = read_expected(file, expected_hash)
    try:
        text, problem = read_text(before)
        if problem:
            raise CannotEdit(problem.reason)
        if problem := unreadable_part(with_line_feeds(text)):
            raise CannotEdit(f"line {problem.line}: {problem.reason}")
        document = Document(text, default_id(record.path))
        known = {problem.reason for problem in document.record.problems}
        anchors.said = "\n".join(claim["text"] for claim in document.record.claims)
        edit(document, anchors)
        if is_dated and document.text != text and document.has("updated"):
            document.set("updated", today())
        if fresh := [p for p in document.record.problems if p.reason not in known]:
            raise CannotEdit(f"the change would break it ({fresh[0].reason})")
    except (CannotEdit, Unreadable) as reason:
        raise Conflict(f"cannot edit {file}: {reason}; change the file by hand") from None
    return Revision(file, before, encode_like(before, document.text))
