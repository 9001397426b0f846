"""Care of the database file while the daemon runs."""

import os
from functools import partial
from pathlib import Path

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import NoParams, Params, Result
from cairnd.rpc.errors import Busy, Conflict, InvalidParams, StorageFailed
from cairnd.storage import backups, compaction, search_indexes
from cairnd.storage.database import Database
from cairnd.storage.errors import ReadTimedOut
from cairnd.storage.inspection import problems_in

methods = Methods()


class NewBackup(Params):
    path: str | None = Field(
        default=None,
        description="An absolute path: a new file, or a folder. By default, Cairn's `backups/`.",
    )


class Backup(Result):
    path: str
    bytes: int


class DatabaseCheck(Result):
    ok: bool
    problems: list[str] = Field(description="The first 20.")
    path: str
    schema_version: int | None


class Compacted(Result):
    bytes_before: int
    bytes_after: int


@methods.action("db.backup", writes=True)
async def back_up(call: Call, params: NewBackup) -> Backup:
    """Copy the database into one verified, owner-only file, while it stays in use.

    An existing file is never replaced.
    """
    places = call.daemon.places
    try:
        target = _target(params.path, places.backups, places.database)
        await call.daemon.database.read_whole(lambda db, ended: backups.back_up(db, target, ended))
        return Backup(path=str(target), bytes=target.stat().st_size)
    except OSError as error:
        place = params.path or places.backups
        raise StorageFailed(f"cannot write a backup to {place}: {error.strerror}") from None


@methods.action("db.check", writes=False)
async def check(call: Call, params: NoParams) -> DatabaseCheck:
    """Check every page, index, constraint, reference and search index of the database."""
    database = call.daemon.database
    problems = await database.read_whole(lambda db, _ended: problems_in(db))
    if problems:
        database.custody.suspect()
    else:
        problems = await database.read_whole(lambda db, _ended: search_indexes.problems_in(db))
    return DatabaseCheck(
        ok=not problems,
        problems=problems,
        path=str(database.path),
        schema_version=database.schema_version,
    )


@methods.action("db.compact", writes=True)
async def compact(call: Call, params: NoParams) -> Compacted:
    """Give back free space, and leave no byte of deleted text in the database's files.

    Other writes wait meanwhile. Backups made earlier still hold what they held.
    """
    database = call.daemon.database
    before = _size(database)
    try:
        await database.write(
            partial(compaction.compact, give_up=call.daemon.stopping.is_set), "bare"
        )
    except ReadTimedOut:
        raise Busy("the daemon is stopping; compact again when it is back") from None
    return Compacted(bytes_before=before, bytes_after=_size(database))


def _size(database: Database) -> int:
    return database.path.stat().st_size + database.wal_bytes


def _target(path: str | None, default_folder: Path, database: Path) -> Path:
    if path is None:
        return backups.new_name(default_folder, "manual")
    if not os.path.isabs(path):
        raise InvalidParams("path", f"must be an absolute path, not {path!r}")
    if os.path.isdir(path):
        return backups.new_name(Path(path), "manual")
    if os.path.lexists(path):
        raise Conflict(f"{path} exists, and a backup replaces nothing; choose another name")
    if not os.path.isdir(folder := os.path.dirname(path)):
        raise InvalidParams("path", f"there is no folder {folder}")
    if os.path.realpath(path).startswith(f"{database.resolve()}-"):
        raise InvalidParams("path", "SQLite keeps its own files under such names; choose another")
    return Path(path)
