"""Which records stand in place of a superseded one today."""

from collections.abc import Iterable, Sequence

from cairnd.memory.index.reads import Index, Json, StoredRecord

_SUCCESSORS = """
    SELECT DISTINCT r.record_id, f.status FROM memory_relations r
    CROSS JOIN memory_files f ON f.id = r.file_id
    WHERE r.checkout_id = ?1 AND target = ?2 AND predicate = 'supersedes' AND r.record_id != ?2
"""
_PREDECESSORS = "SELECT target FROM memory_relations WHERE file_id = ? AND predicate = 'supersedes'"


def is_superseded(index: Index, record: StoredRecord) -> bool:
    """By its own status, or because another record says so."""
    if record.summary["status"] == "superseded":
        return True
    return index.db.value(_SUCCESSORS, (index.checkout_id, record.id)) is not None


def latest_successors(index: Index, record_id: str) -> list[str]:
    """The ends of its chains of successors, without those that were retired."""
    statuses, latest = {record_id: "superseded"}, []
    waiting = [record_id]
    for each in waiting:
        successors = index.db.execute(_SUCCESSORS, (index.checkout_id, each)).fetchall()
        if not successors and statuses[each] != "superseded":
            latest.append(each)
        for successor, status in successors:
            if successor not in statuses:
                statuses[successor] = status
                waiting.append(successor)
    return sorted(latest)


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
        earlier = set(index.db.column(_PREDECESSORS, (index.find(record_id),))) - seen
        seen |= earlier
        waiting += sorted(earlier)
    return rivals


def _is_adr(index: Index, record_id: str) -> bool:
    """Several ADRs often replace one, each in a part of it."""
    sql = "SELECT is_adr FROM memory_files WHERE id = ?"
    return bool(index.db.value(sql, (index.find(record_id),)))


def rivalry_text(record_id: str, rivals: Sequence[str]) -> str:
    return f"{record_id} has {len(rivals)} active successors: {', '.join(rivals)}"


def rivalries(index: Index, relations: Sequence[Json]) -> list[Json]:
    """The conflicts between successors that these relations lead to."""
    targets = [each["target"] for each in relations if each["predicate"] == "supersedes"]
    return [
        {
            "kind": "supersession",
            "relation_id": None,
            "reason": rivalry_text(record_id, rivals),
            "record_ids": [record_id, *rivals],
            "rivals": True,
        }
        for record_id, rivals in (rival_successors(index, targets) if targets else {}).items()
    ]
