"""The user's personal and global records, which no repository holds, inside a backup.

They are rows of the table `sqlar`, SQLite's own archive format, so other tools can read them too.
"""

import logging
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cairnd.storage.errors import StorageError
from cairnd.storage.inspection import untouched

_TABLE = "sqlar (name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB)"

log = logging.getLogger(__name__)


class Lost(NamedTuple):
    """The records of a backup whose files are no longer there."""

    missing: dict[Path, bytes]
    # By its former file: the one that has the record now.
    elsewhere: dict[str, str]


def pack(folder: Path, draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as db, db:
        db.execute("DROP TABLE IF EXISTS sqlar")  # The database may be a backup, copied by hand.
        for file in records_in(folder):
            try:
                data, changed = file.read_bytes(), int(file.stat().st_mtime)
            except OSError as error:
                log.error("the backup lacks %s: %s", file, error.strerror)
                continue
            db.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
            name = os.fsencode(file.relative_to(folder))
            row = name, stat.S_IFREG | 0o600, changed, len(data), data
            db.execute("INSERT INTO sqlar VALUES (CAST(? AS TEXT), ?, ?, ?, ?)", row)


def records_in(folder: Path, seen: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Links are followed, as the index follows them."""
    if not os.path.isdir(folder) or (real := os.path.realpath(folder)) in seen:
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        log.error("the backup lacks %s: %s", folder, error.strerror)
        return
    for name in names:
        if name.lower().endswith((".md", ".markdown")) and os.path.isfile(folder / name):
            yield folder / name
        elif name != ".git":
            yield from records_in(folder / name, seen | {real})


def leave_out(draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("DROP TABLE IF EXISTS sqlar")


def packed_in(backup: Path) -> Iterator[tuple[Path, bytes]]:
    """Each with its path from the folder of the user's records."""
    with untouched(backup) as db:
        if db.value("SELECT count(*) FROM sqlite_schema WHERE name = 'sqlar'"):
            for name, data in db.execute("SELECT CAST(name AS BLOB), data FROM sqlar"):
                path = Path(os.fsdecode(name))
                if path.is_absolute() or ".." in path.parts:
                    raise StorageError(f"{backup} names a record outside its folder: {path}")
                yield path, data
