"""Names the contradictions, supersessions and disputes around some records."""

from collections.abc import Sequence

from cairnd.memory.index.reads import Json, StoredRecord

_KINDS = {"contradicts": "contradiction", "supersedes": "supersession"}


def conflicts_among(records: Sequence[StoredRecord], relations: Sequence[Json]) -> list[Json]:
    conflicts = [
        _conflict(
            _KINDS[relation["predicate"]],
            "{record_id} {predicate} {target}".format_map(relation),
            [relation["record_id"], relation["target"]],
            relation["id"],
        )
        for relation in relations
        if relation["predicate"] in _KINDS
    ]
    for record in records:
        if (status := record.summary["status"]) == "disputed":
            sides = [c["record_ids"] for c in conflicts if c["kind"] == "contradiction"]
            others = [side for pair in sides if record.id in pair for side in pair]
            involved = list(dict.fromkeys([record.id, *others]))
            conflicts.append(_conflict("dispute", f"{record.id} is disputed", involved))
        elif status == "superseded" and record.id not in successors_by_id(relations):
            reason = f"{record.id} is superseded, and no record names itself its successor"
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
    return {"kind": kind, "relation_id": relation_id, "reason": reason, "record_ids": record_ids}
