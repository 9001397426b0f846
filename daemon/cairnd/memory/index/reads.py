"""Reads records, relations and problems back from the index, in the shape that answers use."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic_core import from_json

from cairnd.memory.files import relative_inside
from cairnd.memory.layout import checkout_path, packet_path
from cairnd.memory.records.adr import where_it_decides
from cairnd.memory.records.record import Passage, Section, Source
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Snapshot

Json = dict[str, Any]
T = TypeVar("T")

MOST_NAMED = 8

# A test of `memory_files f`, as a range that can use the index. '0' is the character after '/'.
IS_OUTSIDE = "(f.path > '/' AND f.path < '0')"
# Nothing in a repository can put one of the user's own records out of force.
_SUCCESSORS = f"""
    SELECT DISTINCT s.record_id FROM memory_relations s WHERE s.checkout_id = f.checkout_id
    AND s.target = f.record_id AND s.predicate = 'supersedes' AND s.record_id <> f.record_id
    AND (NOT {IS_OUTSIDE} OR (SELECT path GLOB '/*' FROM memory_files WHERE id = s.file_id))
"""
# The one definition, as a test of `memory_files f`. The other records are history.
IN_FORCE = f"(f.status <> 'superseded' AND NOT EXISTS ({_SUCCESSORS}))"

_RELATION = (
    "predicate NOT IN ('contradicts', 'supersedes'), record_id, relation_id, predicate, target"
)
_RELATIONS = f"""
    SELECT {_RELATION} FROM json_each(?1) CROSS JOIN memory_relations ON file_id = value
    UNION SELECT {_RELATION} FROM json_each(?2) CROSS JOIN memory_relations
        ON checkout_id = ?3 AND target = value
    ORDER BY 1, 2, 3 LIMIT ?4
"""
_WITH_PREFIX = """
    SELECT min(id), declared_id FROM memory_files
    WHERE checkout_id = ?1 AND declared_id > ?2 AND declared_id < ?2 || char(0x10FFFF)
        AND record_id = declared_id
    GROUP BY declared_id ORDER BY declared_id LIMIT ?3
"""
_RECORDS = f"""
    SELECT f.id, f.record_id, f.path, f.indexed_at, f.content_hash, {IN_FORCE},
        (SELECT json_group_array(record_id) FROM ({_SUCCESSORS})),
        c.summary, c.detail, c.passages, c.claims, c.retrievals
    FROM json_each(?) CROSS JOIN memory_files f ON f.id = value
    CROSS JOIN memory_contents c ON c.file_id = f.id
"""
_AT_FILE = """
    SELECT c.id, c.root, f.id FROM checkouts c CROSS JOIN memory_files f
        ON f.checkout_id = c.id AND f.path IN (?1, substr(?1, length(c.root) + 2))
    WHERE ?1 IN (f.path, c.root || '/' || f.path) AND f.record_id IS NOT NULL
    ORDER BY iif(f.path = ?1, f.indexed_at, length(c.root)) DESC LIMIT 1
"""


class Corpus(NamedTuple):
    """How a checkout's index stands."""

    generation: int = 0
    complete: bool = False
    records: int = 0
    words: int = 0
    synced_at: str | None = None

    @classmethod
    def of(cls, db: Snapshot, checkout_id: int) -> "Corpus":
        sql = f"SELECT {', '.join(cls._fields)} FROM memory_checkouts WHERE checkout_id = ?"
        return cls(*db.execute(sql, (checkout_id,)).fetchone() or ())


@dataclass
class IndexCache:
    """What was worked out from one checkout's index.

    The readers' threads share it with no lock: a race between them only repeats some work.
    """

    # By kind of question: the generation that they hold for, and the answers.
    answers: dict[str, tuple[int, dict[str, Any]]] = field(default_factory=dict)
    # All terms as of that state, one on each line, which takes a tenth of the size of a set.
    vocabulary: tuple[Corpus, str] | None = None


@dataclass(slots=True)
class StoredRecord:
    file_id: int
    id: str
    # Relative to the checkout, or absolute for a file outside it.
    path: str
    in_force: bool
    # The fields of a RecordSummary, less those that depend on the evidence.
    summary: Json
    sources: list[Source]
    redactions: int
    body_passages: int
    sections: list[Section]
    # These are parsed on demand, because a survey holds thousands of records and needs few.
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

    def owned(self, key: Literal["claims", "retrievals"]) -> list[Json]:
        """Each with the record's id."""
        text = self.claims_json if key == "claims" else self.retrievals_json
        items: list[Json] = from_json(text, cache_strings="keys")
        for item in items:
            item["record_id"] = self.id
        return items


