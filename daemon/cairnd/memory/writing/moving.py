"""What only a person does: giving a record another audience, and confirming an instruction."""

from functools import partial

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import in_main_worktree
from cairnd.feature.declare import Methods
from cairnd.memory.answers.models import OneRecord
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.outside import Audience
from cairnd.memory.records.document import Document
from cairnd.memory.records.record import Relation
from cairnd.memory.writing import parts
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.audiences import may_name
from cairnd.memory.writing.create import RecordContent, moved_to, new_text, retire
from cairnd.memory.writing.parts import NewClaim, NewRelation
from cairnd.memory.writing.saving import Revision
from cairnd.memory.writing.update import add_relation
from cairnd.memory.writing.writer import RecordWriter, WrittenRecord, answer_retry, writing
from cairnd.rpc.errors import Conflict

methods = Methods()


class MoveRecord(OneRecord):
    audience: Audience


class ConfirmInstruction(OneRecord):
    title: parts.Text | None = Field(default=None, description="Other words for it.")
    audience: Audience | None = Field(default=None, description="Move it too.")


@methods.action("memory.move", writes=True, on_retry=answer_retry)
async def move(call: Call, params: MoveRecord) -> WrittenRecord:
    """Make a record the team's, personal or global. An agent's instruction is confirmed by it.

    It loses its relations to records that its new audience cannot see.
    """
    async with writing(call, params.root, params) as writer:
        return await _settle(writer, await writer.own_record(params.id), params.audience, None)


@methods.action("memory.confirm", writes=True, on_retry=answer_retry)
async def confirm(call: Call, params: ConfirmInstruction) -> WrittenRecord:
    """Make an instruction that an agent kept or proposed the user's own."""
    async with writing(call, params.root, params) as writer:
        record = await writer.own_record(params.id)
        if not record.summary["instruction"]:
            raise Conflict(f"{record.id} is not a standing instruction")
        audience = params.audience or record.summary["audience"]
        return await _settle(writer, record, audience, params.title)


async def _settle(
    writer: RecordWriter, record: StoredRecord, audience: Audience, title: str | None
) -> WrittenRecord:
    instruction = record.summary["instruction"]
    hidden, replaced = await writer.view.read(partial(_ties, record, audience))

    def edit(document: Document, _anchors: Anchors) -> None:
        if instruction and (instruction["kept_by"] or instruction["waiting"]):
            document.set("always", True)
            document.remove("kept_by")
            document.remove("replaces")
        if title and document.is_full_record:
            document.set_title(title)
            source_ids = [source["id"] for source in record.sources]
            confidence = record.summary["confidence"] or parts.DEFAULT_CONFIDENCE
            document.replace_claims(
                parts.claim_lines([NewClaim(text=title)], source_ids, (), confidence)
            )
        if any(relation.target in hidden for relation in document.record.relations):
            _keep_relations(
                document, [r for r in document.record.relations if r.target not in hidden]
            )
        if replaced and may_name(audience, replaced):
            add_relation(document, NewRelation(predicate="supersedes", target=replaced.id))
        if audience != "global":
            document.remove("project")
        elif parts.cites_files(record.sources) and not document.has("project"):
            document.set("project", in_main_worktree(writer.root))

    revision = await writer.revise(record, None, edit, is_dated=bool(title))
    after = revision.after
    # The `.agent-memory` scripts take only full records.
    if instruction and record.summary["kind"] == "note" and (title or audience == "team"):
        content = RecordContent(root=writer.root, always=True, paths=instruction["paths"] or None)
        after = (await new_text(writer, content, title or instruction["text"], {}))(record.id)
    revision = Revision(revision.file, revision.before, after)
    revisions = await moved_to(writer, record, audience, revision)
    if replaced:
        revisions.append(await writer.revise(replaced, None, retire))
    return await writer.save_record(revisions)


def _ties(
    record: StoredRecord, audience: Audience, index: Index
) -> tuple[set[str], StoredRecord | None]:
    """The targets that the record may no longer name, and the instruction that it replaces."""

    def named(record_id: str | None) -> StoredRecord | None:
        file_id = index.file_of(record_id) if record_id else None
        return index.records([file_id])[0] if file_id else None

    for relation in index.relations(to_ids=[record.id]):
        other = named(relation["record_id"])
        if other and other.summary["audience"] not in ("personal", audience):
            raise Conflict(f"{other.id} has a relation to it, which would break; move that first")
    targets = {each["target"]: named(each["target"]) for each in index.relations([record.file_id])}
    hidden = {
        name
        for name, target in targets.items()
        if not (may_name(audience, target) if target else audience == "personal")
    }
    replaced = named((record.summary["instruction"] or {}).get("replaces"))
    is_own = (
        replaced and replaced.summary["audience"] == "personal" and not replaced.summary["owner"]
    )
    return hidden, replaced if is_own else None


def _keep_relations(document: Document, relations: list[Relation]) -> None:
    document.set("relations", list[str]())
    for relation in relations:
        entry = {"id": relation.id, "predicate": relation.predicate, "target": relation.target}
        document.append("relations", entry)
