"""The daily backup, made only when the database has changed."""

import logging
import time
from pathlib import Path

from cairnd.feature.daemon import Daemon
from cairnd.storage import backups
from cairnd.storage.connection import Snapshot, side_file
from cairnd.storage.errors import DatabaseDamaged, StorageError
from cairnd.storage.inspection import problems_in

INTERVAL_SECONDS = 24 * 3600
FIRST_AFTER_SECONDS = 3600

log = logging.getLogger(__name__)


async def back_up_if_due(daemon: Daemon) -> None:
    database, folder = daemon.database, daemon.places.backups
    try:
        if await database.read(lambda db: _is_due(db, database.path, folder)):
            target = await database.read_whole(
                lambda db, ended: backups.back_up_in_rotation(db, folder, "daily", ended)
            )
            log.info("backed up to %s", target)
            # A copy makes its indexes anew, so a sound one does not vouch for the file.
            if found := await database.read_whole(lambda db, _: problems_in(db, thorough=False)):
                database.custody.suspect()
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
        return bool(made) or abs(now - int(created)) >= FIRST_AFTER_SECONDS
    files = [file.stat() for file in (database, side_file(database, "-wal")) if file.exists()]
    changed = any(found.st_size and found.st_mtime > last for found in files)
    return changed and now - last >= INTERVAL_SECONDS
