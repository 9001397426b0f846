"""Guards the database file: before it is opened, while it is open, and after it is closed."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from cairnd import limits
from cairnd.storage import backups
from cairnd.storage.connection import Transaction, side_file
from cairnd.storage.errors import DatabaseRefused, StorageError
from cairnd.storage.inspection import untouched, usable_version
from cairnd.storage.migrations import known_migrations

RECOVERY_ADVICE = (
    "Do not delete it: it may hold the only copy of your history. `cairn db restore` brings back"
    " a backup, `cairn db salvage` copies what is readable, and `cairn db reset` starts afresh;"
    " each keeps this file."
)


log = logging.getLogger(__name__)


class FileGuard:
    def __init__(self, path: Path, backup_folder: Path) -> None:
        self.path = path
        self.damage_seen = False
        self._backups = backup_folder
        self._soundness = SoundnessNote(path)
        self._real_path = path.resolve()  # Now, since a link to the file may be deleted later.
        self._identities: dict[Path, tuple[int, int] | None] = {}

    def before_opening(self) -> None:
        """Refuse a file that must not be used, and back up one that is about to be migrated."""
        try:
            version = usable_version(self.path, read_every_page=not self._soundness.is_valid())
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
        backups.remove_drafts(self._real_path.parent)  # Those of a killed restore or salvage.
        if 0 < version < len(known_migrations()):
            self._back_up_before_migration()

    def after_opening(self) -> None:
        files = [self.path.parent, self.path, side_file(self.path, "-wal")]
        self._identities = {file: _identity(file) for file in files}
        self._soundness.renew()

    def note_damage(self) -> None:
        """Damage was seen, so the next start reads every page, however this daemon ends."""
        self.damage_seen = True
        self._soundness.remove()

    @property
    def is_displaced(self) -> bool:
        """Was the open file, or its log, deleted or replaced? Later writes would be lost."""
        return any(_identity(file) != known for file, known in self._identities.items())

    def rescue_if_displaced(self, tx: Transaction) -> None:
        """Back up through the open connection, which alone can still read a deleted file."""
        folder = self.path.parent
        if self.is_displaced and _identity(folder) == self._identities[folder]:
            self.note_damage()
            target = backups.new_name(self._backups, "rescued")
            backups.back_up(tx, target)
            log.error(
                "%s was deleted or replaced while open; its rows are in %s", self.path, target
            )
            if _identity(self._real_path) != self._identities[self.path]:
                # The old file's log would corrupt whatever file has taken its name.
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._real_path}{suffix}").unlink(missing_ok=True)

    def after_closing(self) -> None:
        if not self.damage_seen and _identity(self.path) == self._identities[self.path]:
            self._soundness.renew()

    def _keep_newest_backup(self) -> None:
        """Take it out of the rotation, where backups of the new, empty file would replace it."""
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


class SoundnessNote:
    """A file that says the database was found sound, so a start need not read every page."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._note = database.with_name("seal")

    def is_valid(self) -> bool:
        """Is the file untouched since the note, or a large one that a crash left open?"""
        try:
            noted, found = self._note.read_text("ascii", "replace"), self._database.stat()
        except OSError:
            return False
        if side_file(self._database, "-wal").exists():
            is_large = found.st_size > limits.READ_AFTER_CRASH_BYTES
            return is_large and noted.startswith(f"{found.st_ino} ")
        return noted == _fingerprint(found)

    def renew(self) -> None:
        with suppress(OSError):
            self._note.write_text(_fingerprint(self._database.stat()))

    def remove(self) -> None:
        with suppress(OSError):
            self._note.unlink()


def _fingerprint(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}\n"
