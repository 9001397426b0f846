"""What every write does: take the checkout's turn, change files, and answer from the index."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

import anyio.to_thread

from cairnd.feature.call import Call
from cairnd.feature.models import Params
from cairnd.memory.answers.flags import look_up_flags
from cairnd.memory.answers.models import EvidenceCheck, InCheckout
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.layout import checkout_path, default_id
from cairnd.memory.records.decoding import decode
from cairnd.memory.records.document import CannotEdit, Document
from cairnd.memory.records.record import Source, Unreadable
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.parts import NewRelation, refuse_secrets, today
from cairnd.memory.writing.results import SimilarRecord, WrittenRecord
from cairnd.memory.writing.saving import read_expected, replace_file, require_inside_records
from cairnd.rpc.errors import Conflict, NotFound

T = TypeVar("T")
Edit = Callable[[Document, Anchors], None]


@dataclass(frozen=True)
class Revision:
    """An edit that has been checked, and is not yet on disk."""

    file: str
    before: bytes
    after: bytes

    async def save(self) -> None:
        if self.after != self.before:
            await anyio.to_thread.run_sync(replace_file, self.file, self.before, self.after)


@dataclass(frozen=True)
class RecordWriter:
    call: Call
    view: View

    @property
    def root(self) -> str:
        return self.view.checkout.root

    async def own_record(self, name: str) -> StoredRecord:
        record = await self.view.read(partial(Index.get, name=name))
        require_inside_records(self.root, record.summary["file"])
        return record

    async def require_targets(self, relations: Sequence[NewRelation]) -> None:
        for relation in relations:
            target = await self.view.read(partial(Index.get, name=relation.target))
            if target.id != relation.target:
                raise NotFound(f"a relation names its target by id; that one's is {target.id!r}")

    async def with_anchors(self, work: Callable[[Anchors], T]) -> T:
        def run() -> T:
            with closing(Anchors(self.root)) as anchors:
                return work(anchors)

        return await anyio.to_thread.run_sync(run)

    async def revise(self, record: StoredRecord, expected_hash: str | None, edit: Edit) -> Revision:
        return await self.with_anchors(partial(_revision, record, expected_hash, edit))

    async def result(self, file: str, similar: Sequence[SimilarRecord] = ()) -> WrittenRecord:
        view = await complete_view(self.call, self.root)
        record = await view.read(lambda index: WrittenRecord.load(index.db, file, similar=similar))
        return await _checked(view, record)


@asynccontextmanager
async def writing(call: Call, root: str, params: Params) -> AsyncIterator[RecordWriter]:
    refuse_secrets(params)
    checkout = await call.daemon.service(Registry).open(root)
    async with checkout.editing:
        yield RecordWriter(call, await complete_view(call, checkout.root))


async def answer_retry(
    call: Call, params: InCheckout, from_receipt: Callable[[], Awaitable[WrittenRecord]]
) -> WrittenRecord:
    """The record and its checks as they now stand. An upgrade may be rebuilding the index."""
    try:
        view = await complete_view(call, params.root)
    except NotFound:  # The folder has gone since, which must not hide that the write was applied.
        return await from_receipt()
    return await _checked(view, await from_receipt())


async def _checked(view: View, record: WrittenRecord) -> WrittenRecord:
    citations = [Citation.of(cast(Source, dict(source))) for source in record.sources]
    verdicts = await view.judge(citations)
    for source, citation in zip(record.sources, citations, strict=True):
        source.check = EvidenceCheck(**view.described(verdicts[citation]))
    named = {each.id: each for each in (record, *record.similar)}
    stored = await view.read(lambda index: index.records([*filter(None, map(index.find, named))]))
    flags = await look_up_flags(view, stored)
    for each in named.values():
        each.flags = flags.get(each.id, each.flags)
    return record


def _revision(
    record: StoredRecord, expected_hash: str | None, edit: Edit, anchors: Anchors
) -> Revision:
    file = record.summary["file"]
    before = read_expected(file, expected_hash)
    try:
        decoded = decode(before)
        if decoded.problem:
            raise CannotEdit(decoded.problem.reason)
        document = Document(decoded.text, default_id(checkout_path(record.summary["path"])))
        known = {problem.reason for problem in document.record.problems}
        edit(document, anchors)
        if document.text != decoded.text and document.has("updated"):
            document.set("updated", today())
        if fresh := [p for p in document.record.problems if p.reason not in known]:
            raise CannotEdit(f"the change would break it ({fresh[0].reason})")
    except (CannotEdit, Unreadable) as reason:
        raise Conflict(f"cannot edit {file}: {reason}; change the file by hand") from None
    return Revision(file, before, decoded.byte_order_mark + document.text.encode(decoded.encoding))
