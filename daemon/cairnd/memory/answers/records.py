"""Records one at a time, and in pages."""

from functools import partial
from typing import Annotated

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Page, Paged
from cairnd.memory.answers import models
from cairnd.memory.answers.flags import conflicts_among, rivalries
from cairnd.memory.answers.models import (
    Claim,
    OneRecord,
    PrimarySource,
    Reading,
    RecordConflict,
    RecordProblem,
    RecordRetrieval,
    Relation,
)
from cairnd.memory.answers.packet import MOST_RELATIONS
from cairnd.memory.answers.survey import RECORDS_AT_ONCE
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import Citation, NotKnownYet, State
from cairnd.memory.evidence.differences import change_of
from cairnd.memory.evidence.impacts import Judged
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.files import read_file
from cairnd.memory.index.entries import MOST_BYTES
from cairnd.memory.index.pointers import notes_among
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.layout import checkout_path
from cairnd.memory.records.front_matter import read_front_matter
from cairnd.memory.records.parse import read_text, with_line_feeds
from cairnd.memory.records.record import Section, Unreadable
from cairnd.memory.records.sections import section_at
from cairnd.memory.search.browsing import page
from cairnd.memory.search.filters import RecordFilters
from cairnd.rpc.errors import Busy
from cairnd.text.secrets import mask

EVIDENCE_SECONDS = 10.0

methods = Methods()


class GetRecord(OneRecord, Reading):
    line: Annotated[
        int | None, Field(ge=1, description="Of a long note, only the section with this line.")
    ] = None


class ListRecords(Reading, RecordFilters, Paged):
    stale: bool = Field(default=False, description="Only stale records that are not superseded.")


# The name is public, in the client's types.
class RecordSummary(models.RecordSummary):
    evidence: State | None = Field(description="The worst of its sources; null without any.")


class MemoryRecord(models.RecordSummary):
    body: str = Field(description="The Markdown after the front matter, with secrets masked.")
    body_line: int = Field(description="The line of the file at which `body` begins.")
    sections: list[models.NoteSection] = Field(description="Of a long note.")
    dead_mentions: list[models.DeadMention]
    claims: list[Claim]
    sources: list[PrimarySource]
    retrievals: list[RecordRetrieval]
    relations: list[Relation] = Field(description="From this record and to it.")
    conflicts: list[RecordConflict]
    superseded_by: list[str]
    problems: list[RecordProblem]
    evidence: State | None
    redactions: int


@methods.action("memory.get", writes=False)
async def get(call: Call, params: GetRecord) -> MemoryRecord:
    """Read one record in full, with its evidence checked and a diff of what has changed."""
    view = await complete_view(call, params.root)
    record, fields = await view.read(partial(_from_index, params.id))
    verdicts = await view.checkout.evidence.judge(
        map(Citation.of, record.sources), EVIDENCE_SECONDS, thoroughly=True
    )
    judged = [(source, verdicts[Citation.of(source)]) for source in record.sources]
    fields |= view.fields_of(record, judged, await view.impacts([(record, judged)]))
    fields |= await anyio.to_thread.run_sync(_body_of, record, params.line)
    await anyio.to_thread.run_sync(_add_diffs, view, fields, judged)
    notes = await view.read(partial(notes_among, [record.file_id]))
    fields["dead_mentions"] = (await view.dead_mentions(notes, EVIDENCE_SECONDS)).found
    return MemoryRecord(**fields)


@methods.action("memory.list", writes=False)
async def list_records(call: Call, params: ListRecords) -> Page[RecordSummary]:
    """List records in the order of their paths. Their evidence is checked, for the flags."""

    def read_records(after: str, index: Index) -> list[StoredRecord]:
        return index.records(page(index, params, after, at_once))

    view = await complete_view(call, params.root)
    rows: list[RecordSummary] = []
    after, at_once = params.cursor or "", RECORDS_AT_ONCE if params.stale else params.limit + 1
    while len(rows) <= params.limit and (some := await view.read(partial(read_records, after))):
        after = some[-1].path
        cited = (Citation.of(source) for record in some for source in record.sources)
        verdicts = await view.checkout.evidence.judge(
            cited, EVIDENCE_SECONDS, thoroughly=params.stale
        )
        untold = [each.reason for each in verdicts.values() if isinstance(each, NotKnownYet)]
        if params.stale and untold:
            raise Busy(f"not every record was checked ({untold[0]}); try again, which goes on")
        judged = [(each, [(s, verdicts[Citation.of(s)]) for s in each.sources]) for each in some]
        impacts = await view.impacts(judged, EVIDENCE_SECONDS)
        for record, sources in judged:
            fields = view.fields_of(record, sources, impacts)
            if not params.stale or ("stale" in fields["flags"] and record.in_force):
                rows.append(RecordSummary(**fields))
    return params.page(rows, lambda row: checkout_path(row.path))


def _from_index(name: str, index: Index) -> tuple[StoredRecord, Json]:
    record = index.get(name)
    relations = index.relations([record.file_id], [record.id], MOST_RELATIONS)
    return record, {
        "retrievals": record.owned("retrievals"),
        "relations": relations,
        "conflicts": conflicts_among([record], relations) + rivalries(index, relations),
        "problems": index.problems_of([record.file_id]),
        "redactions": record.redactions,
        "sections": [section._asdict() for section in record.sections],
    }


def _body(text: str, section: Section | None) -> tuple[str, int]:
    if section:
        lines = text.split("\n")[section.line - 1 : section.last_line]
        return "\n".join(lines).rstrip("\n"), section.line
    body = text[read_front_matter(text).body_start :].lstrip("\n")
    return body.rstrip("\n"), text.count("\n", 0, len(text) - len(body)) + 1


def _body_of(record: StoredRecord, line: int | None) -> Json:
    try:
        data = read_file(record.summary["file"], MOST_BYTES)[0]
        text = with_line_feeds(mask(read_text(data)[0])[0])
        body, body_line = _body(text, section_at(record.sections, line) if line else None)
    except (OSError, Unreadable):
        raise Busy(f"{record.summary['file']} changed while it was read; try again") from None
    return {"body": body, "body_line": body_line}


def _add_diffs(view: View, fields: Json, judged: Judged) -> None:
    with Worktree(view.checkout.root, EVIDENCE_SECONDS) as tree:
        for source, (stored, verdict) in zip(fields["sources"], judged, strict=True):
            if source["check"]["stale"]:
                change = change_of(tree, Citation.of(stored), verdict)
                diff = change.diff_for(source["id"], fields["claims"])
                source["check"] = view.described(change.verdict) | {"diff": diff}
