"""Makes the stored `word_parts` anew, in the background, after the rules for terms have changed.

A search works meanwhile: a row that has not had its turn is found by its own words and its old
parts. Each slice notes how far it got, so a restart goes on from there.
"""

from contextlib import closing, suppress
from functools import partial

from cairnd.feature.daemon import Daemon
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import StorageError
from cairnd.workbench.search.word_parts import VERSION, word_parts

SLICE_ROWS = 250
SLICE_CHARACTERS = 256 << 10

# Each table that has a `word_parts` column, and the text that it is made from.
TEXTS = {
    "conversations": "title",
    "prompts": "title || char(10) || content",
    "messages": "content",
    "activity": "content",
}


async def note_empty_tables(daemon: Daemon) -> None:
    """Before any client writes to them, or its rows would be renewed for nothing."""

    def note(tx: Transaction) -> None:
        for table in empty:
            _store(table, [], 0, tx)

    database = daemon.database
    if empty := await database.read(lambda db: [t for t in TEXTS if _last_id_left(t, db) == 0]):
        with suppress(StorageError):  # A full disk must not keep the daemon from starting.
            await database.write(note)


async def renew_terms(daemon: Daemon) -> None:
    database = daemon.database
    for table in TEXTS:
        left = await database.read(partial(_last_id_left, table))
        while left is not None:
            changes, left = await database.read(partial(_next_slice, table, left))
            await database.write(partial(_store, table, changes, left), "bulk")
            left = left or None


def _last_id_left(table: str, db: Snapshot) -> int | None:
    """None when every row follows today's rules."""
    sql = "SELECT last_id_left FROM term_renewals WHERE name = ? AND version = ?"
    if (left := db.value(sql, (table, VERSION))) is not None:
        return left or None
    return int(db.value(f"SELECT ifnull(max(id), 0) FROM {table}"))


def _next_slice(table: str, left: int, db: Snapshot) -> tuple[list[tuple[str, int, str]], int]:
    """The newest rows go first, as they are searched for most."""
    sql = f"SELECT id, {TEXTS[table]}, word_parts FROM {table} WHERE id <= ? ORDER BY id DESC"
    changes, characters = [], 0
    with closing(db.execute(sql, (left,))) as rows:
        for count, (row_id, text, old) in enumerate(rows, 1):
            if (new := word_parts(text)) != old:
                changes.append((new, row_id, text))
            characters += len(text)
            if count == SLICE_ROWS or characters >= SLICE_CHARACTERS:
                return changes, row_id - 1
    return changes, 0


def _store(table: str, changes: list[tuple[str, int, str]], left: int, tx: Transaction) -> None:
    # A row that was edited since it was read has the right parts already.
    tx.executemany(
        f"UPDATE {table} SET word_parts = ? WHERE id = ? AND {TEXTS[table]} = ?", changes
    )
    tx.execute("REPLACE INTO term_renewals VALUES (?, ?, ?)", (table, VERSION, left))
