"""Which records stand in place of a superseded one today."""

from collections.abc import Iterable

from cairnd.memory.index.reads import IN_FORCE, Index

_LATEST = f"""
    WITH RECURSIVE later (file_id, record_id) AS (
        SELECT NULL, ?2 UNION SELECT r.file_id, r.record_id FROM later
        CROSS JOIN memory_relations r
            ON r.checkout_id = ?1 AND target = later.record_id AND predicate = 'supersedes'
    )
    SELECT f.record_id FROM later CROSS JOIN memory_files f ON f.id = later.file_id
    WHERE f.record_id <> ?2 AND {IN_FORCE} ORDER BY 1
"""
_SUPERSEDES = "FROM memory_relations WHERE predicate = 'supersedes'"


def latest_successors(index: Index, record_id: str) -> list[str]:
    """The records in force at the ends of its chains of successors."""
    return index.db.column(_LATEST, (index.checkout_id, record_id))


def all_superseded(index: Index) -> list[str]:
    sql = f"SELECT DISTINCT target {_SUPERSEDES} AND checkout_id = ? ORDER BY target"
    return index.db.column(sql, (index.checkout_id,))


def superseding_line(index: Index, file_id: int) -> int | None:
    line: int | None = index.db.value(f"SELECT min(line) {_SUPERSEDES} AND file_id = ?", (file_id,))
    return line


def rival_successors(index: Index, superseded_ids: Iterable[str]) -> dict[str, list[str]]:
    """Those of these records and their predecessors that have several successors in force.

    That happens when two branches each supersede one record, and are then merged.
    """
    waiting = list(dict.fromkeys(superseded_ids))
    seen = set(waiting)
    rivals: dict[str, list[str]] = {}
    for record_id in waiting:
        latest = latest_successors(index, record_id)
        if len(latest) > 1 and latest not in rivals.values() and not _is_adr(index, record_id):
            rivals[record_id] = latest
        sql = f"SELECT target {_SUPERSEDES} AND file_id = ?"
        earlier = set(index.db.column(sql, (index.find(record_id),))) - seen
        seen |= earlier
        waiting += sorted(earlier)
    return rivals


def _is_adr(index: Index, record_id: str) -> bool:
    """Several ADRs often replace one, each in a part of it."""
    sql = "SELECT is_adr FROM memory_files WHERE id = ?"
    return bool(index.db.value(sql, (index.find(record_id),)))
