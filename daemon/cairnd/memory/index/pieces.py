"""The stretches of a record that get a vector each, and their rows.

A vector is kept by the hash of its text, so the same text in another file or checkout shares it.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.storage.connection import Snapshot, Transaction

PIECE_WORDS = 100
PIECE_CHARACTERS = 2000
TITLE_CHARACTERS = 200
# About 40,000 words. The rest of a longer file is found by words alone.
MOST_PIECES = 400
SLICE_FILES = 100
SLICE_TEXTS = 40
LOADED_AT_ONCE = 2000
# Text that left with a branch may come back with it.
UNUSED_KEPT_DAYS = 7

_WAITING = """
    FROM memory_files f WHERE checkout_id = ? AND declared_id IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM memory_pieces WHERE file_id = f.id)
"""
_UNUSED = "NOT EXISTS (SELECT 1 FROM memory_pieces WHERE hash = memory_vectors.hash)"


@dataclass
class Slice:
    checkout_id: int
    # How many files wait for their vectors, these included.
    waiting: int
    # By file id and content hash: each piece's first passage, and its text's hash.
    files: dict[tuple[int, str], list[tuple[int, bytes]]] = field(default_factory=dict)
    # The texts that have no vector yet, by hash.
    texts: dict[bytes, str] = field(default_factory=dict)


def next_slice(checkout_id: int, db: Snapshot) -> Slice:
    """The files that were saved last come first."""
    waiting = sorted(db.column(f"SELECT id {_WAITING}", (checkout_id,)), reverse=True)
    found, index = Slice(checkout_id, len(waiting)), Index(db, checkout_id, "")
    for file_id in waiting[:SLICE_FILES]:
        [record] = index.records([file_id])
        pieces = found.files[file_id, record.summary["content_hash"]] = []
        for passage, text in islice(_pieces(record), MOST_PIECES):
            digest = hashlib.sha256(text.encode()).digest()[:16]
            pieces.append((passage, digest))
            if not _has_vector(db, digest):
                found.texts[digest] = text
        if len(found.texts) >= SLICE_TEXTS:
            break
    return found


def _pieces(record: StoredRecord) -> Iterator[tuple[int, str]]:
    """Runs of passages, each led by the title. A record without a body is its title."""
    title, *body = (text for _, text in json.loads(record.passages_json))
    first, words = min(1, record.body_passages), list[str]()
    for number, text in enumerate(body[: record.body_passages], 1):
        if words and len(words) + len(text.split()) / 2 > PIECE_WORDS:
            yield first, _led_by(title, words)
            first, words = number, []
        words += text.split()
    yield first, _led_by(title, words)


def _led_by(title: str, words: list[str]) -> str:
    text = " ".join(words)[:PIECE_CHARACTERS]
    return text if text.startswith(title) else f"{title[:TITLE_CHARACTERS]}\n{text}"


def store(piece: Slice, vectors: dict[bytes, bytes], tx: Transaction) -> None:
    """A file that has changed since it was read is left out, with its vectors."""
    same = "SELECT 1 FROM memory_files WHERE id = ? AND content_hash = ? AND checkout_id = ?"
    for (file_id, content_hash), pieces in piece.files.items():
        is_whole = all(digest in vectors or _has_vector(tx, digest) for _, digest in pieces)
        if is_whole and tx.value(same, (file_id, content_hash, piece.checkout_id)):
            tx.executemany(
                "INSERT OR IGNORE INTO memory_vectors (hash, vector) VALUES (?, ?)",
                [(digest, vectors[digest]) for _, digest in pieces if digest in vectors],
            )
            tx.executemany(
                "INSERT INTO memory_pieces (checkout_id, file_id, passage, hash)"
                " VALUES (?, ?, ?, ?)",
                [(piece.checkout_id, file_id, *one) for one in pieces],
            )


def _has_vector(db: Snapshot, digest: bytes) -> bool:
    return bool(db.value("SELECT 1 FROM memory_vectors WHERE hash = ?", (digest,)))


def added_since(checkout_id: int, last_id: int, db: Snapshot) -> list[tuple[int, int, bytes]]:
    """Some of the newer pieces: each one's id, file and vector."""
    return db.execute(
        "SELECT id, file_id, vector FROM memory_pieces CROSS JOIN memory_vectors USING (hash)"
        " WHERE checkout_id = ? AND id > ? ORDER BY id LIMIT ?",
        (checkout_id, last_id, LOADED_AT_ONCE),
    ).fetchall()


def ids_of(checkout_id: int, db: Snapshot) -> str:
    sql = "SELECT group_concat(id) FROM memory_pieces WHERE checkout_id = ?"
    return db.value(sql, (checkout_id,)) or ""


def places_of(db: Snapshot, piece_ids: list[int]) -> list[tuple[int, int, int]]:
    """Of those that are still there: each one's id, file and first passage."""
    sql = (
        "SELECT p.id, file_id, passage FROM json_each(?) CROSS JOIN memory_pieces p ON p.id = value"
    )
    return db.execute(sql, (json.dumps(piece_ids),)).fetchall()


def has_any(db: Snapshot) -> bool:
    return bool(db.value("SELECT 1 FROM memory_vectors LIMIT 1"))


def drop_unused(tx: Transaction) -> None:
    tx.execute(f"DELETE FROM memory_vectors WHERE {_UNUSED}")


def drop_long_unused(tx: Transaction) -> None:
    tx.execute(
        f"UPDATE memory_vectors SET unused_since = iif({_UNUSED}, date(), NULL)"
        f" WHERE (unused_since IS NULL) = ({_UNUSED})"
    )
    tx.execute(
        "DELETE FROM memory_vectors WHERE unused_since <= date('now', ?)",
        (f"-{UNUSED_KEPT_DAYS} days",),
    )


def drop_all(tx: Transaction) -> None:
    tx.execute("DELETE FROM memory_pieces")
    tx.execute("DELETE FROM memory_vectors")
