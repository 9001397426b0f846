"""Care of the database file while the daemon runs: backups, checks and compaction."""

import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pydantic import Field

from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.checkouts import require_absolute
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Features, Methods
from cairnd.feature.models import NoParams, Params, Result
from cairnd.rpc.errors import Busy, Conflict, InvalidParams, StorageFailed
from cairnd.storage import backups, search_indexes
from cairnd.storage.connection import Snapshot, Transaction, side_file
from cairnd.storage.database import Database, truncate_wal
from cairnd.storage.errors import DatabaseBusy, DatabaseDamaged, ReadTimedOut, StorageError
from cairnd.storage.inspection import problems_in

methods = Methods()
log = logging.getLogger(__name__)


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


async def _finish_backup(
    call: Call, params: NewBackup, from_receipt: Callable[[], Awaitable[dict[str, str]]]
) -> Backup:
    target = Path((await from_receipt())["path"])
    with _reported(target):
        if not target.exists():
            await _copy_to(call, target)
        return Backup(path=str(target), bytes=target.stat().st_size)


@methods.action("db.backup", writes=True, on_retry=_finish_backup)
async def back_up(call: Call, params: NewBackup) -> Backup:
    """Copy the database into one verified, owner-only file, while it stays in use.

    It also holds your personal and global records. An existing file is never replaced.
    """
    places = call.daemon.places
    with _reported(params.path or places.backups):
        target = _target(params.path, places.backups, places.database)
        if call.attempt:
            # The receipt comes first, so that a retry after a kill looks for this very file.
            with suppress(StorageError):
                await call.commit(lambda _tx: {"path": str(target)})
        await _copy_to(call, target)
        return Backup(path=str(target), bytes=target.stat().st_size)


async def _copy_to(call: Call, target: Path) -> None:
    places = call.daemon.places
    await call.daemon.database.read_whole(
        lambda db, ended: backups.back_up(db, target, ended, places.backups, places.own_memory)
    )


@contextmanager
def _reported(place: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(f"cannot write a backup to {place}: {error.strerror}") from None


@methods.action("db.check", writes=False)
async def check(call: Call, params: NoParams) -> DatabaseCheck:
    """Check every page, index, constraint, reference and search index of the database."""
    database = call.daemon.database
    problems = await database.read_whole(lambda db, _ended: problems_in(db))
    if problems:
        database.guard.note_damage()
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
        await erase_old_text(call.daemon)
    except ReadTimedOut:
        raise Busy("the daemon is stopping; compact again when it is back") from None
    return Compacted(bytes_before=before, bytes_after=_size(database))


async def erase_old_text(daemon: Daemon) -> None:
    for feature in daemon.service(Features):
        if feature.before_compaction:
            await daemon.database.write(feature.before_compaction, "bulk")
    await daemon.database.write(partial(compact_file, give_up=daemon.stopping.is_set), "bare")


def compact_file(tx: Transaction, give_up: Callable[[], bool]) -> None:
    """Runs outside a transaction. Stopping part way loses nothing."""
    with tx.interrupted_when(give_up):
        for index in search_indexes.declared_in(tx):
            with tx:
                tx.execute("BEGIN IMMEDIATE")
                search_indexes.merge_into_one(tx, index)
        tx.execute("VACUUM")
    if not truncate_wal(tx, limits.WAL_WAIT_SECONDS, give_up):
        raise DatabaseBusy("a long read or another program still holds the old pages; retry")


def _size(database: Database) -> int:
    return database.path.stat().st_size + database.writer.wal.size


def _target(path: str | None, default_folder: Path, database: Path) -> Path:
    if path is None:
        return backups.new_name(default_folder, "manual")
    require_absolute(path, "path")
    if os.path.isdir(path):
        return backups.new_name(Path(path), "manual")
    if os.path.lexists(path):
        raise Conflict(f"{path} exists, and a backup replaces nothing; choose another name")
    if not os.path.isdir(folder := os.path.dirname(path)):
        raise InvalidParams("path", f"there is no folder {folder}")
    if os.path.realpath(path).startswith(f"{database.resolve()}-"):
        raise InvalidParams("path", "SQLite keeps its own files under such names; choose another")
    return Path(path)


async def back_up_if_due(daemon: Daemon) -> None:
    """Make the daily backup, if the database has changed since the last one."""
    database, folder, records = daemon.database, daemon.places.backups, daemon.places.own_memory
    try:
        if await database.read(lambda db: _is_due(db, database.path, folder)):
            target = await database.read_whole(
                lambda db, ended: backups.back_up_in_rotation(db, folder, "daily", ended, records)
            )
            log.info("backed up to %s", target)
            # A sound copy does not prove the file sound, because copying rebuilds the indexes.
            if found := await database.read_whole(lambda db, _: problems_in(db, thorough=False)):
                database.guard.note_damage()
                log.error("%s", DatabaseDamaged(found[0]))
    except (StorageError, OSError) as error:
        log.error("the daily backup failed: %s", error)


def _is_due(db: Snapshot, database: Path, folder: Path) -> bool:
    if not backups.is_automatic(db):
        return False
    now = time.time()
    made = [backup.stat().st_mtime for backup in backups.oldest_first(folder, "daily")]
    # A backup from the future means that the clock was wrong, and must not put off the next.
    last = max((moment for moment in made if moment <= now), default=None)
    if last is None:
        created = db.value("SELECT strftime('%s', min(applied_at)) FROM schema_version")
        return bool(made) or abs(now - int(created)) >= limits.FIRST_BACKUP_SECONDS
    files = [file.stat() for file in (database, side_file(database, "-wal")) if file.exists()]
    changed = any(found.st_size and found.st_mtime > last for found in files)
    return changed and now - last >= limits.DAY_SECONDS
