"""New records, also in place of old ones."""

import hashlib
import os
import unicodedata
from functools import partial
from itertools import count

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.memory.answers.models import InCheckout
from cairnd.memory.index.reads import Index
from cairnd.memory.index.scope import Scope
from cairnd.memory.index.succession import latest_successors
from cairnd.memory.layout import CONFIG, RECORDS
from cairnd.memory.records.document import Document
from cairnd.memory.records.record import KINDS, NOT_APPLICABLE, Kind
from cairnd.memory.records.rendering import Value, record_text
from cairnd.memory.writing import parts
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.parts import NewClaim, NewRelation, NewSource, Text
from cairnd.memory.writing.quotes import placed
from cairnd.memory.writing.saving import Revision, records_folder
from cairnd.memory.writing.similar import similar_records
from cairnd.memory.writing.update import add_relation
from cairnd.memory.writing.writer import (
    RecordWriter,
    SimilarRecord,
    WrittenRecord,
    answer_retry,
    writing,
)
from cairnd.rpc.errors import Conflict, InvalidParams, Refused
from cairnd.text.terms import folded

SLUG_CHARACTERS = 48

methods = Methods()

# The format demands a source, and this one says truthfully that there was none.
_NO_SOURCE = NewSource.model_construct(
    reference=NOT_APPLICABLE, type="command", freshness="unknown"
)


class RecordContent(InCheckout):
    kind: Kind | None = Field(default=None, description="By default `fact`.")
    claims: parts.Claims | None = Field(
        default=None, description="By default the title is the claim."
    )
    sources: parts.Sources | None = Field(
        default=None, description="Without any, the record's evidence is `unverifiable`."
    )
    tags: list[parts.Tag] | None = None
    confidence: parts.Confidence = parts.DEFAULT_CONFIDENCE
    relations: list[NewRelation] = Field(default=[])
    scope: Text = NOT_APPLICABLE
    gaps: Text = "none known"
    supersession_notes: Text = NOT_APPLICABLE


_OF_NEW_RECORDS = RecordContent.model_fields.keys() - {"root"}


class CreateRecord(RecordContent):
    title: Text
    id: parts.Name | None = Field(default=None, description="By default kind, title and date.")


class SupersedeRecord(RecordContent):
    id: str = Field(description="The record that is out of date.")
    title: Text | None = Field(default=None, description="The new record's title.")
    by: str | None = Field(default=None, description="An existing successor, instead of a new one.")
    latest: bool = Field(
        default=False, description="If the record is superseded already, replace its successor."
    )
    expected_hash: str | None = Field(default=None, description="The old record's `content_hash`.")


@methods.action("memory.create", writes=True, on_retry=answer_retry)
async def create(call: Call, params: CreateRecord) -> WrittenRecord:
    """Write a new record, with its id, dates, revisions and hashes filled in."""
    async with writing(call, params.root, params) as writer:
        new, similar = await _draft(writer, params, params.title, params.id)
        return await writer.save_record([new], similar)


@methods.action("memory.supersede", writes=True, on_retry=answer_retry)
async def supersede(call: Call, params: SupersedeRecord) -> WrittenRecord:
    """Mark a record superseded, by a new record or an existing one, and return the successor.

    A new successor takes the old record's kind and tags, and with `claims` its title, by default.
    """
    is_new = params.title is not None or params.claims is not None
    if is_new == (params.by is not None):
        raise InvalidParams("title", "give the new record's `title` or `claims`, or else `by`")
    if not is_new and (unused := params.model_dump(exclude_defaults=True).keys() & _OF_NEW_RECORDS):
        raise InvalidParams(min(unused), "describes a new record, so it does not go with `by`")
    async with writing(call, params.root, params) as writer:
        old = await writer.own_record(await writer.view.read(partial(_to_supersede, params)))
        relation = NewRelation(predicate="supersedes", target=old.id)
        retirement = await writer.revise(old, params.expected_hash, _retire)
        if params.by is not None:
            successor = await writer.own_record(params.by)
            if successor.id == old.id:
                raise InvalidParams("by", "a record cannot supersede itself")
            if not successor.in_force:
                later = " and ".join(successor.summary["superseded_by"])
                advice = f"{later} took its place" if later else "set its status to active first"
                raise Conflict(f"{successor.id} is itself superseded; {advice}")
            link = await writer.revise(
                successor, None, lambda text, _: add_relation(text, relation)
            )
            return await writer.save_record([link, retirement])
        inherited = {
            "kind": params.kind or (old.summary["kind"] if old.summary["kind"] in KINDS else None),
            "tags": old.summary["tags"] if params.tags is None else params.tags,
            "relations": [relation, *params.relations],
        }
        title = params.title or old.summary["title"]
        content = params.model_copy(update=inherited)
        new, similar = await _draft(writer, content, title, None, old.id)
        # The successor first: its relation alone already marks the old record in every answer.
        return await writer.save_record([new, retirement], similar)


