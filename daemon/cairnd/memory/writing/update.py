"""Changes to a record that exists: editing, re-anchoring and deleting it."""

from functools import partial

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted
from cairnd.memory.answers.models import OneRecord
from cairnd.memory.answers.packet import MOST_RELATIONS
from cairnd.memory.answers.view import complete_view
from cairnd.memory.evidence.citation import STALE, Citation
from cairnd.memory.records.document import CannotEdit, Document
from cairnd.memory.records.record import Kind, Status
from cairnd.memory.records.rendering import remark_lines
from cairnd.memory.writing import parts
from cairnd.memory.writing.anchors import SECONDS, Anchors
from cairnd.memory.writing.objections import correct_claims, judged_claims, settle_contradictions
from cairnd.memory.writing.parts import NewRelation
from cairnd.memory.writing.quotes import follow_quotes, placed
from cairnd.memory.writing.repinning import pin_again
from cairnd.memory.writing.saving import Revision, read_expected
from cairnd.memory.writing.writer import WrittenRecord, answer_retry, writing
from cairnd.rpc.errors import Conflict, InvalidParams, NotFound

methods = Methods()

_OF_FULL_RECORDS = ("kind", "confidence", "claims", "add_claims", "add_sources")


class RecordAsRead(OneRecord):
    expected_hash: str | None = Field(
        default=None, description="The `content_hash` you saw. Any other is a `conflict`."
    )


class UpdateRecord(RecordAsRead):
    by_agent: parts.ByAgent = False
    title: parts.Text | None = None
    kind: Kind | None = None
    status: Status | None = None
    confidence: parts.Confidence | None = None
    tags: list[parts.Tag] | None = None
    claims: parts.Claims | None = Field(default=None, description="In place of all its claims.")
    add_claims: parts.Claims | None = None
    add_sources: parts.Sources | None = Field(
        default=None, description="New claims cite the first of these by default."
    )
    add_relations: list[NewRelation] = Field(default=[])


class ReaffirmRecord(RecordAsRead):
    references: dict[str, str] = Field(
        default={}, description="By source id: where to point it, instead of where it was traced."
    )
    unless_stale: bool = Field(
        default=False,
        description="Only follow code that has moved. A stale record is a `conflict`.",
    )
    only_elsewhere: bool = Field(
        default=False, description="A record whose `impact` is worse than that is a `conflict`."
    )
    corrections: dict[str, parts.Text] = Field(
        default={}, description="By a claim's ordinal: its new text."
    )
    overrule: parts.Text | None = Field(
        default=None, description="Why a contradicted claim still holds. It is kept in the record."
    )
    by_agent: bool = Field(
        default=False,
        description="A model has judged it, and cannot reword an instruction or a global record.",
    )


class DeletedRecord(Deleted):
    id: str
    path: str
    referenced_by: list[str] = Field(description="Records whose relations now point to nothing.")


@methods.action("memory.update", writes=True, on_retry=answer_retry)
async def update(call: Call, params: UpdateRecord) -> WrittenRecord:
    """Change the given parts of a record, and keep the rest of its file byte for byte."""
    async with writing(call, params.root, params) as writer:
        record = await writer.own_record(params.id, by_agent=params.by_agent)
        audience = record.summary["audience"]
        await writer.require_targets(params.add_relations, audience, by_agent=params.by_agent)
        revision = await writer.revise(
            record, params.expected_hash, partial(_apply, writer.root, params)
        )
        return await writer.save_record([revision])


@methods.action("memory.reaffirm", writes=True, on_retry=answer_retry)
async def reaffirm(call: Call, params: ReaffirmRecord) -> WrittenRecord:
    """Say that a record was checked again: pin its sources to the code as it is now.

    Code that cannot be followed is a `conflict`, whose data has the `source_id`, the `reason` and
    perhaps a `guess`. Say where it is in `references`. So is a contradicted claim, and then
    `contradicted` lists the ordinals. Give `corrections`, or else `overrule`.
    """
    async with writing(call, params.root, params) as writer:
        # An agent may pin any record again, but may not put its own words into an instruction.
        rewords = params.by_agent and bool(params.corrections or params.overrule)
        record = await writer.own_record(params.id, by_agent=rewords)
        verdicts = await writer.view.checkout.evidence.judge(
            map(Citation.of, record.sources), SECONDS, thoroughly=True
        )
        if params.unless_stale and any(verdict.state in STALE for verdict in verdicts.values()):
            raise Conflict(f"{record.id} is stale, so somebody has to read the change first")

        def edit(document: Document, anchors: Anchors) -> None:
            if unknown := params.references.keys() - {source["id"] for source in record.sources}:
                raise InvalidParams("references", f"the record has no source {min(unknown)!r}")
            correct_claims(document, params.corrections)
            claims = judged_claims(writer.root, document.record, verdicts, params.references)
            impacts = {claim["impact"] for claim in claims}
            if params.only_elsewhere and (impacts - {None, "elsewhere"} or not claims):
                raise Conflict(f"the change bears on {record.id}, so somebody has to read it first")
            pin_again(writer.root, record, verdicts, params.references, document, anchors)
            settle_contradictions(document, claims, params.overrule)
            follow_quotes(writer.root, document)

        revision = await writer.revise(
            record, params.expected_hash, edit, is_dated=bool(params.corrections)
        )
        return await writer.save_record([revision])


