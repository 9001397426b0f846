"""Database files that are made, read and damaged while no daemon has them open."""

import sqlite3
from contextlib import closing

from cairnd.storage.connection import open_writer
from cairnd.storage.migrations import migrate

PAGE = 4096


def create(path, up_to=None, **settings):
    with closing(open_writer(path)) as db:
        migrate(db, up_to)
        db.executemany("INSERT INTO app_settings VALUES (?, ?)", settings.items())
    return path


def query(path, sql, arguments=()):
    # Not `connect`, which CI makes defensive: tests damage what only SQLite may write.
    with closing(sqlite3.Connection(path, isolation_level=None)) as db:
        return db.execute(sql, arguments).fetchall()


def settings_in(path):
    return dict(query(path, "SELECT key, value FROM app_settings"))


def root_page(path, table):
    return query(path, "SELECT rootpage FROM sqlite_schema WHERE name = ?", [table])[0][0]


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def wreck_page(path, number):
    overwrite(path, (number - 1) * PAGE, b"\xa5" * PAGE)


def contents(home):
    """The database and its side files, byte for byte. The `-shm` is only a cache."""
    return {f.name: f.read_bytes() for f in home.glob("cairn.db*") if f.suffix != ".db-shm"}
