"""Judges the evidence of many records at once, for `memory.check` and `memory.review`."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import Field

from cairnd.memory.answers.models import Reading
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.references import read_source
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.layout import checkout_path, is_in_records, is_within
from cairnd.memory.records.record import Source
from cairnd.rpc.errors import InvalidParams

RECORDS_AT_ONCE = 500


class Survey(Reading):
    paths: list[str] | None = Field(
        default=None,
        description="Only the records in these files or folders, and those that cite code there."
        " Absolute, or relative to `.agent-memory/` or to the checkout.",
    )
    seconds: Annotated[
        float | None, Field(gt=0, le=86400, description="How long the evidence may take.")
    ] = None


class Surveyed(NamedTuple):
    record: StoredRecord
    sources: list[tuple[Source, CitationVerdict]]

    def has(self, *states: str) -> bool:
        return any(verdict.state in states for _, verdict in self.sources)


async def survey(
    view: View,
    paths: list[str] | None,
    seconds: float,
    ids: list[str] | None = None,
    is_wanted: Callable[[Surveyed], bool] = lambda _: True,
) -> list[Surveyed]:
    """In the order of their paths. Of a record that only cites `paths`, only those sources."""
    deadline, root = time.monotonic() + seconds, view.checkout.root
    places = await view.read(partial(places_of, paths))
    file_ids = await view.read(partial(_candidates, places, ids))
    found = []
    for start in range(0, len(file_ids), RECORDS_AT_ONCE):
        records = await view.read(partial(_records, file_ids[start : start + RECORDS_AT_ONCE]))
        citations = [Citation.of(source) for record in records for source in record.sources]
        verdicts = await view.checkout.evidence.judge(
            citations, deadline - time.monotonic(), thoroughly=True
        )
        for record in records:
            sources = [(source, verdicts[Citation.of(source)]) for source in record.sources]
            if not is_within(record.path, places):
                sources = [
                    pair
                    for pair in sources
                    if any(is_within(path, places) for path in files_of(root, *pair))
                ]
                if not sources:
                    continue
            if is_wanted(surveyed := Surveyed(record, sources)):
                found.append(surveyed)
    return found


def files_of(root: str, source: Source, verdict: CitationVerdict) -> set[str]:
    """The file that a source cites, and the one that its code is in now."""
    return {place.path for place in (read_source(root, source), verdict.now) if place}


def places_of(paths: list[str] | None, index: Index) -> set[str]:
    """Relative to the checkout, which is the empty path."""
    if paths is None:
        return {""}
    places = set()
    for path in paths:
        if os.path.isabs(path):
            inside = path if index.has_outside_files(path) else index.relative_path(path)
        elif os.path.lexists(f"{index.root}/{checkout_path(path)}") or path.startswith("../"):
            inside = checkout_path(path)
        else:
            inside = os.path.normpath(path)
        if inside is None:
            raise InvalidParams("paths", f"{path[:200]} is not inside the checkout {index.root}")
        places.add("" if inside == "." else inside.rstrip("/"))
    return places


def _candidates(places: set[str], ids: list[str] | None, index: Index) -> list[int]:
    paths = index.paths()
    if ids is not None:
        named = {index.get(name).file_id for name in ids}
        paths = {file_id: path for file_id, path in paths.items() if file_id in named}
    # Any record's code may have moved to a place that is asked about, unless that holds records.
    if all(is_in_records(f"{place}/") for place in places):
        return [file_id for file_id, path in paths.items() if is_within(path, places)]
    return [*paths]


def _records(file_ids: Sequence[int], index: Index) -> list[StoredRecord]:
    """Without their passages, since a survey holds every record at once."""
    return [replace(record, passages_json=b"") for record in index.records(file_ids)]