def _to_supersede(params: SupersedeRecord, index: Index) -> str:
    """The record's file. A second successor beside the first would leave two answers in force."""
    named = index.get(params.id)
    successors = latest_successors(index, named.id)
    if not successors or (params.by is not None and [index.get(params.by).id] == successors):
        return str(named.summary["file"])
    if params.latest and len(successors) == 1:
        return str(index.get(successors[0]).summary["file"])
    advice = "supersede that one, or ask for the `latest`"
    raise Conflict(
        f"{named.id} is already superseded by {' and '.join(successors)};"
        f" {advice if len(successors) == 1 else 'supersede one of those'}",
        superseded_by=successors,
    )


def _retire(document: Document, _anchors: Anchors) -> None:
    document.set("status", "superseded")


async def _draft(
    writer: RecordWriter,
    content: RecordContent,
    title: str,
    chosen_id: str | None,
    replaces: str | None = None,
) -> tuple[Revision, list[SimilarRecord]]:
    await writer.require_targets(content.relations)
    source_ids: list[str] = []
    sources = await writer.with_anchors(
        partial(parts.source_entries, sources=content.sources or [_NO_SOURCE], taken=source_ids)
    )
    claims = content.claims or [NewClaim(text=title)]
    references = {str(source["id"]): str(source["reference"]) for source in sources}
    claims = await anyio.to_thread.run_sync(placed, writer.root, claims, references)
    lines = parts.claim_lines(claims, source_ids, (), content.confidence)
    texts = [title, *(claim.text for claim in claims)]
    similar = await similar_records(writer.view, texts, replaces)
    kind, today = content.kind or "fact", parts.today()
    stem = chosen_id or f"{kind}-{_slug(title)}-{today.replace('-', '')}"
    for attempt in count(1):
        record_id = stem if attempt == 1 else f"{stem}-{attempt}"
        relations = [parts.relation_entry(record_id, relation) for relation in content.relations]
        fields: dict[str, Value] = {
            "id": record_id,
            "kind": kind,
            "status": "active",
            "created": today,
            "updated": today,
            "confidence": content.confidence,
            "tags": list(dict.fromkeys(content.tags or ())),
            "relations": list({relation["id"]: relation for relation in relations}.values()),
            "sources": sources,
            "retrieval": list[str](),
        }
        text = record_text(
            fields, title, lines, content.scope, content.gaps, content.supersession_notes
        )
        is_free = await writer.view.read(partial(Index.find, name=record_id)) is None
        if is_free and (file := await anyio.to_thread.run_sync(_free_file, writer.root, record_id)):
            return Revision(file, None, text.encode()), similar
        if chosen_id:
            break
    raise Conflict(f"the id {chosen_id!r} is taken; update that record, or choose another")


def _free_file(root: str, record_id: str) -> str | None:
    name = f"{record_id}.md"
    if len(name.encode()) > 255:
        raise InvalidParams("id", "is too long for a file name")
    if not Scope(root).holds_file(f"{RECORDS}/{name}"):
        raise Refused(f"{CONFIG} excludes {name}, so nobody would find the record")
    file = os.path.join(records_folder(root), name)
    return None if os.path.lexists(file) else file


def _slug(title: str) -> str:
    """The title's words, in their own script. Only Latin letters lose their accents."""
    text = unicodedata.normalize("NFKC", title[:200]).replace("'", "").replace("’", "")
    slug = "-".join("".join(map(_in_slug, text)).split())
    if len(slug) > SLUG_CHARACTERS:
        words = slug[: SLUG_CHARACTERS + 1].rpartition("-")[0]
        # Chinese and Thai have no spaces, so the last word may be most of the title.
        slug = words if len(words) > SLUG_CHARACTERS // 2 else slug[:SLUG_CHARACTERS]
    return slug or hashlib.sha256(title.encode()).hexdigest()[:8]  # Such as a title of emoji.


def _in_slug(character: str) -> str:
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if name.startswith(("COMBINING", "VARIATION SELECTOR")):
        return ""
    # Marks count too, since they are the vowels of Hindi and Thai.
    if category[0] not in "LMN":
        return " "
    return folded(character) if name.startswith("LATIN") else character.lower()
