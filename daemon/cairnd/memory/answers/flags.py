"""Why not to rely on a record: its flags, and its conflicts with other records."""

from collections.abc import Sequence

from cairnd.memory.answers.models import Flag
from cairnd.memory.answers.view import View
from cairnd.memory.index.reads import Json, StoredRecord

_KINDS = {"contradicts": "contradiction", "supersedes": "supersession"}


def flags_of(
    record: StoredRecord, sources: Sequence[Json], successors: Sequence[str] | bool
) -> list[Flag]:
    """The one rule for what every front end warns of. The sources carry their checks."""
    status = record.summary["status"]
    applies: dict[Flag, bool] = {
        "stale": any(source["check"]["stale"] for source in sources),
        "superseded": status == "superseded" or bool(successors),
        "disputed": status == "disputed",
    }
    return [flag for flag in applies if applies[flag]]


async def look_up_flags(view: View, records: Sequence[StoredRecord]) -> dict[str, list[Flag]]:
    """By record id, for an answer that has not read the relations and the evidence anyway."""
    ids = {record.file_id: record.id for record in records}
    relations = await view.read(lambda index: index.relations(ids, most=-1, outgoing=False))
    successors = successors_by_id(relations)
    return {
        record.id: flags_of(record, sources, successors.get(record.id, ()))
        for record, sources in zip(records, await view.checked_sources(records), strict=True)
    }


def conflicts_among(records: Sequence[StoredRecord], relations: Sequence[Json]) -> list[Json]:
    conflicts = []
    for relation in relations:
        if kind := _KINDS.get(relation["predicate"]):
            reason = "{record_id} {predicate} {target}".format_map(relation)
            pair = [relation["record_id"], relation["target"]]
            conflicts.append(_conflict(kind, reason, pair, relation["id"]))
    for record in records:
        if (status := record.summary["status"]) == "disputed":
            sides = [c["record_ids"] for c in conflicts if c["kind"] == "contradiction"]
            others = [side for pair in sides if record.id in pair for side in pair]
            involved = list(dict.fromkeys([record.id, *others]))
            conflicts.append(_conflict("dispute", f"{record.id} is disputed", involved))
        elif status == "superseded" and record.id not in successors_by_id(relations):
            word = record.summary["stated_status"] or status
            reason = f"{record.id} is {word}, and no record names itself its successor"
            conflicts.append(_conflict("supersession", reason, [record.id]))
    return conflicts


def successors_by_id(relations: Sequence[Json]) -> dict[str, list[str]]:
    successors: dict[str, list[str]] = {}
    for relation in relations:
        if relation["predicate"] == "supersedes" and relation["target"] != relation["record_id"]:
            successors.setdefault(relation["target"], []).append(relation["record_id"])
    return successors


def _conflict(
    kind: str, reason: str, record_ids: list[str], relation_id: str | None = None
) -> Json:
    conflict = {"kind": kind, "relation_id": relation_id, "reason": reason}
    return conflict | {"record_ids": record_ids, "rivals": False}
