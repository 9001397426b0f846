"""Connections: what a read or a write is handed, and the thread that each one lives on."""

import json
import sqlite3
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import NoneType
from typing import Any, Generic, Self, TypeVar, cast

import aiosqlite
import anyio

BUSY_TIMEOUT_SECONDS = 5.0
WAL_KEPT_BYTES = 8 << 20
STEPS_BETWEEN_INTERRUPT_CHECKS = 50_000
# Tables whose names start so are made from the Markdown files, and can be made again.
DERIVED_PREFIX = "memory_"

T = TypeVar("T")
Arguments = Sequence[Any] | Mapping[str, Any]

# For a None, bytes or bool, sqlite3 searches slowly for an adapter unless one is registered.
for _unchanged in (NoneType, bytes, bool):
    sqlite3.register_adapter(_unchanged, lambda value: value)


class Snapshot(sqlite3.Connection):
    """A connection inside a transaction: every statement sees the same data."""

    def all(self, sql: str, arguments: Arguments = ()) -> list[dict[str, Any]]:
        return [*self.each(sql, arguments)]

    def each(self, sql: str, arguments: Arguments = ()) -> Generator[dict[str, Any], None, None]:
        """Reads no more rows than are taken. Close it before the transaction ends."""
        with closing(self.execute(sql, arguments)) as cursor:
            names = [column[0] for column in cursor.description]
            yield from (dict(zip(names, row, strict=True)) for row in cursor)

    def one(self, sql: str, arguments: Arguments = ()) -> dict[str, Any] | None:
        rows = self.all(sql, arguments)
        return rows[0] if rows else None

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, arguments).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, arguments: Arguments = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, arguments).fetchall()]

    @contextmanager
    def interrupted_when(self, must_end: Callable[[], bool]) -> Iterator[None]:
        self.set_progress_handler(must_end, STEPS_BETWEEN_INTERRUPT_CHECKS)
        try:
            yield
        finally:
            self.set_progress_handler(None, 0)


class Transaction(Snapshot):
    """The writer's connection. Side effects are registered here and happen after the commit."""

    effects: list[Callable[[], object]]
    announce: Callable[[str, object], None]

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Run `effect` on the event loop once this job is on disk; never if it fails."""
        self.effects.append(effect)

    def publish(self, topic: str, data: object = None) -> None:
        """Tell the subscribers of `topic` (`name` or `name:key`), after the commit."""
        self.after_commit(lambda: self.announce(topic, data))

    def insert(self, table: str, /, **values: Any) -> int:
        """Insert one row and return its id. Table and column names come from code, not users."""
        columns = ", ".join(f'"{name}"' for name in values)
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
        return self.execute(sql, tuple(values.values())).lastrowid or 0

    def insert_all(self, table: str, rows: Sequence[Mapping[str, Any]]) -> list[int]:
        """Insert rows that have the same columns, and return their ids, lowest first.

        It is one statement, because each journals its pages and makes FTS5 write a new segment.
        """
        if len(rows) <= 1:  # A lone row may be very long, and JSON would copy it many times.
            return [self.insert(table, **row) for row in rows]
        columns = ", ".join(f'"{name}"' for name in rows[0])
        values = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(len(rows[0])))
        sql = f"INSERT INTO {table} ({columns}) SELECT {values} FROM json_each(?) RETURNING id"
        listed = json.dumps([[*row.values()] for row in rows], ensure_ascii=False)
        return sorted(self.column(sql, (listed,)))

    def update(self, table: str, row_id: int, /, **values: Any) -> None:
        if values:
            columns = ", ".join(f'"{name}" = ?' for name in values)
            self.execute(f"UPDATE {table} SET {columns} WHERE id = ?", (*values.values(), row_id))

    def script(self, sql: str) -> None:
        """Run several statements inside the open transaction, which `executescript` would end."""
        statement = ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self.execute(statement)
                statement = ""
        if statement:
            self.execute(statement[:-1])


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def side_file(database: Path, suffix: str) -> Path:
    """SQLite keeps its `-wal` and `-shm` beside the real file, not beside a link to it."""
    return Path(f"{database.resolve()}{suffix}")


def open_writer(path: Path) -> Transaction:
    db = sqlite3.connect(
        path,
        timeout=BUSY_TIMEOUT_SECONDS,
        isolation_level=None,
        factory=Transaction,
        cached_statements=512,
    )
    try:
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "fullfsync = ON",
            "foreign_keys = ON",
            f"journal_size_limit = {WAL_KEPT_BYTES}",
        ):
            db.execute(f"PRAGMA {pragma}")
    except BaseException:
        db.close()
        raise
    return db


def open_reader(path: Path, *, immutable: bool = False) -> Snapshot:
    return sqlite3.connect(
        f"{path.as_uri()}?mode=ro&immutable={immutable:d}",
        timeout=BUSY_TIMEOUT_SECONDS,
        isolation_level=None,
        factory=Snapshot,
        cached_statements=256,
        uri=True,
    )


C = TypeVar("C", bound=Snapshot)


class ConnectionThread(aiosqlite.Connection, Generic[C]):
    """Runs a whole function per thread hop, where aiosqlite alone runs one statement."""

    def __init__(self, connect: Callable[[], C]) -> None:
        super().__init__(connect, iter_chunk_size=64)

    async def __aenter__(self) -> Self:
        with anyio.CancelScope(shield=True):
            await self
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):  # A thread that is left open hangs the exit.
            await self.close()

    async def run(self, work: Callable[[C], T]) -> T:
        # aiosqlite keeps its last job and result alive. Passing both in lists lets them be freed.
        jobs, results, db = [work], list[T](), cast(C, self._conn)
        await self._execute(lambda: results.append(jobs.pop()(db)))  # type: ignore[no-untyped-call]
        return results.pop()
