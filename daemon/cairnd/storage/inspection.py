"""Judges a database file without changing it."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cairnd.storage.connection import Snapshot, open_reader, quoted, side_file
from cairnd.storage.errors import DatabaseRefused, IndexDamaged, is_damage, translated
from cairnd.storage.migrations import stored_version

PROBLEMS_SHOWN = 20
SMALLEST_PAGE = 512

_STORED_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
# From 3.44 SQLite also reports on search indexes, whose damage is no reason to refuse a file.
_NOT_FILE_DAMAGE = re.compile(r"^ok$|^\*\*\*|^fts5: |inverted index for FTS5")


@contextmanager
def untouched(path: Path) -> Iterator[Snapshot]:
    """Read a file that nobody writes. An ordinary reader would leave `-wal` and `-shm` behind."""
    try:
        with closing(open_reader(path, immutable=not side_file(path, "-wal").exists())) as db:
            yield db
    except sqlite3.Error as error:
        raise translated(error) from None


def problems_in(db: Snapshot, *, thorough: bool = True) -> list[str]:
    """The quick check reads every page. The thorough one also compares indexes and references."""
    found: list[str] = []
    try:
        # SQLite accepts garbled bytes in a name, but Python then cannot read the declaration.
        for declaration in db.column("SELECT CAST(sql AS BLOB) FROM sqlite_schema WHERE sql > ''"):
            declaration.decode()
        pragma = "integrity_check" if thorough else "quick_check"
        try:
            _collect(db, f"{pragma}({PROBLEMS_SHOWN})", found)
        except sqlite3.Error as error:
            if not isinstance(translated(error), IndexDamaged):
                raise
            # A search index that does not open ends the whole check, so check table by table.
            for table in db.column(_STORED_TABLES):
                _collect(db, f"{pragma}({quoted(table)})", found)
        if thorough and not found:
            found += db.column(
                "SELECT printf('%d rows of %s refer to missing rows of %s', count(*), \"table\","
                ' parent) FROM pragma_foreign_key_check GROUP BY "table", parent'
            )
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        found.append(str(error))
    except UnicodeDecodeError:  # Also when SQLite's complaint quotes the damaged bytes.
        found.append("the schema is unreadable")
    return found[:PROBLEMS_SHOWN]


def _collect(db: Snapshot, pragma: str, found: list[str]) -> None:
    for (report,) in db.execute(f"PRAGMA {pragma}"):
        found += [line for line in report.splitlines() if not _NOT_FILE_DAMAGE.search(line)]


def usable_version(path: Path, *, read_every_page: bool) -> int:
    """The schema version, 0 for a new file. Raises for a file that Cairn must not use."""
    if not path.exists():
        return 0
    size, log = path.stat().st_size, side_file(path, "-wal")
    # SQLite would take so short a file for a new database, overwrite it, and drop its log.
    if size < SMALLEST_PAGE and (size or (log.exists() and log.stat().st_size)):
        raise DatabaseRefused("it is damaged or not a database (it is too short)")
    with untouched(path) as db:
        version = stored_version(db)
        if read_every_page and (problems := problems_in(db, thorough=False)):
            raise DatabaseRefused(f"it is damaged ({problems[0]})")
    return version
