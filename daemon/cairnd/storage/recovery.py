"""Replaces the database file. The caller holds the lock, and the old file is always kept."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from cairnd.storage import backups
from cairnd.storage.connection import open_writer
from cairnd.storage.damaged_file import open_damaged
from cairnd.storage.errors import DatabaseRefused, StorageError
from cairnd.storage.inspection import problems_in, untouched, usable_version
from cairnd.storage.migrations import known_migrations, migrate
from cairnd.storage.salvage import TableOutcome, copy_rows, reserve_ids

SIDE_FILES = ("-wal", "-shm", "-journal")


def check(path: Path) -> tuple[int | None, list[str]]:
    """The file's schema version, if it has one, and what is wrong with it."""
    try:
        version = usable_version(path, read_every_page=False)
    except DatabaseRefused as reason:
        return None, [str(reason)]
    if not version:
        return None, ["it is empty"] if path.exists() else []
    with untouched(path) as db:
        return version, problems_in(db)


def require_restorable(backup: Path, database: Path) -> None:
    if not backup.is_file():
        problems = ["there is no such file"]
    elif database.exists() and backup.samefile(database):
        problems = ["it is the database itself"]
    else:
        problems = check(backup)[1]
    if problems:
        raise DatabaseRefused(f"cannot restore {backup}: {problems[0]}. Nothing was changed.")


def draft_from_backup(backup: Path, draft: Path) -> None:
    with untouched(backup) as db:
        backups.copy_into(db, draft)


def draft_afresh(draft: Path) -> None:
    with closing(open_writer(draft)) as db:
        migrate(db)


def draft_by_salvage(path: Path, draft: Path) -> list[TableOutcome]:
    if not path.exists():
        raise StorageError(f"there is no {path} to salvage")
    with open_damaged(path) as source, closing(open_writer(draft)) as db:
        if "idempotency_keys" not in source.tables and "app_settings" not in source.tables:
            raise DatabaseRefused(
                f"none of Cairn's tables can be found in {path}, so it was left as it is;"
                " use `cairn db restore` or `cairn db reset`"
            )
        if (source.schema_version or 0) > len(known_migrations()):
            raise DatabaseRefused(f"a newer Cairn wrote {path}; upgrade Cairn to salvage it")
        migrate(db, up_to=source.schema_version)
        return copy_rows(source, db)


def put_in_place(draft: Path, database: Path) -> Path | None:
    """Make the draft the database, and return the new name of the file that it replaces."""
    if database.exists():
        _continue_ids(database, draft)
    if problems := check(draft)[1]:
        raise StorageError(f"the new file failed its check ({problems[0]}); nothing was changed")
    backups.sync_to_disk(draft)
    kept = backups.new_name(database.parent, "replaced")
    was_there = database.exists()
    for suffix in SIDE_FILES:
        with suppress(FileNotFoundError):
            os.rename(f"{database}{suffix}", f"{kept}{suffix}")
    if was_there:
        try:
            os.link(database, kept)  # So there is no moment without a database.
        except OSError:
            database.rename(kept)
    draft.replace(database)
    backups.sync_to_disk(database.parent)
    return kept if was_there else None


def _continue_ids(old: Path, draft: Path) -> None:
    """Clients and run folders still hold the old file's ids, so none is given out again."""
    with open_damaged(old) as source, closing(sqlite3.connect(draft)) as db, db:
        reserve_ids(db, source.highest_ids)