@methods.action("memory.delete", writes=True)
async def delete(call: Call, params: RecordAsRead) -> DeletedRecord:
    """Delete a record's file. A prefix of its id is not enough."""
    async with writing(call, params.root, params) as writer:
        record = await writer.own_record(params.id)
        if await writer.view.read(lambda index: index.find(params.id)) is None:
            raise NotFound(f"there is no record {params.id!r}; deleting takes the whole id")
        relations = await writer.view.read(
            lambda index: index.relations(to_ids=[record.id], most=MOST_RELATIONS)
        )
        file = record.summary["file"]
        content = await anyio.to_thread.run_sync(read_expected, file, params.expected_hash)
        others = sorted({relation["record_id"] for relation in relations} - {record.id})
        deleted = DeletedRecord(id=record.id, path=record.summary["path"], referenced_by=others)
        await writer.save([Revision(file, content, None)], deleted)
        await complete_view(call, writer.root)
        await writer.view.checkout.vectors.drop_unused()
        return deleted


def add_relation(document: Document, relation: NewRelation) -> None:
    _require_full_record(document)
    record = document.record
    if relation.target == record.id:
        raise InvalidParams("add_relations", "a record cannot have a relation to itself")
    stated = {(other.predicate, other.target) for other in record.relations}
    if (relation.predicate, relation.target) not in stated:
        document.append("relations", parts.relation_entry(record.id, relation))


def _apply(root: str, params: UpdateRecord, document: Document, anchors: Anchors) -> None:
    if any(getattr(params, key) is not None for key in _OF_FULL_RECORDS):
        _require_full_record(document)
    if params.title is not None:
        _set_title(document, params.title)
    for key in ("kind", "status", "confidence", "tags"):
        if (value := getattr(params, key)) is not None:
            document.set(key, value)
    for relation in params.add_relations:
        add_relation(document, relation)
    record = document.record
    source_ids = [source["id"] for source in record.sources]
    for entry in parts.source_entries(anchors, params.add_sources or (), source_ids):
        document.append("sources", entry)
    newest_first = source_ids[len(record.sources) :] + source_ids[: len(record.sources)]
    lines_for = partial(
        parts.claim_lines,
        sources=newest_first,
        retrievals=[retrieval["id"] for retrieval in record.retrievals],
        confidence=parts.DEFAULT_CONFIDENCE if record.confidence is None else record.confidence,
    )
    cited = {source["id"]: source["reference"] for source in document.record.sources}
    references = {source_id: cited[source_id] for source_id in newest_first}
    if params.claims:
        document.replace_claims(lines_for(placed(root, params.claims, references)))
        # A claim that is given again word for word keeps what stood under it.
        earlier = {claim["text"]: claim for claim in record.claims}
        for claim in document.record.claims:
            if (old := earlier.get(claim["text"])) and (old["quotes"] or old["overruled"]):
                remarks = remark_lines(claim["quotes"] or old["quotes"], old["overruled"])
                document.set_remarks(claim["ordinal"], remarks)
    if params.add_claims:
        document.add_claims(lines_for(placed(root, params.add_claims, references)))


def _set_title(document: Document, title: str) -> None:
    """An instruction's old words must not live on beside the new ones."""
    record = document.record
    if record.instruction and [claim["text"] for claim in record.claims] == [record.title]:
        source_ids = [source["id"] for source in record.sources]
        confidence = record.confidence or parts.DEFAULT_CONFIDENCE
        claims = [parts.NewClaim(text=title)]
        document.replace_claims(parts.claim_lines(claims, source_ids, (), confidence))
    elif record.instruction and not record.claims and record.instruction["text"] == record.title:
        document.set("always", title)
    document.set_title(title)


def _require_full_record(document: Document) -> None:
    if not document.is_full_record:
        raise CannotEdit("it is a plain note, which has only a title, tags and a status")
