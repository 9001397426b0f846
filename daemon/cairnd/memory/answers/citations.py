"""From a piece of code to the records that cite it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated

import anyio.to_thread
from pydantic import Field

from cairnd.code.languages import family_of
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Unvalidated
from cairnd.memory.answers.models import Packet, Reading
from cairnd.memory.answers.packet import Choice, Draft
from cairnd.memory.answers.view import View, quick_view
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.matching import Cited
from cairnd.memory.evidence.references import Span, read_reference, read_source
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.files import relative_inside
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.layout import is_within
from cairnd.memory.notes.relevance import Relevance
from cairnd.memory.records.record import Source
from cairnd.rpc.errors import InvalidParams

MOST_DIRECT = 2000
MOST_ORPHANED = 300
# The records of other files that are checked for code that has moved here, and for how long.
MOST_NEIGHBOURS = 100
ARRIVAL_SECONDS = 1.0

methods = Methods()


class ForPath(Reading):
    path: str = Field(description="A file or a folder: absolute, or relative to the checkout.")
    line: Annotated[int | None, Field(ge=1, description="A line of the file as it is now.")] = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    notes: bool = Field(
        default=False,
        description="After the records that cite it, also give the notes that mention it, and"
        " then the rules whose globs cover it.",
    )


@methods.action("memory.for_path", writes=False)
async def for_path(call: Call, params: ForPath) -> Unvalidated[Packet]:
    """Find the records that cite this code, also where it has moved or been renamed since.

    The packet's mode is `direct`, and the narrowest citation comes first.
    """
    view = await quick_view(call, params.root)
    root = view.checkout.root
    path, spellings = _spellings(root, params.path)
    cited = await view.read(Index.cited_paths)
    gone = await anyio.to_thread.run_sync(_gone, root, cited, path)
    direct = [other for other in cited if is_within(other, spellings)]
    direct += view.checkout.evidence.verdicts.moved_into(lambda other: is_within(other, spellings))
    records = await view.read(partial(_citing, direct, MOST_DIRECT))
    # Code that a rename brought here is cited under a path that no longer exists.
    orphaned = await view.read(partial(_citing, gone, MOST_ORPHANED))
    relevant = {*direct, *gone}
    citing = [
        (record, source)
        for record in {record.id: record for record in records + orphaned}.values()
        for source in record.sources
        if (reference := read_source(root, source)) and reference.path in relevant
    ]
    verdicts = await view.checkout.evidence.judge(Citation.of(source) for _, source in citing)
    if os.path.isfile(os.path.join(root, path)):
        arrived = await _maybe_moved_into(view, path, [p for p in cited if p not in relevant])
        verdicts |= await view.checkout.evidence.judge(
            (Citation.of(s) for _, s in arrived), ARRIVAL_SECONDS
        )
        citing += arrived
    widths: dict[str, float] = {}
    for record, source in citing:
        width = _width(root, source, verdicts[Citation.of(source)], spellings, params.line)
        if width is not None:
            widths[record.id] = min(width, widths.get(record.id, width))
    ranked = sorted(widths, key=lambda record_id: (widths[record_id], record_id))

    def choices_in(index: Index) -> Iterator[Choice]:
        for file_id in filter(None, map(index.find, ranked[: params.limit + 1])):
            yield Choice(file_id, relevance="citation")
        if params.notes:
            relevance = Relevance(index, path, spellings)
            for file_id, (note, why, line) in relevance.notes.items():
                yield Choice(file_id, relevance=why, line=line, loaded_by=relevance.loaded_by(note))

    def draft_of(index: Index) -> tuple[Draft, int]:
        choices = [*islice(choices_in(index), params.limit + 1)]
        return Draft(index, choices[: params.limit]), len(choices)

    draft, found = await view.read(draft_of)
    if found > params.limit or len(records) == MOST_DIRECT:
        draft.omissions.append(
            f"More records cite it; they were cut at the limit of {params.limit}."
        )
    if len(orphaned) == MOST_ORPHANED:
        draft.omissions.append("Many records cite missing files, and not all were traced to here.")
    query = f"{path}:{params.line}" if params.line else path or "."
    return await draft.packet(view, "direct", query, params.limit)


async def _maybe_moved_into(
    view: View, path: str, others: list[str]
) -> list[tuple[StoredRecord, Source]]:
    """Sources that cite another file that is still there, whose code may be in this one now."""
    root = view.checkout.root
    text, nearest = await anyio.to_thread.run_sync(_saved_with, root, path, others)
    records = await view.read(partial(_citing, nearest, MOST_NEIGHBOURS)) if nearest else []
    found = []
    for record in records:
        for source in record.sources:
            if (cited := read_source(root, source)) and cited.path in nearest:
                name = Cited(cited, "", Citation.of(source).fingerprint).own_name
                if name.encode() in text if name else cited.span:
                    found.append((record, source))
    return found


def _saved_with(root: str, path: str, others: list[str]) -> tuple[bytes, list[str]]:
    """The file's text, and the files of its kind that were saved nearest in time to it."""

    def saved_at(name: str) -> float:
        with suppress(OSError):
            return os.stat(os.path.join(root, name)).st_mtime
        return 0

    moment, text = saved_at(path), None
    if alike := [other for other in others if family_of(other) == family_of(path)]:
        with suppress(Unverifiable):
            text = Worktree(root).read(path)[0]
    alike.sort(key=lambda other: abs(saved_at(other) - moment))
    return (text, alike[:MOST_NEIGHBOURS]) if text else (b"", [])


def _spellings(root: str, given: str) -> tuple[str, set[str]]:
    """The path within the checkout, and what a record may call it: a link has two names."""
    full = os.path.join(root, given)
    path = relative_inside(root, os.path.realpath(full))
    if path is None:
        raise InvalidParams("path", f"must be inside the checkout {root}")
    return path, {path, relative_inside(root, os.path.normpath(full)) or path}


def _gone(root: str, cited: list[str], path: str) -> list[str]:
    """The cited paths that no longer exist. Those with the file name of `path` come first."""
    gone = [other for other in cited if not os.path.lexists(os.path.join(root, other))]
    return sorted(gone, key=lambda other: os.path.basename(other) != os.path.basename(path))


def _citing(paths: list[str], most: int, index: Index) -> list[StoredRecord]:
    return index.records(index.citing(paths, most))


def _width(
    root: str, source: Source, verdict: CitationVerdict, places: set[str], line: int | None
) -> float | None:
    """How many lines the source covers, or None when it does not cover the place asked about."""
    cited = read_reference(root, source["reference"])
    assert cited
    now = verdict.now or cited
    if not is_within(now.path, places):
        # The code has moved away, but the question may be about the place where it was.
        now, verdict = cited, CitationVerdict(verdict.state)
        if not is_within(cited.path, places):
            return None
    span: Span | None = verdict.span or now.span
    if span is None:
        return float("inf")
    return span.last - span.first if line is None or span.first <= line <= span.last else None
