"""Which instructions stand in a checkout, in what order, and which of them fit in a brief."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from cairn_common.rendering import BYTES_PER_TOKEN
from cairnd.memory.index.pointers import pointers_to
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.instructions.alike import sameness
from cairnd.memory.notes.relevance import glob_matcher
from cairnd.memory.outside import AUDIENCES, Audience

TOKENS = 500
# A dash, a line's end, and room for the mark of one that an agent kept.
LINE_BYTES, MARK_BYTES = 3, 19


class Standing(NamedTuple):
    id: str
    content_hash: str
    audience: Audience
    text: str
    paths: list[str]
    kept_by: str | None

    def covers(self, path: str) -> bool:
        return any(glob_matcher(glob).match_file(path) for glob in self.paths)


def instructions(index: Index) -> list[StoredRecord]:
    """Those in force or waiting: the team's, the global and the personal ones, oldest first."""
    file_ids = [file_id for file_id, *_ in pointers_to(index, "", "instruction")]
    return sorted(
        (record for record in index.records(file_ids) if record.in_force),
        key=lambda record: (
            AUDIENCES.index(record.summary["audience"]),
            record.summary["created"] or "",
            record.path,
        ),
    )


def standing(index: Index) -> list[Standing]:
    """Those that agents are given."""
    return index.remembered("standing", partial(_standing, index))


def _standing(index: Index) -> list[Standing]:
    every = [
        Standing._make((record.summary | instruction)[name] for name in Standing._fields)
        for record in instructions(index)
        if not (instruction := record.summary["instruction"])["waiting"]
    ]
    # Of those that say the same, only the one that wins is given.
    last = {sameness(each.text, each.paths): each for each in every}
    return [each for each in every if last[sameness(each.text, each.paths)] is each]


def within_budget(some: Sequence[Standing]) -> tuple[list[Standing], list[Standing]]:
    """Those that fit whole, and the others. A repository's never crowd out the user's own."""
    room, unfit = TOKENS * BYTES_PER_TOKEN, set()
    for each in sorted(some, key=lambda each: (each.audience == "team", bool(each.kept_by))):
        size = len(each.text.encode()) + LINE_BYTES + (MARK_BYTES if each.kept_by else 0)
        if size <= room:
            room -= size
        else:
            unfit.add(each.id)
    return [e for e in some if e.id not in unfit], [e for e in some if e.id in unfit]


def for_brief(index: Index) -> tuple[list[Standing], list[Standing]]:
    return within_budget([each for each in standing(index) if not each.paths])
