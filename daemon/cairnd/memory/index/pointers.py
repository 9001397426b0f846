"""Reads what plain notes point to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cairnd.memory.index.reads import IN_FORCE, Index
from cairnd.memory.records.record import Role

MENTION_ROLES: tuple[Role, ...] = ("code", "link", "import")

_NOTES = f"""
    SELECT f.record_id, f.path FROM json_each(?) CROSS JOIN memory_files f ON f.id = value
    WHERE (f.kind = 'note' OR EXISTS (SELECT 1 FROM memory_pointers WHERE file_id = f.id))
        AND {IN_FORCE}
"""
_MENTIONS = f"""
    SELECT f.record_id, p.line, p.written, p.target
    FROM json_each(?) CROSS JOIN memory_pointers p ON p.file_id = value
    CROSS JOIN memory_files f ON f.id = p.file_id
    WHERE p.role IN {MENTION_ROLES} AND {IN_FORCE} ORDER BY f.path, p.ordinal
"""
_POINTERS = f"""
    SELECT f.id, f.path, p.target, p.line
    FROM json_each(?) CROSS JOIN memory_pointers p
        ON p.checkout_id = ? AND role = value AND target BETWEEN ? AND ?
    CROSS JOIN memory_files f ON f.id = p.file_id ORDER BY NOT {IN_FORCE}, f.path, p.ordinal
"""


class Note(NamedTuple):
    """A text whose mentions are to be checked."""

    record_id: str
    # Within the checkout, or else absolute.
    path: str
    # For one that is no file of the checkout: its text, and when it was saved, in Unix time.
    text: str | None = None
    written_at: float | None = None
    # By an instruction file, which makes it one too.
    is_imported: bool = False


def notes_among(file_ids: Sequence[int], index: Index) -> list[Note]:
    """The plain notes that are in force. The old names in a superseded one are history."""
    rows = index.db.execute(_NOTES, (json.dumps(file_ids),)) if file_ids else ()
    return [Note(*row) for row in rows]


def all_notes(index: Index) -> list[Note]:
    sql = "SELECT id FROM memory_files WHERE checkout_id = ? AND record_id IS NOT NULL"
    return notes_among(index.db.column(sql, (index.checkout_id,)), index)


def mentioned_paths(index: Index) -> list[tuple[str, list[str]]]:
    """Each with its note's id, as the paths that it may mean, the likeliest first."""
    readings = defaultdict(list)
    for row in index.db.execute(_MENTIONS, (json.dumps(pointing_notes(index)),)):
        readings[row[:-1]].append(row[-1])
    return [(key[0], paths) for key, paths in readings.items()]


def pointing_notes(index: Index) -> list[int]:
    sql = "SELECT DISTINCT file_id FROM memory_pointers WHERE checkout_id = ? ORDER BY 1"
    return index.db.column(sql, (index.checkout_id,))


def pointers_to(
    index: Index, target: str, *roles: Role, as_prefix: bool = False
) -> list[tuple[int, str, str, int]]:
    """Each one's file, the note's path, the target and the line. Notes in force come first."""
    last = f"{target}\U0010ffff" if as_prefix else target
    arguments = json.dumps(roles), index.checkout_id, target, last
    return index.db.execute(_POINTERS, arguments).fetchall()
