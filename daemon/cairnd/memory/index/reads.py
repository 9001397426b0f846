"""Reads records, relations and problems back from the index, in the shape that answers use."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import from_json, to_json

from cairnd.memory.files import relative_inside
from cairnd.memory.layout import checkout_path, packet_path
from cairnd.memory.records.adr import where_it_decides
from cairnd.memory.records.record import Passage, Section, Source
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Snapshot

Json = dict[str, Any]

MOST_NAMED = 8

_RELATION = (
    "r.predicate NOT IN ('contradicts', 'supersedes'), record_id, relation_id, predicate, target"
)
_RELATIONS_OUT = f"""
    SELECT {_RELATION} FROM json_each(:files) CROSS JOIN memory_relations r ON file_id = value
"""
_RELATIONS_IN = f"""
    SELECT {_RELATION} FROM json_each(:ids) CROSS JOIN memory_relations r
        ON checkout_id = :checkout AND target = value
"""
_WITH_PREFIX = """
    SELECT min(id), declared_id FROM memory_files
    WHERE checkout_id = ?1 AND declared_id > ?2 AND declared_id < ?2 || char(0x10FFFF)
        AND record_id = declared_id
    GROUP BY declared_id ORDER BY declared_id LIMIT ?3
"""
_RECORDS = """
    SELECT f.id, f.record_id, f.path, f.kind, f.status, f.confidence, f.indexed_at, f.content_hash,
        f.is_adr, f.declared_id, c.passages, c.claims, c.retrievals, c.detail
    FROM json_each(?) CROSS JOIN memory_files f ON f.id = value
    CROSS JOIN memory_contents c ON c.file_id = f.id
"""


@dataclass(slots=True)
class StoredRecord:
    file_id: int
    id: str
    # The fields of a RecordSummary.
    summary: Json
    sources: list[Source]
    redactions: int
    body_passages: int
    sections: list[Section]
    has_pointers: bool
    # These stay JSON, because a packet takes them as they are, or needs one passage.
    passages_json: bytes
    claims_json: bytes
    retrievals_json: bytes

    def passages(self) -> list[Passage]:
        return [*map(Passage._make, from_json(self.passages_json, cache_strings=False))]

    def passage(self, number: int) -> Passage:
        """They are the title, the body's passages, the id, and then the front matter's prose."""
        return Passage(*from_json(self.passages_json, cache_strings=False)[number])

    def opening(self) -> int:
        """The number of the passage that speaks for it when none has matched."""
        if self.summary["adr"] and self.body_passages:
            return 1 + where_it_decides(self.passages()[1 : 1 + self.body_passages])
        return min(1, self.body_passages)

    def owned(self, key: Literal["claims", "sources", "retrievals"]) -> list[Json]:
        """Each with the record's id."""
        if key == "sources":
            return [{"record_id": self.id, **source} for source in self.sources]
        text = self.claims_json if key == "claims" else self.retrievals_json
        items: list[Json] = from_json(text, cache_strings="keys")
        return items


