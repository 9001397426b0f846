"""Reads what plain notes point to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cairnd.memory.index.reads import IN_FORCE, Index
from cairnd.memory.records.record import Role

MENTION_ROLES: tuple[Role, ...] = ("code", "link", "import", "past")

# The old paths in a superseded note are history.
_MENTIONS = f"""
    SELECT f.record_id, f.path, f.is_adr, p.line, p.written, p.role, p.target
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


class Mention(NamedTuple):
    record_id: str
    note: str
    is_in_adr: bool
    line: int
    written: str
    role: str
    # The paths that it may mean, the likeliest first.
    readings: list[str]


def mentions_in(file_ids: Sequence[int], index: Index) -> list[Mention]:
    if not file_ids:
        return []
    readings = defaultdict(list)
    for row in index.db.execute(_MENTIONS, (json.dumps(file_ids),)):
        readings[row[:-1]].append(row[-1])
    return [Mention._make((*key, paths)) for key, paths in readings.items()]


def mentions_of_all(index: Index) -> list[Mention]:
    return mentions_in(pointing_notes(index), index)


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
