"""Writes entries into the index. Each call leaves it whole."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from cairnd.feature.models import timestamp
from cairnd.memory.index.entries import Entry
from cairnd.memory.index.links import relate_successors
from cairnd.memory.index.schema import terms_table
from cairnd.memory.layout import packet_path
from cairnd.memory.records.record import Problem, quoted
from cairnd.storage.connection import Transaction
from cairnd.text.terms import words_of

PURGED_AT_ONCE = 500
MERGED_PAGES_AT_ONCE = 100

_TERM_COLUMNS = "rowid, title, body, parts, tags"
_DETAIL_TABLES = (
    *("memory_contents", "memory_relations", "memory_pointers"),
    *("memory_citations", "memory_problems"),
)
_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass
class Changes:
    """Paths, relative to the checkout."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


@dataclass
class Touched:
    file_ids: list[int] = field(default_factory=list)
    # The (record id, path) pairs that came or went. One that did both changes nothing for others.
    owners: set[tuple[str, str]] = field(default_factory=set)
    relation_ids: set[str] = field(default_factory=set)


def store_entries(tx: Transaction, checkout_id: int, entries: Sequence[Entry]) -> Changes:
    tx.executemany(
        "UPDATE memory_files SET signature = ? WHERE checkout_id = ? AND path = ?",
        [(entry.signature, checkout_id, entry.path) for entry in entries if entry.is_unchanged],
    )
    entries = [entry for entry in entries if not entry.is_unchanged]
    old = tx.all(
        "SELECT id, path, declared_id, words FROM memory_files"
        f" WHERE checkout_id = ? AND path {_IN_LIST}",
        (checkout_id, json.dumps([entry.path for entry in entries])),
    )
    new = [entry for entry in entries if not entry.is_gone]
    if old or new:
        touched = Touched()
        _remove(tx, checkout_id, old, touched)
        _insert(tx, checkout_id, new, touched)
        check_links(tx, checkout_id, touched)
        relate_successors(tx, checkout_id)
        lengths = [entry.content.word_count for entry in new if entry.content]
        old_lengths = [row["words"] for row in old if row["words"] is not None]
        records, words = len(lengths) - len(old_lengths), sum(lengths) - sum(old_lengths)
        tx.execute(
            "UPDATE memory_checkouts SET generation = random(), records = records + ?,"
            " words = words + ?, synced_at = ? WHERE checkout_id = ?",
            (records, words, timestamp(), checkout_id),
        )
    before = {row["path"] for row in old if row["declared_id"] is not None}
    after = {entry.path for entry in new if entry.content}
    return Changes(sorted(after - before), sorted(after & before), sorted(before - after))


def purge_some(tx: Transaction, checkout_id: int) -> bool:
    """Delete a slice of a dropped checkout's rows. Returns whether there were any."""
    file_ids = tx.column(
        "SELECT id FROM memory_files WHERE checkout_id = ? LIMIT ?", (checkout_id, PURGED_AT_ONCE)
    )
    _delete_rows(tx, json.dumps(file_ids))
    return bool(file_ids)


def merge_some_terms(tx: Transaction, checkout_id: int) -> bool:
    """One step towards few FTS5 segments. Returns whether there was work.

    Never a negative count, which merges into one. After any write that starts again a level
    higher, and SQLite 3.40 calls an index of over 2,000 levels corrupt.
    """
    table, before = terms_table(checkout_id), tx.total_changes
    tx.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (MERGED_PAGES_AT_ONCE,))
    return tx.total_changes - before > 1


def _remove(tx: Transaction, checkout_id: int, old: list[dict[str, Any]], touched: Touched) -> None:
    if not old:
        return
    file_ids, table = json.dumps([row["id"] for row in old]), terms_table(checkout_id)
    touched.owners ^= {(row["declared_id"], row["path"]) for row in old if row["declared_id"]}
    touched.relation_ids.update(
        tx.column(f"SELECT relation_id FROM memory_relations WHERE file_id {_IN_LIST}", (file_ids,))
    )
    contents = tx.execute(
        "SELECT file_id, c.words, parts, tag_keys FROM memory_contents c"
        f" CROSS JOIN memory_files f ON f.id = file_id WHERE file_id {_IN_LIST} ORDER BY 1",
        (file_ids,),
    )
    tx.executemany(
        f"INSERT INTO {table} ({table}, {_TERM_COLUMNS}) VALUES ('delete', ?, ?, ?, ?, ?)",
        [_term_columns(*row) for row in contents],
    )
    _delete_rows(tx, file_ids)


def _delete_rows(tx: Transaction, file_ids: str) -> None:
    for table in (*_DETAIL_TABLES, "memory_pieces"):
        tx.execute(f"DELETE FROM {table} WHERE file_id {_IN_LIST}", (file_ids,))
    tx.execute(f"DELETE FROM memory_files WHERE id {_IN_LIST}", (file_ids,))


