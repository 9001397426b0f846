"""Writes entries into the index. Each call leaves it whole."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cairnd.feature.models import timestamp
from cairnd.memory.index.entries import Entry
from cairnd.memory.index.links import Touched, check_links
from cairnd.memory.index.schema import terms_table
from cairnd.storage.connection import Transaction

PURGED_AT_ONCE = 500
MERGED_PAGES_AT_ONCE = 100

_DETAIL_TABLES = ("memory_contents", "memory_relations", "memory_citations", "memory_problems")
_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass
class Changes:
    """Paths, relative to the checkout."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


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
        lengths = [entry.content.word_count for entry in new if entry.content]
        old_lengths = [row["words"] for row in old if row["words"] is not None]
        tx.execute(
            "UPDATE memory_checkouts SET generation = random(), records = records + ?,"
            " words = words + ?, synced_at = ? WHERE checkout_id = ?",
            (
                len(lengths) - len(old_lengths),
                sum(lengths) - sum(old_lengths),
                timestamp(),
                checkout_id,
            ),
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
        f"SELECT file_id, words, parts FROM memory_contents WHERE file_id {_IN_LIST} ORDER BY 1",
        (file_ids,),
    )
    tx.executemany(
        f"INSERT INTO {table} ({table}, rowid, title, body, parts) VALUES ('delete', ?, ?, ?, ?)",
        [_term_columns(*row) for row in contents],
    )
    _delete_rows(tx, file_ids)


def _delete_rows(tx: Transaction, file_ids: str) -> None:
    for table in _DETAIL_TABLES:
        tx.execute(f"DELETE FROM {table} WHERE file_id {_IN_LIST}", (file_ids,))
    tx.execute(f"DELETE FROM memory_files WHERE id {_IN_LIST}", (file_ids,))


def _insert(tx: Transaction, checkout_id: int, entries: list[Entry], touched: Touched) -> None:
    rows: dict[str, list[tuple[Any, ...]]] = {
        name: [] for name in ("memory_files", *_DETAIL_TABLES)
    }
    terms, now = [], timestamp()
    first_id = tx.value("SELECT coalesce(max(id), 0) + 1 FROM memory_files")
    for file_id, entry in enumerate(entries, first_id):
        file = (file_id, checkout_id, entry.path, entry.signature, entry.content_hash, now)
        rows["memory_problems"] += (
            (file_id, ordinal, checkout_id, entry.path, False, *problem)
            for ordinal, problem in enumerate(entry.problems)
        )
        if (content := entry.content) is None:
            rows["memory_files"].append(file + (None,) * 8)
            continue
        rows["memory_files"].append(
            (
                *file,
                *(content.declared_id, content.declared_id, content.id_line),
                *(content.kind, content.status, content.confidence),
                *(content.tag_keys, content.word_count),
            )
        )
        rows["memory_contents"].append(
            (
                *(file_id, content.words, content.parts),
                *(content.passages, content.claims, content.retrievals, content.detail),
            )
        )
        rows["memory_relations"] += (
            (file_id, ordinal, checkout_id, content.declared_id, *relation)
            for ordinal, relation in enumerate(content.relations)
        )
        rows["memory_citations"] += ((file_id, path, checkout_id) for path in content.cited_paths)
        terms.append(_term_columns(file_id, content.words, content.parts))
        touched.file_ids.append(file_id)
        touched.owners ^= {(content.declared_id, entry.path)}
        touched.relation_ids.update(relation.id for relation in content.relations)
    for table, values in rows.items():
        if values:
            marks = ", ".join("?" * len(values[0]))
            tx.executemany(f"INSERT INTO {table} VALUES ({marks})", values)
    tx.executemany(
        f"INSERT INTO {terms_table(checkout_id)} (rowid, title, body, parts) VALUES (?, ?, ?, ?)",
        terms,
    )


def _term_columns(file_id: int, words: str, parts: str) -> tuple[int, str, str, str]:
    title, _, body = words.partition("\n")
    return file_id, title, body, parts
