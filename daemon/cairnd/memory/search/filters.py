"""Narrowing by kind, status, tags and confidence."""

import json
from typing import Annotated, Any

from pydantic import Field

from cairnd.feature.models import Params
from cairnd.memory.records.record import KINDS, STATUSES
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot

OneOrMore = str | list[str] | None
_NAMES = ("kind", "status", "tags", "min_confidence")


class RecordFilters(Params):
    kind: Annotated[OneOrMore, Field(description=f"Any of {', '.join(KINDS)}, note.")] = None
    status: Annotated[OneOrMore, Field(description=f"Any of {', '.join(STATUSES)}.")] = None
    tags: Annotated[OneOrMore, Field(description="A record must have all of these.")] = None
    min_confidence: Annotated[int | None, Field(ge=0, le=100)] = None

    def conditions(self) -> dict[str, tuple[str, Any]]:
        """For each filter that is set: SQL on `memory_files f`, and its one argument."""
        if self.model_fields_set.isdisjoint(_NAMES):
            return {}
        among = "IN (SELECT value FROM json_each(?))"
        lacks_tag = "SELECT value FROM json_each(?) EXCEPT SELECT value FROM json_each(f.tag_keys)"
        # An ADR is a note, and a decision as well.
        is_kind = (
            "EXISTS (SELECT 1 FROM json_each(?)"
            " WHERE value = f.kind OR value = 'decision' AND f.is_adr)"
        )
        conditions = {
            "kind": (is_kind, _names("kind", self.kind, (*KINDS, "note"))),
            "status": (f"f.status {among}", _names("status", self.status, STATUSES)),
            "tags": (f"NOT EXISTS ({lacks_tag})", _names("tags", self.tags)),
            "min_confidence": ("f.confidence >= ?", self.min_confidence or None),
        }
        return {name: test for name, test in conditions.items() if test[1] is not None}

    def where(self) -> tuple[str, list[Any]]:
        tests = self.conditions().values()
        return " AND ".join(sql for sql, _ in tests) or "TRUE", [value for _, value in tests]

    def failed_by(self, db: Snapshot, file_id: int) -> list[str]:
        return [
            name
            for name, (test, argument) in self.conditions().items()
            if not db.value(f"SELECT {test} FROM memory_files f WHERE id = ?", (argument, file_id))
        ]


def _names(field: str, given: OneOrMore, known: tuple[str, ...] = ()) -> str | None:
    names = [
        name.strip().casefold() for name in ([given] if isinstance(given, str) else given or ())
    ]
    if known and (unknown := [name for name in names if name not in known]):
        raise InvalidParams(field, f"{unknown[0][:40]!r} is not one of {', '.join(known)}")
    return json.dumps(names) if names else None
