"""What `cairn db` runs while no daemon does: check, restore, reset and salvage.

A new file is drafted and checked before it replaces the database. The old one is always kept.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cairn_common.errors import CairnError
from cairn_common.places import Places
from cairn_common.stopping import stop_daemon
from cairnd.storage import backups, own_records, search_indexes
from cairnd.storage.connection import open_writer
from cairnd.storage.damaged_file import open_damaged
from cairnd.storage.errors import DatabaseRefused, StorageError, translated
from cairnd.storage.file_guard import SoundnessNote
from cairnd.storage.inspection import problems_in, untouched, usable_version
from cairnd.storage.migrations import known_migrations, migrate, require_capable_sqlite
from cairnd.storage.salvage import TableOutcome, copy_rows, reserve_ids

TAKEOVER_ATTEMPTS = 5
SIDE_FILES = ("-wal", "-shm", "-journal")


def carry_out(
    action: str,
    backup: Path | None,
    places: Places,
    find_lost: Callable[[Path, Places], own_records.Lost],
) -> dict[str, Any]:
    require_capable_sqlite()
    try:
        if action == "check":
            return _check_offline(places)
        if not action.startswith("restore"):
            return _replace(action, backup, places)
        # Checked first, so that a bad backup does not stop the daemon.
        backup = _restorable(backup, places.database.resolve())
        missing, elsewhere = ({}, {}) if action == "restore-database" else find_lost(backup, places)
        result: dict[str, Any] = {"restored": str(backup), "elsewhere": elsewhere}
        if action in ("restore", "restore-database"):
            result |= _replace("restore", backup, places)
        if action != "restore-preview":
            _put_back_records(missing)
        return result | {"records": [*map(str, missing)]}
    except sqlite3.Error as error:
        raise CairnError(f"{translated(error)}; nothing was changed") from None


def _check_offline(places: Places) -> dict[str, Any]:
    if places.try_lock() is None:
        raise CairnError("a daemon has the database open; `cairn db check` asks it instead")
    places.pid_note.unlink(missing_ok=True)
    version, problems = check(places.database)
    if problems:
        SoundnessNote(places.database).remove()
    elif version:
        with untouched(places.database) as db:
            problems = search_indexes.problems_in(db)
    path = str(places.database)
    return {"ok": not problems, "problems": problems, "path": path, "schema_version": version}


def _replace(action: str, backup: Path | None, places: Places) -> dict[str, Any]:
    database = places.database.resolve()
    result: dict[str, Any] = {"path": str(places.database)}
    result["stopped_daemon"] = _take_over(places)
    backups.remove_drafts(database.parent)
    with backups.draft_in(database.parent) as draft:
        if action == "restore" and backup is not None:
            with untouched(backup) as db:
                backups.copy_into(db, draft)
            own_records.leave_out(draft)
        elif action == "salvage":
            result["tables"] = list(map(asdict, draft_by_salvage(database, draft)))
        else:
            with closing(open_writer(draft)) as db:
                migrate(db)
        kept = put_in_place(draft, database)
    SoundnessNote(places.database).renew()  # It has just been checked.
    places.failure_note.unlink(missing_ok=True)
    return result | {"kept": kept and os.fspath(kept)}


def _put_back_records(records: dict[Path, bytes]) -> None:
    for file, data in records.items():
        try:
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with backups.draft_in(file.parent) as draft:
                draft.write_bytes(data)
                backups.sync_to_disk(draft)
                backups.link_as_new(draft, file)
        except OSError as error:
            raise CairnError(
                f"cannot put back {file} ({error}); mend that, and restore with --records"
            ) from None


def _take_over(places: Places) -> bool:
    """Take the lock, stopping the daemon for it. Some client may start another in between."""
    for attempt in range(TAKEOVER_ATTEMPTS):
        if places.try_lock() is not None:
            places.pid_note.unlink(missing_ok=True)
            return attempt > 0
        stop_daemon(places)
    raise CairnError("clients keep starting the daemon; close them and retry")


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


def _restorable(backup: Path | None, database: Path) -> Path:
    if backup is None:
        raise CairnError("name the file to restore with --backup")
    if not backup.is_file():
        problems = ["there is no such file"]
    elif database.exists() and backup.samefile(database):
        problems = ["it is the database itself"]
    else:
        problems = check(backup)[1]
    if problems:
        raise DatabaseRefused(f"cannot restore {backup}: {problems[0]}. Nothing was changed.")
    return backup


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
    if was_there := database.exists():
        # Clients and run folders still hold the old file's ids, so none is given out again.
        with open_damaged(database) as old, closing(sqlite3.connect(draft)) as db, db:
            reserve_ids(db, old.highest_ids)
    if problems := check(draft)[1]:
        raise StorageError(f"the new file failed its check ({problems[0]}); nothing was changed")
    backups.sync_to_disk(draft)
    kept = backups.new_name(database.parent, "replaced")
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
