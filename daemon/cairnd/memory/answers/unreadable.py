"""The record files that could not be read whole, so that nobody can tell whether they are stale."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from cairnd.memory.files import read_file
from cairnd.memory.index.entries import MOST_BYTES
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.layout import checkout_path, is_in_records
from cairnd.memory.outside import is_outside
from cairnd.memory.records.front_matter import UNREADABLE, unreadable_part
from cairnd.memory.records.parse import read_text, with_line_feeds
from cairnd.memory.records.record import Problem, Unreadable


def unreadable_records(index: Index) -> list[Json]:
    """One RecordProblem for each. A lesser fault, such as a wrong date, hides nothing."""
    return index.remembered("unreadable", partial(_unreadable, index))


def _unreadable(index: Index) -> list[Json]:
    found = {each["path"]: each for each in with_markers(index, unreadable_part)}
    for problem in index.problems():
        if problem["reason"].startswith(UNREADABLE) or not index.find(problem["path"]):
            found.setdefault(problem["path"], problem)
    return [
        found[path]
        for path in sorted(found)
        if is_outside(path) or is_in_records(checkout_path(path))
    ]


def with_markers(index: Index, find: Callable[[str], Problem | None]) -> Iterator[Json]:
    """What `find` says of each record that may hold conflict markers, with the record's summary."""
    for record in index.records(index.containing("<<<<<<<")):
        with suppress(OSError, Unreadable):
            text = read_text(read_file(record.summary["file"], MOST_BYTES)[0])[0]
            if problem := find(with_line_feeds(text)):
                yield record.summary | problem._asdict()