@dataclass(frozen=True)
class Index:
    db: Snapshot
    checkout_id: int
    root: str

    def find(self, name: str) -> int | None:
        """The file that owns this id, or else the one at this path."""
        file_id: int | None = self.db.value(
            "SELECT id FROM memory_files WHERE checkout_id = ? AND declared_id = ?"
            " ORDER BY path LIMIT 1",
            (self.checkout_id, name),
        )
        paths = [checkout_path(name), self.relative_path(name) or name]
        sql = (
            "SELECT id FROM memory_files WHERE checkout_id = ? AND path = ? AND record_id NOT NULL"
        )
        for path in paths:
            file_id = file_id or self.db.value(sql, (self.checkout_id, path))
        if file_id is None and "\0" not in name:  # It may be a link to a file that is indexed.
            real = relative_inside(self.root, os.path.realpath(os.path.join(self.root, name)))
            file_id = self.db.value(sql, (self.checkout_id, real))
        return file_id

    def relative_path(self, file: str) -> str | None:
        """For an absolute path in the checkout, however the folders above it are linked."""
        if not os.path.isabs(file) or "\0" in file:
            return None
        folder, name = os.path.split(file)
        return relative_inside(self.root, f"{os.path.realpath(folder)}/{name}")

    def get(self, name: str) -> StoredRecord:
        """As `find`, or else by a prefix that one id alone has."""
        return self.records([self.find(name) or self._find_by_prefix(name)])[0]

    def _find_by_prefix(self, prefix: str) -> int:
        found = self.db.execute(_WITH_PREFIX, (self.checkout_id, prefix, MOST_NAMED + 1)).fetchall()
        ids = [record_id for _, record_id in found]
        # `a-2` is the id of a second record with the title of `a`. Once `a` is deleted, a command
        # that is run again must not fall on the other.
        is_twin = len(ids) == 1 and re.fullmatch(r"-\d{1,3}", ids[0][len(prefix) :])
        if not prefix or not ids or is_twin:
            raise NotFound(f"there is no record {prefix[:200]!r} in {self.root}; search for its id")
        if len(ids) > 1:
            named = ", ".join(ids[:MOST_NAMED]) + " and more" * (len(ids) > MOST_NAMED)
            raise NotFound(f"several ids begin with {prefix[:200]!r}: {named}")
        return int(found[0][0])

    def records(self, file_ids: Sequence[int]) -> list[StoredRecord]:
        return [*map(self._record, self.db.execute(_RECORDS, (json.dumps(file_ids),)))]

    def _record(self, row: tuple[Any, ...]) -> StoredRecord:
        file_id, record_id, path, kind, status, confidence, indexed_at, content_hash = row[:8]
        is_adr, declared_id, passages, claims, retrievals, detail_json = row[8:]
        if record_id != declared_id:
            claims, retrievals = (_handed_to(record_id, items) for items in (claims, retrievals))
        detail = from_json(detail_json, cache_strings="keys")
        summary = {
            "id": record_id,
            "path": packet_path(path),
            "file": f"{self.root}/{path}",
            "title": detail["title"],
            "kind": kind,
            "status": status,
            "stated_status": detail["stated_status"],
            "adr": bool(is_adr),
            "confidence": confidence,
            "tags": detail["tags"],
            "created": detail["created"],
            "updated": detail["updated"],
            "indexed_at": indexed_at,
            "content_hash": content_hash,
        }
        return StoredRecord(
            file_id,
            record_id,
            summary,
            detail["sources"],
            detail["redactions"],
            detail["body_passages"],
            [*map(Section._make, detail["sections"])],
            detail["has_pointers"],
            passages,
            claims,
            retrievals,
        )

    def relations(
        self, ids: Mapping[int, str], most: int, *, outgoing: bool = True, incoming: bool = True
    ) -> list[Json]:
        """Of the records with these ids, by file. A cut loses conflicts last."""
        selects = [_RELATIONS_OUT] * outgoing + [_RELATIONS_IN] * incoming
        rows = self.db.execute(
            f"{' UNION '.join(selects)} ORDER BY 1, 2, 3 LIMIT :most",
            {
                "files": json.dumps([*ids]),
                "ids": json.dumps([*ids.values()]),
                "checkout": self.checkout_id,
                "most": most,
            },
        )
        return [
            {"id": relation_id, "record_id": record_id, "predicate": predicate, "target": target}
            for _, record_id, relation_id, predicate, target in rows.fetchall()
        ]

    def problems_of(self, file_ids: Sequence[int]) -> list[Json]:
        where = "file_id IN (SELECT value FROM json_each(?))"
        return self._problems(where, json.dumps(file_ids))

    def problems(self, most: int = -1) -> list[Json]:
        """Every file's first problem comes before any file's second, so none hides another."""
        return self._problems(
            "checkout_id = ? ORDER BY ordinal, path LIMIT ?", self.checkout_id, most
        )

    def count_problems(self) -> int:
        sql = "SELECT count(*) FROM memory_problems WHERE checkout_id = ?"
        return int(self.db.value(sql, (self.checkout_id,)))

    def _problems(self, where: str, *arguments: object) -> list[Json]:
        sql = f"SELECT path, line, reason, fix FROM memory_problems WHERE {where}"
        rows = sorted(
            self.db.execute(sql, arguments), key=lambda row: (row[0], row[1] or 0, row[2])
        )
        return [
            {"path": packet_path(path), "file": f"{self.root}/{path}"}
            | {"line": line, "reason": reason, "fix": fix}
            for path, line, reason, fix in rows
        ]


def _handed_to(record_id: str, items: bytes) -> bytes:
    """For a record that goes by its path, because an earlier file owns the id that it declares."""
    return to_json([item | {"record_id": record_id} for item in from_json(items)])
