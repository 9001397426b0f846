"""Creates the index's tables, and drops them when another version of Cairn made them."""

import hashlib
import re
from importlib.resources import files

from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.search_indexes import drop_table
from cairnd.text.terms import RULES_VERSION

# Raise it whenever the same file would now give other rows.
INDEX_VERSION = 8
# A checkout's twin, which indexes only the team's files, has its id plus this.
TWIN_IDS = 1 << 40
# Twice the default: a first index then copies its terms fewer times.
MERGED_SEGMENTS = 8
# Half the default. FTS5 merges a fixed number of pages at once, while clients' writes wait.
TERM_PAGE_BYTES = 2000

_SCHEMA = files("cairn_sql").joinpath("memory_index.sql").read_text("utf-8")
_VERSION = f"{INDEX_VERSION}, {RULES_VERSION}, {hashlib.sha256(_SCHEMA.encode()).hexdigest()[:12]}"


def terms_table(checkout_id: int) -> str:
    return f"memory_terms_{checkout_id:d}"


def prepare_index(tx: Transaction) -> None:
    # In name order, which puts an FTS5 table before the shadow tables that go with it.
    tables = tx.column(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'memory_*' ORDER BY name"
    )
    needed = re.findall(r"CREATE TABLE (\w+)", _SCHEMA)
    if set(needed) <= set(tables) and tx.value("SELECT * FROM memory_version") == _VERSION:
        checkouts = tx.column("SELECT checkout_id FROM memory_checkouts")
        if all(terms_table(checkout_id) in tables for checkout_id in checkouts):
            return
    for table in tables:
        drop_table(tx, table)
    tx.script(_SCHEMA)
    tx.insert("memory_version", version=_VERSION)


def add_checkout(tx: Transaction, checkout_id: int) -> None:
    tx.execute("INSERT OR IGNORE INTO memory_checkouts (checkout_id) VALUES (?)", (checkout_id,))
    table = terms_table(checkout_id)
    # The terms arrive analysed, so the tokenizer only has to split at spaces.
    tx.execute(
        f"CREATE VIRTUAL TABLE IF NOT EXISTS {table}"
        " USING fts5(title, body, parts, tags, content='', tokenize=\"ascii tokenchars '+#'\")"
    )
    options = {"automerge": MERGED_SEGMENTS, "usermerge": 2, "pgsz": TERM_PAGE_BYTES}
    tx.executemany(f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)", options.items())


def drop_checkout(tx: Transaction, checkout_id: int) -> None:
    """Its rows in the shared tables go afterwards, in slices."""
    drop_table(tx, terms_table(checkout_id))
    tx.execute("DELETE FROM memory_checkouts WHERE checkout_id = ?", (checkout_id,))


def has_checkout(db: Snapshot, checkout_id: int) -> bool:
    return bool(db.value("SELECT 1 FROM memory_checkouts WHERE checkout_id = ?", (checkout_id,)))


def mark_complete(tx: Transaction, checkout_id: int) -> None:
    tx.execute("UPDATE memory_checkouts SET complete = TRUE WHERE checkout_id = ?", (checkout_id,))


def orphans(db: Snapshot) -> list[int]:
    """The checkouts that are forgotten, but still have rows."""
    return db.column(
        "SELECT checkout_id FROM memory_checkouts UNION SELECT checkout_id FROM memory_files"
        f" EXCEPT SELECT id FROM checkouts EXCEPT SELECT id + {TWIN_IDS} FROM checkouts"
    )
