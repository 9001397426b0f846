"""Why not to rely on a record: its flags, and its conflicts with other records."""

from collections.abc import Sequence

from cairnd.memory.answers.models import Flag
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.index.succession import rival_successors

_KINDS = {"contradicts": "contradiction", "supersedes": "supersession"}


def flags_of(record: StoredRecord, is_stale: bool) -> list[Flag]:
    """The one rule for what every front end warns of."""
    applies: dict[Flag, bool] = {
        "stale": is_stale,
        "superseded": not record.in_force,
        "disputed": record.summary["status"] == "disputed",
    }
    return [flag for flag in applies if applies[flag]]


def conflicts_among(records: Sequence[StoredRecord], relations: Sequence[Json]) -> list[Json]:
    conflicts = []
    for relation in relations:
        if kind := _KINDS.get(relation["predicate"]):
            reason = "{record_id} {predicate} {target}".format_map(relation)
            pair = [relation["record_id"], relation["target"]]
            conflicts.append(_conflict(kind, reason, pair) | {"relation_id": relation["id"]})
    for record in records:
        if (status := record.summary["status"]) == "disputed":
            sides = [c["record_ids"] for c in conflicts if c["kind"] == "contradiction"]
            others = [side for pair in sides if record.id in pair for side in pair]
            involved = list(dict.fromkeys([record.id, *others]))
            conflicts.append(_conflict("dispute", f"{record.id} is disputed", involved))
        elif not (record.in_force or record.summary["superseded_by"]):
            word = record.summary["stated_status"] or status
            reason = f"{record.id} is {word}, and no record names itself its successor"
            conflicts.append(_conflict("supersession", reason, [record.id]))
    return conflicts


def rivalries(index: Index, relations: Sequence[Json]) -> list[Json]:
    """The conflicts between successors that these relations lead to."""
    targets = [each["target"] for each in relations if each["predicate"] == "supersedes"]
    return [rivalry(*each) for each in rival_successors(index, targets).items()]


def rivalry(record_id: str, rivals: Sequence[str]) -> Json:
    reason = f"{record_id} has {len(rivals)} active successors: {', '.join(rivals)}"
    return _conflict("supersession", reason, [record_id, *rivals]) | {"rivals": True}


def _conflict(kind: str, reason: str, ids: list[str]) -> Json:
    return {"kind": kind, "relation_id": None, "reason": reason, "record_ids": ids, "rivals": False}
