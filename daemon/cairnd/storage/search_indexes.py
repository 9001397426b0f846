"""The FTS5 tables, durable and derived. Each can be made again from what it indexes."""

import re
import sqlite3

from cairnd.storage.connection import Snapshot
from cairnd.storage.errors import StorageError, is_damage, translated
from cairnd.storage.tables import DERIVED_PREFIX, quoted

_FTS5 = re.compile(r"\bUSING\s+fts5\s*\(", re.IGNORECASE)
_CONTENT_TABLE = re.compile(r"\bcontent\s*=\s*'(\w+)'")
_VARINT = re.compile(rb"[\x80-\xff]*[\0-\x7f]")
# Rows of an index's `_data` table, and the format that an empty one has.
_TOTALS_ROW, _STRUCTURE_ROW, _FORMAT = 1, 10, 4
# The structure row: a cookie, the count of levels, two more numbers, then each level.
_STRUCTURE = re.compile(rb"(.{4})(%b)((?:%b){2})(.*)" % ((_VARINT.pattern,) * 2), re.DOTALL)
_EMPTY_LEVEL = b"\0\0"
_MOST_LEVELS = 64


def declared_in(db: sqlite3.Connection) -> dict[str, str]:
    """Each index's name and declaration."""
    rows = db.execute("SELECT name, sql FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%'")
    return {name: sql for name, sql in rows if _FTS5.search(sql)}


def command(db: sqlite3.Connection, index: str, word: str) -> None:
    """Run one of FTS5's own commands, such as `rebuild`."""
    db.execute(f"INSERT INTO {quoted(index)} ({quoted(index)}) VALUES (?)", [word])


def merge_into_one(db: Snapshot, index: str) -> None:
    """Merge every segment, which drops the words of deleted rows.

    SQLite 3.40 puts the result on a new level each time, and takes 2,000 levels for damage. Newer
    ones stop at 64, so the same is done here: the surplus of empty levels is cut out.
    """
    command(db, index, "optimize")
    data = quoted(f"{index}_data")
    block = db.value(f"SELECT block FROM {data} WHERE id = ?", [_STRUCTURE_ROW])
    if structure := _STRUCTURE.fullmatch(block):
        cookie, count, numbers, levels = structure.groups()
        surplus = _EMPTY_LEVEL * (_varints(count)[0] - _MOST_LEVELS)
        if surplus and levels.startswith(surplus):
            block = cookie + bytes([_MOST_LEVELS]) + numbers + levels.removeprefix(surplus)
            db.execute(f"UPDATE {data} SET block = ? WHERE id = ?", [block, _STRUCTURE_ROW])


def drop_table(db: sqlite3.Connection, name: str) -> None:
    """Drop any table. FTS5 must open an index to drop it, so a damaged one is emptied first."""
    if name in declared_in(db):
        data, config = quoted(f"{name}_data"), quoted(f"{name}_config")
        db.execute(f"REPLACE INTO {data} VALUES (?, zeroblob(7))", [_STRUCTURE_ROW])
        db.execute(f"REPLACE INTO {config} VALUES ('version', ?)", [_FORMAT])
    db.execute(f"DROP TABLE IF EXISTS {quoted(name)}")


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
        if isinstance(translated(error), StorageError) and not is_damage(error):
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
