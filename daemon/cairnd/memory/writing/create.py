"""New records, also in place of old ones."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import branch_of, in_main_worktree
from cairnd.feature.declare import Methods
from cairnd.memory.answers.models import InCheckout
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.index.succession import latest_successors
from cairnd.memory.instructions.kept import Kept
from cairnd.memory.instructions.repeats import holds_more, said_before
from cairnd.memory.instructions.typed import TypedWords
from cairnd.memory.outside import Audience, nowhere
from cairnd.memory.records.document import Document
from cairnd.memory.records.parse import parse_record
from cairnd.memory.records.record import KINDS, NOT_APPLICABLE, Kind
from cairnd.memory.records.rendering import Value, record_text
from cairnd.memory.writing import parts
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.audiences import (
    free_file,
    make_own_folder,
    refuse_for_agent,
    require_may_name,
)
from cairnd.memory.writing.parts import NewClaim, NewRelation, NewSource, Text
from cairnd.memory.writing.quotes import placed
from cairnd.memory.writing.saving import Revision, read_expected
from cairnd.memory.writing.similar import alike_instructions, similar_records
from cairnd.memory.writing.successors import sources_after
from cairnd.memory.writing.update import add_relation
from cairnd.memory.writing.writer import (
    RecordWriter,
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
    audience: Audience | None = Field(default=None, description="By default `team`.")
    always: bool | None = Field(default=None, description="It is a standing instruction.")
    paths: list[Text] | None = Field(
        default=None, max_length=50, description="Globs: the instruction is for these files only."
    )
    by_agent: parts.ByAgent = False
    team_only: bool = Field(default=False, description="`similar` names no personal record.")


_OF_NEW_RECORDS = RecordContent.model_fields.keys() - {"root", "by_agent", "team_only"} | {
    "same_sources"
}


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
    same_sources: bool = Field(
        default=False,
        description="Before any `sources`, cite what the old record did, where that is now. Code"
        " that is gone is left out, and named in `advice`.",
    )
    expected_hash: str | None = Field(default=None, description="The old record's `content_hash`.")


@methods.action("memory.create", writes=True, on_retry=answer_retry)
async def create(call: Call, params: CreateRecord) -> WrittenRecord:
    """Write a new record, with its id, dates, revisions and hashes filled in.

    A standing instruction that is there already is not written again, unless it is given an `id`
    or `relations`. The answer is then that record, with `repeated` set.
    """
    if _audience_of(params) == "global":  # With its folder, a place outside any checkout will do.
        make_own_folder(call.daemon.places, nowhere(call.daemon.places), "global")
    async with writing(call, params.root, params) as writer:
        return await _write_new(writer, params, params.title, params.id)


@methods.action("memory.supersede", writes=True, on_retry=answer_retry)
async def supersede(call: Call, params: SupersedeRecord) -> WrittenRecord:
    """Mark a record superseded, by a new record or an existing one, and return the successor.

    A new successor takes the old record's kind and tags, and with `claims` its title, by default.
    It keeps its audience too. A personal successor of the team's record is for this user only.
    """
    is_new = params.title is not None or params.claims is not None
    if is_new == (params.by is not None):
        raise InvalidParams("title", "give the new record's `title` or `claims`, or else `by`")
    if not is_new and (unused := params.model_dump(exclude_defaults=True).keys() & _OF_NEW_RECORDS):
        raise InvalidParams(min(unused), "describes a new record, so it does not go with `by`")
    async with writing(call, params.root, params) as writer:
        old = await writer.own_record(await writer.view.read(partial(_to_supersede, params)))
        instruction = old.summary["instruction"]
        if params.by_agent and not (is_new and old.summary["audience"] == "personal"):
            refuse_for_agent(old)
        if params.by is not None:
            relation = NewRelation(predicate="supersedes", target=old.id)
            successor = await writer.own_record(params.by, by_agent=params.by_agent)
            require_may_name(successor.summary["audience"], old)
            if successor.id == old.id:
                raise InvalidParams("by", "a record cannot supersede itself")
            if not successor.in_force:
                later = " and ".join(successor.summary["superseded_by"])
                advice = f"{later} took its place" if later else "set its status to active first"
                raise Conflict(f"{successor.id} is itself superseded; {advice}")
            link = await writer.revise(
                successor, None, lambda text, _: add_relation(text, relation)
            )
            audience = successor.summary["audience"]
            retirement = await _retirement(writer, old, audience, params.expected_hash)
            return await writer.save_record([link, *retirement])
        inherited = {
            "kind": params.kind or (old.summary["kind"] if old.summary["kind"] in KINDS else None),
            "tags": old.summary["tags"] if params.tags is None else params.tags,
            "always": bool(instruction) if params.always is None else params.always,
        }
        if not (params.by_agent and params.always):
            inherited["audience"] = params.audience or old.summary["audience"]
        if instruction and inherited["always"] and params.paths is None:
            inherited["paths"] = instruction["paths"]
        if instruction and params.by_agent and not inherited["always"]:
            refuse_for_agent(old)
        lost = []
        if params.same_sources:
            same = await sources_after(writer.view, old)
            sources = [NewSource.model_construct(**each.model_dump()) for each in same.kept]
            inherited["sources"], lost = [*sources, *(params.sources or ())], same.lost
        title = params.title or old.summary["title"]
        content = params.model_copy(update=inherited)
        written = await _write_new(writer, content, title, None, old, params.expected_hash)
        cited = {source.reference for source in written.sources}
        written.advice += [each.advice() for each in lost if each.guess not in cited]
        return written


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


def retire(document: Document, _anchors: Anchors) -> None:
    document.set("status", "superseded")


async def _retirement(
    writer: RecordWriter, old: StoredRecord, audience: Audience, expected_hash: str | None
) -> list[Revision]:
    """Those who cannot see the successor keep the old record as it is."""
    if old.summary["audience"] != audience:
        return []
    return [await writer.revise(old, expected_hash, retire)]


async def _write_new(
    writer: RecordWriter,
    content: RecordContent,
    title: str,
    chosen_id: str | None,
    old: StoredRecord | None = None,
    expected_hash: str | None = None,
) -> WrittenRecord:
    audience, old_id = _audience_of(content), old.id if old else None
    await writer.require_targets(content.relations, audience, by_agent=content.by_agent)
    claims = [claim.text for claim in content.claims or ()]
    kept = None
    if content.always and content.by_agent:
        kept = Kept.judge(writer.call.daemon.service(TypedWords), writer.root, title, claims)
        if content.relations:
            raise InvalidParams("relations", "an agent's instruction can have none")
    retirement: list[Revision] = []
    if old and not (kept and not kept.holds):
        require_may_name(audience, old)
        retirement = await _retirement(writer, old, audience, expected_hash)
        relations = [NewRelation(predicate="supersedes", target=old.id), *content.relations]
        content = content.model_copy(update={"relations": relations})
    text_with = await new_text(writer, content, title, kept.fields(old_id) if kept else {})
    earlier = None
    if content.always:
        said = parse_record(text_with("new").decode(), "new").instruction
        if said and not (chosen_id or content.relations):
            earlier = await writer.view.read(
                partial(said_before, said, audience, content.team_only)
            )
        own_ids = [old_id, earlier.record.id if earlier else None]
        similar = await writer.view.read(partial(alike_instructions, title, own_ids))
    else:
        similar = await similar_records(writer.view, [title, *claims], old_id)
    if content.team_only:
        similar = [each for each in similar if each.audience == "team"]
    if earlier and earlier.is_enough:
        written = await writer.result(earlier.record.summary["file"], similar)
        written.repeated = True
        return written
    new = []
    if earlier:
        new = await _in_place_of(writer, earlier.record, audience, text_with(earlier.record.id))
    if not new:
        prefix = "always" if content.always else content.kind or "fact"
        stem = chosen_id or f"{prefix}-{_slug(title)}-{parts.today().replace('-', '')}"
        record_id, file = await _free_id(writer, audience, stem, is_chosen=bool(chosen_id))
        new = [Revision(file, None, text_with(record_id))]
    # The successor first: its relation alone already marks the old record in every answer.
    written = await writer.save_record([*new, *retirement], similar)
    if kept:
        kept.tell_user(written.id, old_id if retirement else None)
    return written


async def _free_id(
    writer: RecordWriter, audience: Audience, stem: str, is_chosen: bool
) -> tuple[str, str]:
    """With the path for its file."""
    record_id, numbers = stem, count(2)
    while True:
        place = writer.call.daemon.places, writer.root, audience, f"{record_id}.md"
        is_free = await writer.view.read(partial(Index.find, name=record_id)) is None
        if is_free and (file := await anyio.to_thread.run_sync(free_file, *place)):
            return record_id, file
        if is_chosen:
            raise Conflict(f"the id {stem!r} is taken; update that record, or choose another")
        record_id = f"{stem}-{next(numbers)}"


async def _in_place_of(
    writer: RecordWriter, record: StoredRecord, audience: Audience, text: bytes
) -> list[Revision]:
    """Nothing, if something of the record would be lost."""
    file = record.summary["file"]
    before = await anyio.to_thread.run_sync(read_expected, file, record.summary["content_hash"])
    if holds_more(before, text):
        return []
    return await moved_to(writer, record, audience, Revision(file, before, text))


async def moved_to(
    writer: RecordWriter, record: StoredRecord, audience: Audience, revision: Revision
) -> list[Revision]:
    """The record's revision, in the folder of that audience."""
    if audience == record.summary["audience"]:
        return [revision]
    place = writer.call.daemon.places, writer.root, audience, os.path.basename(revision.file)
    if (file := await anyio.to_thread.run_sync(free_file, *place)) is None:
        raise Conflict(f"the {audience} memory already has a file {place[-1]}; rename one")
    return [Revision(file, None, revision.after), Revision(revision.file, revision.before, None)]


