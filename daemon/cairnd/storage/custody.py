"""What happens to the file just before it is opened, and just after it is closed."""

import logging
from pathlib import Path

from cairnd.storage import backups
from cairnd.storage.connection import Transaction, side_file
from cairnd.storage.errors import DatabaseRefused, StorageError
from cairnd.storage.inspection import untouched, usable_version
from cairnd.storage.migrations import known_migrations
from cairnd.storage.seal import Seal

RECOVERY_ADVICE = (
    "Do not delete it: it may hold the only copy of your history. `cairn db restore` brings back"
    " a backup, `cairn db salvage` copies what is readable, and `cairn db reset` starts afresh;"
    " each keeps this file."
)

log = logging.getLogger(__name__)


class Custody:
    def __init__(self, path: Path, backup_folder: Path) -> None:
        self.path = path
        self.is_suspect = False
        self._backups = backup_folder
        self._seal = Seal(path)
        self._real_path = path.resolve()  # A link may be gone by the time that this is needed.
        self._identities: dict[Path, tuple[int, int] | None] = {}

    def admit(self) -> None:
        """Refuse a file that must not be used, and back up one that is about to be migrated."""
        try:
            version = usable_version(self.path, read_every_page=not self._seal.vouches())
            if not version and any(self._backups.glob("*.db")):
                if self.path.exists():
                    raise DatabaseRefused("it is empty, though its backups show that it was in use")
                self._keep_newest_backup()
        except DatabaseRefused as reason:
            message = f"refusing {self.path}, and leaving it untouched: {reason}."
            raise DatabaseRefused(f"{message}\n{RECOVERY_ADVICE}") from None
        for suffix in ("", "-wal", "-shm"):
            file = side_file(self.path, suffix)
            if file.exists() and file.stat().st_mode & 0o077:  # It was copied into place.
                file.chmod(0o600)
        backups.remove_drafts(self._backups)
        if 0 < version < len(known_migrations()):
            self._back_up_before_migration()

    def note_opened(self) -> None:
        files = [self.path.parent, self.path, side_file(self.path, "-wal")]
        self._identities = {file: _identity(file) for file in files}
        self._seal.renew()

    def suspect(self) -> None:
        """Damage was seen, so the next start reads every page, however this daemon ends."""
        self.is_suspect = True
        self._seal.remove()

    @property
    def is_displaced(self) -> bool:
        """Was the open file, or its log, deleted or replaced? Later writes would be lost."""
        return any(_identity(file) != known for file, known in self._identities.items())

    def rescue_if_displaced(self, tx: Transaction) -> None:
        """The open connection is the last way to a deleted file's rows."""
        folder = self.path.parent
        if self.is_displaced and _identity(folder) == self._identities[folder]:
            self.suspect()
            target = backups.new_name(self._backups, "rescued")
            backups.back_up(tx, target)
            log.error(
                "%s was deleted or replaced while open; its rows are in %s", self.path, target
            )
            if _identity(self._real_path) != self._identities[self.path]:
                # The old file's log would corrupt whatever file has taken its name.
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._real_path}{suffix}").unlink(missing_ok=True)

    def seal(self) -> None:
        if not self.is_suspect and _identity(self.path) == self._identities[self.path]:
            self._seal.renew()

    def _keep_newest_backup(self) -> None:
        """Or within days the backups of the empty successor would push it out."""
        newest = max(self._backups.glob("*.db"), key=lambda backup: backup.stat().st_mtime)
        if newest.name.startswith(("cairn-daily-", "cairn-migration-")):
            newest.rename(backups.new_name(self._backups, "rescued"))
        log.error("%s was missing; `cairn db restore` brings back a backup", self.path)

    def _back_up_before_migration(self) -> None:
        try:
            with untouched(self.path) as db:
                if backups.is_automatic(db):
                    target = backups.back_up_in_rotation(db, self._backups, "migration")
                    log.info("backed up to %s before migrating", target)
        except (StorageError, OSError) as error:
            message = f"{self.path} was not migrated, because its backup failed: {error}"
            raise StorageError(message) from None


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino
