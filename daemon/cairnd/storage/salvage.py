"""Copies the readable rows of a damaged file into a new one, from which it learns the tables."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime

from cairnd.storage import search_indexes
from cairnd.storage.connection import DERIVED_PREFIX, quoted
from cairnd.storage.damaged_file import DamagedFile, RawRow, Value

_STAND_IN_TEXT = "(lost in salvage)"
_VIRTUAL_COLUMN = 2
_BAD_ROW_CODES = (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_ERROR)
_STORED_AS: dict[str, tuple[type, ...]] = {
    "INT": (int,),
    "INTEGER": (int,),
    "REAL": (int, float),
    "TEXT": (str,),
    "BLOB": (bytes,),
}


@dataclass
class TableOutcome:
    """What became of one table."""

    table: str
    rows: int = 0
    damaged: bool = False
    dropped: int = 0
    stand_ins: int = 0


def copy_rows(source: DamagedFile, db: sqlite3.Connection) -> list[TableOutcome]:
    """Copy into `db`, which is newly migrated to the source's schema version."""
    db.execute("PRAGMA foreign_keys = OFF")
    db.execute("BEGIN")
    # Triggers would count rows again, touch their times, and refuse the steps of a finished run.
    triggers = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:
        db.execute(f"DROP TRIGGER {quoted(name)}")
    tables = {name: _Table(db, name) for name in durable_tables(db) if name != "schema_version"}
    for table in tables.values():
        table.copy(source)
    _adopt_detached_pages(source, tables)
    # Dropping a row can orphan others, so go on until a whole pass finds nothing.
    while sum(table.mend_references(tables) for table in tables.values()):
        pass
    for name, table in tables.items():
        (table.outcome.rows,) = db.execute(f"SELECT count(*) FROM {quoted(name)}").fetchone()
    for index in search_indexes.declared_in(db):
        search_indexes.command(db, index, "rebuild")
    reserve_ids(db, source.highest_ids)
    for _, sql in triggers:
        db.execute(sql)
    db.execute("COMMIT")
    db.execute("PRAGMA foreign_keys = ON")
    return [table.outcome for table in tables.values()]


def durable_tables(db: sqlite3.Connection) -> list[str]:
    """The ordinary tables whose rows exist nowhere else."""
    rows = db.execute("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
    return sorted(name for (name,) in rows if not name.startswith(("sqlite_", DERIVED_PREFIX)))


def reserve_ids(db: sqlite3.Connection, highest: dict[str, int]) -> None:
    """Make each table's next id pass the highest one that an earlier file gave out."""
    for table in durable_tables(db):
        if table in highest:
            (own,) = db.execute(
                "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", [table]
            ).fetchone()
            db.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
            db.execute(
                "INSERT INTO sqlite_sequence VALUES (?, ?)", [table, max(own, highest[table])]
            )


@dataclass
class _Column:
    name: str
    type: str
    required: bool
    default: str | None
    key_position: int
    generated: int


class _Table:
    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db, self._name = db, quoted(name)
        self.outcome = TableOutcome(name)
        described = db.execute("SELECT * FROM pragma_table_xinfo(?)", [name])
        # In the order of a record's values, where a table without rowids puts its key first.
        self._columns = [_Column(*row[1:]) for row in described if row[-1] != _VIRTUAL_COLUMN]
        self._key = sorted(
            (column for column in self._columns if column.key_position),
            key=lambda column: column.key_position,
        )
        (keyed,) = db.execute("SELECT wr FROM pragma_table_list(?)", [name]).fetchone()
        self.has_rowids = not keyed
        if keyed:
            self._columns = self._key + [each for each in self._columns if not each.key_position]
        aliased = self.has_rowids and [column.type for column in self._key] == ["INTEGER"]
        self._rowid = self._key[0].name if aliased else "rowid"

    def copy(self, source: DamagedFile) -> None:
        tree = source.tree(self.outcome.table)
        names = [column.name for column in self._columns if not column.generated]
        seeded = self._db.execute(f"SELECT {_listed(names)} FROM {self._name}").fetchall()
        self._db.execute(f"DELETE FROM {self._name}")
        found = 0
        for record in source.pages.walk(tree):
            found += 1
            self.keep(record)
        self.outcome.damaged = not tree.whole
        if not tree.whole and not found:
            for row in seeded:
                self._insert(dict(zip(names, row, strict=True)))

    def keep(self, record: RawRow) -> None:
        self.outcome.dropped += not self._insert(self._row(record), "OR REPLACE")

    def fits(self, page: list[RawRow]) -> bool:
        """Could all these records be this table's, by their types and its constraints?"""
        for record in page:
            if len(record.values) != len(self._columns):
                return False
            for column, value in zip(self._columns, record.values, strict=True):
                allowed = () if column.name == self._rowid else _STORED_AS.get(column.type, object)
                if value is not None and not isinstance(value, allowed):
                    return False
        self._db.execute("SAVEPOINT trial")
        fitting = all(self._insert(self._row(record), "OR REPLACE") for record in page)
        self._db.execute("ROLLBACK TO trial")
        self._db.execute("RELEASE trial")
        return fitting

    def add_stand_in(self, key: dict[str, Value]) -> bool:
        """Make an empty row in place of a lost one, if the table's rules allow it."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        row: dict[str, Value] = {
            column.name: now if column.name.endswith("_at") else _STAND_IN_TEXT
            for column in self._columns
            if column.required and column.default is None and column.type == "TEXT"
        }
        added = self._insert(row | key)
        self.outcome.stand_ins += added
        return added

    def mend_references(self, tables: dict[str, "_Table"]) -> bool:
        """Settle each reference to a lost row. Return whether there was any."""
        references: dict[int, list[tuple[str, str, str | None, str]]] = {}
        for number, *reference in self._db.execute(
            'SELECT id, "table", "from", "to", on_delete FROM pragma_foreign_key_list(?)',
            [self.outcome.table],
        ):
            references.setdefault(number, []).append(tuple(reference))
        mended = False
        for parts in references.values():
            parent, on_delete = tables[parts[0][0]], parts[0][3]
            own = [part[1] for part in parts]
            theirs = [part[2] or parent._key[index].name for index, part in enumerate(parts)]
            known = " AND ".join(f"{quoted(name)} IS NOT NULL" for name in own)
            for key in self._db.execute(
                f"SELECT {_listed(own)} FROM {self._name} WHERE {known}"
                f" EXCEPT SELECT {_listed(theirs)} FROM {parent._name}"
            ).fetchall():
                mended = True
                if on_delete == "SET NULL" and self._clear(own, key):
                    continue
                if not parent.add_stand_in(dict(zip(theirs, key, strict=True))):
                    self.outcome.dropped += self._db.execute(
                        f"DELETE FROM {self._name} WHERE {_matching(own)}", key
                    ).rowcount
        return mended

    def _clear(self, names: list[str], key: tuple[Value, ...]) -> bool:
        cleared = ", ".join(f"{quoted(name)} = NULL" for name in names)
        try:
            self._db.execute(f"UPDATE {self._name} SET {cleared} WHERE {_matching(names)}", key)
        except sqlite3.IntegrityError:
            return False
        return True

    def _row(self, record: RawRow) -> dict[str, Value]:
        # A record is shorter than its table when it was written before a column was added.
        pairs = zip(self._columns, record.values, strict=False)
        row = {column.name: value for column, value in pairs if not column.generated}
        return row | {self._rowid: record.rowid} if self.has_rowids else row

    def _insert(self, row: dict[str, Value], on_conflict: str = "") -> bool:
        marks = ", ".join("?" * len(row))
        sql = f"INSERT {on_conflict} INTO {self._name} ({_listed(list(row))}) VALUES ({marks})"
        try:
            self._db.execute(sql, list(row.values()))
        except sqlite3.DatabaseError as error:
            # A check or a generated column can also fail outright on a garbled value.
            if error.sqlite_errorcode & 0xFF not in _BAD_ROW_CODES:
                raise
            return False
        return True


def _adopt_detached_pages(source: DamagedFile, tables: dict[str, _Table]) -> None:
    """A lost inner page cuts off all leaves below it. Place each that fits one table alone."""
    damaged = [table for table in tables.values() if table.outcome.damaged and table.has_rowids]
    if not damaged:
        return
    for name in source.tables:
        if name not in tables:
            for _ in source.pages.walk(source.tree(name)):  # so that its pages count as placed
                pass
    for page in source.pages.detached():
        owners = [table for table in damaged if table.fits(page)]
        if len(owners) == 1:
            for record in page:
                owners[0].keep(record)


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, names))


def _matching(names: list[str]) -> str:
    return " AND ".join(f"{quoted(name)} = ?" for name in names)
