"""The FTS5 tables, durable and derived. Each can be made again from what it indexes."""

import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cairnd import limits
from cairnd.storage.connection import DERIVED_PREFIX, Snapshot, quoted
from cairnd.storage.errors import IndexDamaged, is_damage, translated

_FTS5 = re.compile(r"\bUSING\s+fts5\s*\(", re.IGNORECASE)
_CONTENT_TABLE = re.compile(r"\bcontent\s*=\s*'(\w+)'")
_CONTENTLESS = re.compile(r"\bcontent\s*=\s*''")
_VARINT = re.compile(rb"[\x80-\xff]*[\0-\x7f]")
# Two fixed rows of an index's `_data` table, and the format version of an empty index.
_TOTALS_ROW, _STRUCTURE_ROW, _FORMAT = 1, 10, 4


def declared_in(db: sqlite3.Connection) -> dict[str, str]:
    """Each index's name and declaration."""
    rows = db.execute("SELECT name, sql FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%'")
    return {name: sql for name, sql in rows if _FTS5.search(sql)}


def command(db: sqlite3.Connection, index: str, word: str) -> None:
    """Run one of FTS5's own commands, such as `rebuild`."""
    db.execute(f"INSERT INTO {quoted(index)} ({quoted(index)}) VALUES (?)", [word])


def merge_into_one(db: Snapshot, index: str) -> None:
    """Merge every segment, which drops the words of deleted rows. Call it inside a transaction.

    In SQLite 3.40 each `optimize` adds levels to the index, and 2,000 levels count as damage.
    Only emptying the index takes them away, so one that has grown many is filled anew.
    """
    command(db, index, "optimize")
    size = f"SELECT length(block) FROM {quoted(f'{index}_data')} WHERE id = {_STRUCTURE_ROW}"
    if db.value(size) > limits.FTS_STRUCTURE_BYTES:
        if _CONTENTLESS.search(declared_in(db)[index]):
            _refill_from_own_words(db, index)
        else:
            command(db, index, "rebuild")
        command(db, index, "optimize")


def _refill_from_own_words(db: Snapshot, index: str) -> None:
    """`rebuild` for an index that keeps no text. Its tokenizer must leave its own words alone."""
    name, columns = quoted(index), db.column("SELECT name FROM pragma_table_info(?)", [index])
    db.execute(f"CREATE VIRTUAL TABLE temp.indexed_words USING fts5vocab(main, {name}, instance)")
    db.execute("CREATE TEMP TABLE kept_words AS SELECT * FROM indexed_words")
    db.execute("CREATE INDEX temp.kept_words_in_order ON kept_words (doc, col, offset)")
    db.execute(f"CREATE TEMP TABLE kept_rows AS SELECT id FROM {quoted(f'{index}_docsize')}")
    command(db, index, "delete-all")
    words = "SELECT term FROM kept_words WHERE doc = id AND col = ? ORDER BY offset"
    texts = ", ".join([f"(SELECT group_concat(term, ' ') FROM ({words}))"] * len(columns))
    names = ", ".join(map(quoted, columns))
    db.execute(f"INSERT INTO {name} (rowid, {names}) SELECT id, {texts} FROM kept_rows", columns)
    for table in ("indexed_words", "kept_words", "kept_rows"):
        db.execute(f"DROP TABLE temp.{table}")


def drop_table(db: sqlite3.Connection, name: str) -> None:
    """Drop any table, even an index that is too damaged to open, which `DROP` must do first."""
    drop = f"DROP TABLE IF EXISTS {quoted(name)}"
    try:
        db.execute(drop)
    except sqlite3.Error as error:
        if not isinstance(translated(error), IndexDamaged):
            raise
        _make_empty(db, name)
        db.execute(drop)


def _make_empty(db: sqlite3.Connection, index: str) -> None:
    data, config = quoted(f"{index}_data"), quoted(f"{index}_config")
    try:
        with _undefended(db):
            db.execute(f"REPLACE INTO {data} VALUES (?, zeroblob(7))", [_STRUCTURE_ROW])
            db.execute(f"REPLACE INTO {config} VALUES ('version', ?)", [_FORMAT])
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        raise IndexDamaged(
            f"this SQLite will not drop the damaged search index {index};"
            " `cairn db salvage` mends it with no loss"
        ) from None


@contextmanager
def _undefended(db: sqlite3.Connection) -> Iterator[None]:
    """Apple's SQLite refuses writes to an index's own tables. Python 3.11 cannot lift that."""
    if sys.version_info >= (3, 12):
        was_defensive = db.getconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE)
        db.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, False)
        try:
            yield
        finally:
            db.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, was_defensive)
    else:
        yield


def problems_in(db: Snapshot) -> list[str]:
    """FTS5's own check is a write, which would stall every other. This one only reads."""
    found = []
    db.execute("BEGIN")
    try:
        for index, declaration in declared_in(db).items():
            if not _is_sound(db, index, declaration):
                mend = (
                    "`cairn sync --rebuild` in its checkout"
                    if index.startswith(DERIVED_PREFIX)
                    else "`cairn db salvage`"
                )
                found.append(f"the search index {index} is damaged; {mend} mends it with no loss")
    finally:
        db.rollback()
    return found


def _is_sound(db: Snapshot, index: str, declaration: str) -> bool:
    """Do its entries decode, add up to its own totals, and cover exactly its table's rows?"""
    terms, sizes = quoted(f"{index}_vocabulary"), quoted(f"{index}_docsize")
    try:
        db.execute(f"CREATE VIRTUAL TABLE temp.{terms} USING fts5vocab(main, {quoted(index)}, row)")
        words = db.value(f"SELECT coalesce(sum(cnt), 0) FROM temp.{terms}")
        block = db.value(f"SELECT block FROM {quoted(f'{index}_data')} WHERE id = ?", [_TOTALS_ROW])
        rows, *words_by_column = _varints(block) or [0]
        counts = {rows, db.value(f"SELECT count(*) FROM {sizes}")}
        if content := _CONTENT_TABLE.search(declaration):
            indexed = f"SELECT count(*) FROM {content[1]} WHERE rowid IN (SELECT id FROM {sizes})"
            counts |= {db.value(indexed), db.value(f"SELECT count(*) FROM {content[1]}")}
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return False
    return len(counts) == 1 and words == sum(words_by_column)


def _varints(block: object) -> list[int]:
    numbers = []
    for digits in _VARINT.findall(block if isinstance(block, bytes) else b""):
        number = 0
        for digit in digits:
            number = number << 7 | digit & 0x7F
        numbers.append(number)
    return numbers