def _insert(tx: Transaction, checkout_id: int, entries: list[Entry], touched: Touched) -> None:
    rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    terms, now = [], timestamp()
    first_id = tx.value("SELECT coalesce(max(id), 0) + 1 FROM memory_files")
    for file_id, entry in enumerate(entries, first_id):
        file = (file_id, checkout_id, entry.path, entry.signature, entry.content_hash, now)
        rows["memory_problems"] += (
            (file_id, ordinal, checkout_id, entry.path, False, *problem)
            for ordinal, problem in enumerate(entry.problems)
        )
        if (content := entry.content) is None:
            rows["memory_files"].append(file + (None,) * 9)
            continue
        rows["memory_files"].append(
            (
                *file,
                *(content.declared_id, content.declared_id, content.id_line),
                *(content.kind, content.status, content.confidence),
                *(content.tag_keys, content.word_count, content.is_adr),
            )
        )
        as_json = content.passages, content.claims, content.retrievals, content.detail
        rows["memory_contents"].append(
            (file_id, content.words, content.parts, content.summary, *as_json)
        )
        rows["memory_relations"] += (
            (file_id, ordinal, checkout_id, content.declared_id, *relation)
            for ordinal, relation in enumerate(content.relations)
        )
        rows["memory_pointers"] += (
            (file_id, ordinal, checkout_id, *pointer)
            for ordinal, pointer in enumerate(content.pointers)
        )
        rows["memory_citations"] += ((file_id, path, checkout_id) for path in content.cited_paths)
        terms.append(_term_columns(file_id, content.words, content.parts, content.tag_keys))
        touched.file_ids.append(file_id)
        touched.owners ^= {(content.declared_id, entry.path)}
        touched.relation_ids.update(relation.id for relation in content.relations)
    for table, values in rows.items():
        if values:
            marks = ", ".join("?" * len(values[0]))
            tx.executemany(f"INSERT INTO {table} VALUES ({marks})", values)
    tx.executemany(
        f"INSERT INTO {terms_table(checkout_id)} ({_TERM_COLUMNS}) VALUES (?, ?, ?, ?, ?)",
        terms,
    )


def _term_columns(
    file_id: int, words: str, parts: str, tags: str
) -> tuple[int, str, str, str, str]:
    title, _, body = words.partition("\n")
    return file_id, title, body, parts, words_of(" ".join(from_json(tags)))


_AFFECTED = """
    SELECT value FROM json_each(:files)
    UNION SELECT f.id FROM json_each(:ids) CROSS JOIN memory_files f
        ON f.checkout_id = :checkout AND f.declared_id = value
    UNION SELECT file_id FROM json_each(:ids) CROSS JOIN memory_relations
        ON checkout_id = :checkout AND target = value
    UNION SELECT file_id FROM json_each(:relations) CROSS JOIN memory_relations
        ON checkout_id = :checkout AND relation_id = value
"""
_SHARED_IDS = """
    SELECT f.id, f.path, f.declared_id, f.record_id, f.id_line,
        (SELECT o.path FROM memory_files o INDEXED BY memory_files_by_id
         WHERE o.checkout_id = f.checkout_id AND o.declared_id = f.declared_id AND o.id <> f.id
         ORDER BY o.path LIMIT 1) AS other
    FROM json_each(?) CROSS JOIN memory_files f ON f.id = value
    WHERE other IS NOT NULL OR f.record_id <> f.declared_id
"""
_FAULTY_RELATIONS = """
    SELECT f.id, f.path, r.line, r.relation_id, r.target,
        NOT EXISTS (SELECT 1 FROM memory_files
                    WHERE checkout_id = r.checkout_id AND declared_id = r.target) AS dangles,
        EXISTS (SELECT 1 FROM memory_relations o INDEXED BY memory_relations_by_id
                WHERE o.checkout_id = r.checkout_id AND o.relation_id = r.relation_id
                AND o.file_id <> r.file_id AND o.ordinal >= 0) AS is_shared
    FROM json_each(?) CROSS JOIN memory_relations r ON r.file_id = value
    CROSS JOIN memory_files f ON f.id = r.file_id
    WHERE r.ordinal >= 0 AND (dangles OR is_shared)
"""
_ADD_PROBLEM = """
    INSERT INTO memory_problems VALUES (
        ?1, (SELECT coalesce(max(ordinal) + 1, 0) FROM memory_problems WHERE file_id = ?1),
        ?2, ?3, TRUE, ?4, ?5, ?6
    )
"""


def check_links(tx: Transaction, checkout_id: int, touched: Touched) -> None:
    arguments = {
        "checkout": checkout_id,
        "files": json.dumps(touched.file_ids),
        "ids": json.dumps(list({record_id for record_id, _ in touched.owners})),
        "relations": json.dumps(list(touched.relation_ids)),
    }
    affected = (json.dumps(tx.column(_AFFECTED, arguments)),)
    tx.execute(f"DELETE FROM memory_problems WHERE file_id {_IN_LIST} AND between_files", affected)
    found: list[tuple[int, str, Problem]] = []
    for file_id, path, declared_id, record_id, line, other in tx.execute(
        _SHARED_IDS, affected
    ).fetchall():
        is_owner = other is None or path < other
        if record_id != (proper_id := declared_id if is_owner else packet_path(path)):
            tx.update("memory_files", file_id, record_id=proper_id)
            sql = "UPDATE memory_relations SET record_id = ? WHERE file_id = ?"
            tx.execute(sql, (proper_id, file_id))
        if other is not None:
            verb = "also uses" if is_owner else "owns"
            reason = f"duplicate record id {quoted(declared_id)}: {packet_path(other)} {verb} it"
            found.append((file_id, path, Problem(line, reason, "give one of them another id")))
    for file_id, path, line, relation_id, target, dangles, is_shared in tx.execute(
        _FAULTY_RELATIONS, affected
    ):
        if is_shared:
            reason = f"duplicate relation id {quoted(relation_id)}: another record uses it too"
            found.append((file_id, path, Problem(line, reason, "give one of them another id")))
        if dangles:
            reason = f"a relation points to the missing record {quoted(target)}"
            found.append((file_id, path, Problem(line, reason, "fix `target`, or remove it")))
    tx.executemany(
        _ADD_PROBLEM, [(file_id, checkout_id, path, *problem) for file_id, path, problem in found]
    )
