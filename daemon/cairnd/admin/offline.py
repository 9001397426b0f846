"""What `cairn db` runs when the daemon is stopped, or cannot start."""

import os
import sqlite3
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cairn_common.errors import CairnError
from cairn_common.places import Places
from cairn_common.stopping import stop_daemon
from cairnd.storage import recovery, search_indexes
from cairnd.storage.backups import draft_in, remove_drafts
from cairnd.storage.errors import translated
from cairnd.storage.file_guard import SoundnessNote
from cairnd.storage.inspection import untouched
from cairnd.storage.migrations import require_capable_sqlite

TAKEOVER_ATTEMPTS = 5


def carry_out(action: str, backup: Path | None, places: Places) -> dict[str, Any]:
    require_capable_sqlite()
    try:
        return _check(places) if action == "check" else _replace(action, backup, places)
    except sqlite3.Error as error:
        raise CairnError(f"{translated(error)}; nothing was changed") from None


def _check(places: Places) -> dict[str, Any]:
    if places.try_lock() is None:
        raise CairnError("a daemon has the database open; `cairn db check` asks it instead")
    places.pid_note.unlink(missing_ok=True)
    version, problems = recovery.check(places.database)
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
    if action == "restore":
        if backup is None:
            raise CairnError("name the file to restore with --backup")
        # Checked first, so that a bad backup does not stop the daemon.
        recovery.require_restorable(backup, database)
        result["restored"] = str(backup)
    result["stopped_daemon"] = _take_over(places)
    remove_drafts(database.parent)
    with draft_in(database.parent) as draft:
        if action == "restore" and backup is not None:
            recovery.draft_from_backup(backup, draft)
        elif action == "salvage":
            result["tables"] = list(map(asdict, recovery.draft_by_salvage(database, draft)))
        else:
            recovery.draft_afresh(draft)
        kept = recovery.put_in_place(draft, database)
    SoundnessNote(places.database).renew()  # It has just been checked.
    places.failure_note.unlink(missing_ok=True)
    return result | {"kept": kept and os.fspath(kept)}


def _take_over(places: Places) -> bool:
    """Take the lock, stopping the daemon for it. Some client may start another in between."""
    for attempt in range(TAKEOVER_ATTEMPTS):
        if places.try_lock() is not None:
            places.pid_note.unlink(missing_ok=True)
            return attempt > 0
        stop_daemon(places)
    raise CairnError("clients keep starting the daemon; close them and retry")