def _audience_of(content: RecordContent) -> Audience:
    if content.paths and not content.always:
        raise InvalidParams("paths", "only a standing instruction has them; cite files as sources")
    if not content.by_agent:
        return content.audience or "team"
    if content.audience == "global" or (content.always and content.audience == "team"):
        noun = "an instruction" if content.always else "a record"
        raise Refused(f"only a person makes {noun} {content.audience}; keep it as a personal one")
    return content.audience or ("personal" if content.always else "team")


async def new_text(
    writer: RecordWriter, content: RecordContent, title: str, more: Mapping[str, Value]
) -> Callable[[str], bytes]:
    """Pins the sources. The result gives the file's content for an id."""
    source_ids: list[str] = []
    claims = content.claims or [NewClaim(text=title)]
    sources = await writer.with_anchors(
        partial(parts.source_entries, sources=content.sources or [_NO_SOURCE], taken=source_ids),
        said="\n".join(claim.text for claim in claims),
    )
    references = {str(source["id"]): str(source["reference"]) for source in sources}
    claims = await anyio.to_thread.run_sync(placed, writer.root, claims, references)
    lines = parts.claim_lines(claims, source_ids, (), content.confidence)
    is_abroad = content.audience == "global" and parts.cites_files(sources)
    optional: dict[str, Value | None] = {
        "always": content.always,
        "paths": content.paths and [*map(partial(_glob, writer.root), content.paths)],
        "branch": branch_of(writer.root) if content.kind == "handoff" else None,
        "project": in_main_worktree(writer.root) if is_abroad else None,
    }

    def text_with(record_id: str) -> bytes:
        relations = [parts.relation_entry(record_id, relation) for relation in content.relations]
        fields: dict[str, Value] = {
            "id": record_id,
            "kind": content.kind or ("decision" if content.always else "fact"),
            **{key: value for key, value in optional.items() if value},
            **more,
            "status": "active",
            "created": parts.today(),
            "updated": parts.today(),
            "confidence": content.confidence,
            "tags": list(dict.fromkeys(content.tags or ())),
            "relations": list({relation["id"]: relation for relation in relations}.values()),
            "sources": sources,
            "retrieval": list[str](),
        }
        notes = content.supersession_notes
        return record_text(fields, title, lines, content.scope, content.gaps, notes).encode()

    return text_with


def _glob(root: str, path: str) -> str:
    """An absolute path in the checkout stands for that file or folder alone."""
    if ".." in path.split("/"):
        raise InvalidParams("paths", f"{path[:200]!r} must be a glob inside the checkout")
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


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
