"""A whole memory in one answer: every record in brief, its open conflicts, and what it cites."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated

import anyio.to_thread
from pydantic import Field

from cairn_common.wording import shortened
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.flags import conflicts_among, rivalries
from cairnd.memory.answers.models import Flag, ForOthers, RecordConflict, Relation
from cairnd.memory.answers.survey import RECORDS_AT_ONCE, Surveyed, survey
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import STALE, NotKnownYet, State
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import Git
from cairnd.memory.evidence.impacts import Impacts
from cairnd.memory.evidence.references import read_source
from cairnd.memory.impact.verdict import Impact
from cairnd.memory.index.links import Links
from cairnd.memory.index.pointers import mentioned_paths, pointing_notes
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.layout import MEMORY, with_folders

SECONDS = 900.0
OPENING_CHARS = 400
_TOP = "."

methods = Methods()


class OverviewQuery(ForOthers):
    seconds: Annotated[float, Field(gt=0, le=86400, description="For the evidence.")] = SECONDS
    opening_chars: Annotated[int, Field(ge=1, le=1_000_000)] = OPENING_CHARS
    uncounted: list[str] = Field(default=[], description="Files to leave out of the folders.")


class BriefSource(Result):
    type: str
    reference: str
    state: State
    reason: str | None
    now: str | None


class BriefRecord(Result):
    id: str
    location: str = Field(description="Its file, relative to the checkout.")
    title: str
    kind: str
    status: str
    stated_status: str | None
    adr: bool
    tags: list[str]
    confidence: int | None
    updated: str | None
    flags: list[Flag]
    impact: Impact | None
    evidence: State | None = Field(description="The worst of its sources; null without any.")
    claims: list[str]
    opening: str | None = Field(description="How its text begins, when it has no claims.")
    sources: list[BriefSource]


class FolderCitations(Result):
    path: str = Field(description="Relative to the checkout, which is the empty path.")
    files: int = Field(description="In it and below it, as all these counts are.")
    cited_files: int = Field(description="Cited by a record, or mentioned by a note.")
    records: int
    stale_records: int = Field(description="Those whose stale evidence is here.")


class MemoryOverview(Result):
    root: str
    records: list[BriefRecord] = Field(description="In the order of their paths.")
    relations: list[Relation] = Field(description="Links between notes too, as `links-to`.")
    conflicts: list[RecordConflict] = Field(description="Those that nobody has settled.")
    folders: list[FolderCitations] = Field(
        description="Parents first, and none below an uncited one. Superseded records do not count."
    )
    top_files: FolderCitations | None = Field(description="The files that are in no folder.")
    has_file_list: bool = Field(description="False without git: only cited files are counted.")
    unchecked: int = Field(description="Sources for which the time ran out.")


@methods.action("memory.overview", writes=False)
async def overview(call: Call, params: OverviewQuery) -> MemoryOverview:
    """List every record in brief, with all relations, open conflicts and the cited folders."""
    view = await complete_view(call, params.root)
    found = await survey(view, None, params.seconds)
    impacts = await view.impacts(found, params.seconds)
    relations: list[Json] = []
    openings: dict[int, str] = {}
    for start in range(0, len(found), RECORDS_AT_ONCE):
        some = found[start : start + RECORDS_AT_ONCE]
        file_ids = [each.record.file_id for each in some]
        relations += await view.read(partial(Index.relations, from_files=file_ids))
        openings |= await view.read(partial(_openings, some, params.opening_chars))
    rivals = await view.read(partial(rivalries, relations=relations))
    relations += await view.read(_links_between_notes)
    mentions = await view.read(mentioned_paths)

    def assemble() -> MemoryOverview:
        current = [each for each in found if each.record.in_force]
        root = view.checkout.root
        if files := _files(root, params.seconds):
            files -= {os.path.relpath(os.path.join(root, path), root) for path in params.uncounted}
        folders = _folders(root, files, current, mentions)
        return MemoryOverview.model_validate(
            {
                "root": root,
                "records": [_brief(view, each, impacts, openings) for each in found],
                "relations": relations,
                "conflicts": _contradictions(current, relations) + rivals,
                "folders": [each for each in folders if each["path"] != _TOP],
                "top_files": next((each for each in folders if each["path"] == _TOP), None),
                "has_file_list": files is not None,
                "unchecked": sum(isinstance(v, NotKnownYet) for e in current for _, v in e.sources),
            }
        )

    return await anyio.to_thread.run_sync(assemble)


def _links_between_notes(index: Index) -> list[Json]:
    links = Links(index.db, index.checkout_id)
    notes = pointing_notes(index)
    return [link for note in notes for link in links.of(note, outgoing=True, incoming=False)]


def _openings(some: Sequence[Surveyed], chars: int, index: Index) -> dict[int, str]:
    openings = {}
    for record in index.records([e.record.file_id for e in some if not e.record.owned("claims")]):
        passages = record.passages()[max(record.opening(), 1) : 1 + record.body_passages]
        text = " ".join(each.text for each in passages)
        openings[record.file_id] = shortened(text, chars + 1)
    return openings


def _brief(view: View, surveyed: Surveyed, impacts: Impacts, openings: Mapping[int, str]) -> Json:
    fields = view.fields_of(surveyed.record, surveyed.sources, impacts)
    return fields | {
        "location": surveyed.record.path,
        "claims": [claim["text"] for claim in fields["claims"]],
        "opening": openings.get(surveyed.record.file_id),
        "sources": [source | source["check"] for source in fields["sources"]],
    }


def _contradictions(current: Sequence[Surveyed], relations: Sequence[Json]) -> list[Json]:
    """Superseding either side settles one. Two records that contradict each other are one."""
    ids = {each.record.id for each in current}
    between = {
        frozenset((each["record_id"], each["target"])): each
        for each in reversed(relations)
        if each["predicate"] == "contradicts" and ids >= {each["record_id"], each["target"]}
    }
    return conflicts_among([each.record for each in current], [*reversed(between.values())])


def _files(root: str, seconds: float) -> set[str] | None:
    """All that git does not ignore."""
    with suppress(Unverifiable, NoAnswer):
        here = (name for name in Git(root, seconds).files() if os.path.lexists(f"{root}/{name}"))
        return {os.fsencode(name).decode(errors="replace").rstrip("/") for name in here}
    return None


def _folders(
    root: str,
    files: set[str] | None,
    current: Sequence[Surveyed],
    mentions: Sequence[tuple[str, list[str]]],
) -> list[Json]:
    citing: defaultdict[str, set[str]] = defaultdict(set)
    stale: defaultdict[str, set[str]] = defaultdict(set)
    for each in current:
        for source, verdict in each.sources:
            if place := verdict.now or read_source(root, source):
                citing[place.path].add(each.record.id)
                if verdict.state in STALE:
                    stale[place.path].add(each.record.id)
    if files is None:
        named = {*citing, *(path for _, readings in mentions for path in readings)}
        files = {path for path in named if os.path.isfile(f"{root}/{path}")}
    files = {path for path in files if not path.startswith(f"{MEMORY}/")}
    known = with_folders(files)
    for note, readings in mentions:
        if path := next((path for path in readings if path in known), None):
            citing[path].add(note)

    at_top = {path for path in files if "/" not in path}

    def above(path: str) -> set[str]:
        return {"", *with_folders([posixpath.dirname(path)]), *([_TOP] if path in at_top else [])}

    def by_folder(by_path: Mapping[str, set[str]]) -> defaultdict[str, set[str]]:
        ids: defaultdict[str, set[str]] = defaultdict(set)
        for path, record_ids in by_path.items():
            for folder in (path, *above(path)):
                ids[folder] |= record_ids
        return ids

    totals = Counter(folder for path in files for folder in above(path))
    cited = Counter(folder for path in files & citing.keys() for folder in above(path))
    records, stale_records = by_folder(citing), by_folder(stale)
    return [
        {"path": path, "files": totals[path], "cited_files": cited[path]}
        | {"records": len(records[path]), "stale_records": len(stale_records[path])}
        for path in sorted(totals, key=lambda path: path.split("/"))
        if "/" not in path or records[posixpath.dirname(path)]
    ]