@dataclass(frozen=True)
class Index:
    """One checkout's index, in one snapshot."""

    db: Snapshot
    checkout_id: int
    root: str
    cache: IndexCache = field(default_factory=IndexCache)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.of(self.db, self.checkout_id)

    def remembered(self, kind: str, work_out: Callable[[], T], key: str = "", most: int = 1) -> T:
        """Works it out once for each generation. It keeps at most so many answers of this kind."""
        generation, known = self.cache.answers.get(kind, (None, {}))
        if generation != self.corpus.generation or (key not in known and len(known) >= most):
            known = {}
            self.cache.answers[kind] = self.corpus.generation, known
        if key not in known:
            known[key] = work_out()
        answer: T = known[key]
        return answer

    def file_of(self, record_id: str) -> int | None:
        """As `find`, but never by a path, which as a relation's target names no record."""
        sql = "SELECT id FROM memory_files WHERE id = ? AND record_id = ?"
        file_id: int | None = self.db.value(sql, (self.find(record_id), record_id))
        return file_id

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
            named = ", ".join(ids[:MOST_NAMED]) + (" and more" if len(ids) > MOST_NAMED else "")
            raise NotFound(f"several ids begin with {prefix[:200]!r}: {named}")
        return int(found[0][0])

    def records(self, file_ids: Sequence[int]) -> list[StoredRecord]:
        return [*map(self._record, self.db.execute(_RECORDS, (json.dumps(file_ids),)))]

    def _record(self, row: tuple[Any, ...]) -> StoredRecord:
        file_id, record_id, path, indexed_at, content_hash, in_force, successors = row[:7]
        summary, detail, passages, claims, retrievals = row[7:]
        detail = from_json(detail, cache_strings="keys")
        detail["sections"] = [*map(Section._make, detail["sections"])]
        summary = {
            "id": record_id,
            "path": packet_path(path),
            "file": os.path.join(self.root, path),
            **from_json(summary, cache_strings="keys"),
            "indexed_at": indexed_at,
            "content_hash": content_hash,
            "superseded_by": from_json(successors),
        }
        texts = {"passages_json": passages, "claims_json": claims, "retrievals_json": retrievals}
        return StoredRecord(file_id, record_id, path, bool(in_force), summary, **detail, **texts)

    def has_outside_files(self, beginning: str = "") -> bool:
        sql = f"SELECT 1 FROM memory_files f WHERE checkout_id = ? AND {IS_OUTSIDE}"
        return bool(self.db.value(f"{sql} AND instr(path, ?) = 1", (self.checkout_id, beginning)))

    def paths(self) -> dict[int, str]:
        """Of every record, by file and in order."""
        sql = "SELECT id, path FROM memory_files WHERE checkout_id = ? AND record_id NOT NULL"
        return dict(self.db.execute(f"{sql} ORDER BY path", (self.checkout_id,)))

    def in_force(self, file_ids: Iterable[int]) -> dict[int, str]:
        """The ids of those that are, by file."""
        sql = "SELECT f.id, f.record_id FROM json_each(?) CROSS JOIN memory_files f ON f.id = value"
        return dict(self.db.execute(f"{sql} WHERE {IN_FORCE}", (json.dumps([*file_ids]),)))

    def ids_among(self, words: Iterable[str]) -> list[str]:
        sql = (
            "SELECT DISTINCT declared_id FROM json_each(?) CROSS JOIN memory_files"
            " ON checkout_id = ? AND declared_id = value"
        )
        return self.db.column(sql, (json.dumps([*words]), self.checkout_id))

    def containing(self, text: str) -> list[int]:
        sql = (
            "SELECT f.id FROM memory_files f CROSS JOIN memory_contents c ON c.file_id = f.id"
            " WHERE checkout_id = ? AND instr(c.passages, ?)"
        )
        return self.db.column(sql, (self.checkout_id, text.encode()))

    def cited_paths(self) -> list[str]:
        sql = "SELECT DISTINCT cited_path FROM memory_citations WHERE checkout_id = ?"
        return self.db.column(sql, (self.checkout_id,))

    def citing(self, paths: Iterable[str], most: int = -1) -> list[int]:
        sql = (
            "SELECT DISTINCT file_id FROM json_each(?) CROSS JOIN memory_citations"
            " ON checkout_id = ? AND cited_path = value LIMIT ?"
        )
        return self.db.column(sql, (json.dumps([*paths]), self.checkout_id, most))

    def citing_hashes(self) -> dict[int, str]:
        """The content hash of each record that cites a file."""
        sql = (
            "SELECT id, content_hash FROM memory_files f WHERE checkout_id = ?"
            " AND EXISTS (SELECT 1 FROM memory_citations WHERE file_id = f.id)"
        )
        return dict(self.db.execute(sql, (self.checkout_id,)))

    def relations(
        self, from_files: Sequence[int] = (), to_ids: Sequence[str] = (), most: int = -1
    ) -> list[Json]:
        """A cut loses conflicts last."""
        arguments = json.dumps(from_files), json.dumps(to_ids), self.checkout_id, most
        keys = "record_id", "id", "predicate", "target"
        rows = self.db.execute(_RELATIONS, arguments)
        return [dict(zip(keys, row[1:], strict=True)) for row in rows]

    def problems_of(self, file_ids: Sequence[int]) -> list[Json]:
        where = "file_id IN (SELECT value FROM json_each(?))"
        return self._problems(where, json.dumps(file_ids))

    def problems(self, most: int = -1) -> list[Json]:
        """Every file's first problem comes before any file's second, so none hides another."""
        return self._problems(
            "checkout_id = ? ORDER BY ordinal, path LIMIT ?", self.checkout_id, most
        )

    def outside_problems(self) -> list[Json]:
        return self._problems("checkout_id = ? AND path GLOB '/*'", self.checkout_id)

    def count_problems(self) -> int:
        sql = "SELECT count(*) FROM memory_problems WHERE checkout_id = ?"
        return int(self.db.value(sql, (self.checkout_id,)))

    def _problems(self, where: str, *arguments: object) -> list[Json]:
        sql = f"SELECT path, line, reason, fix FROM memory_problems WHERE {where}"
        rows = sorted(
            self.db.execute(sql, arguments), key=lambda row: (row[0], row[1] or 0, row[2])
        )
        return [
            {"path": packet_path(path), "file": os.path.join(self.root, path)}
            | {"line": line, "reason": reason, "fix": fix}
            for path, line, reason, fix in rows
        ]


def record_at(db: Snapshot, file: str) -> StoredRecord | None:
    """By its absolute path, in whichever checkout has it."""
    for checkout_id, root, file_id in db.execute(_AT_FILE, (file,)).fetchall():
        return Index(db, checkout_id, root).records([file_id])[0]
    return None
