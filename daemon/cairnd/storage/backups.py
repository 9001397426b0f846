"""Backups: each is one verified, owner-only file that appears whole or not at all."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from cairnd.storage import own_records
from cairnd.storage.connection import Snapshot
from cairnd.storage.errors import DatabaseDamaged
from cairnd.storage.inspection import problems_in, untouched

AUTOMATIC_SETTING = "backups.automatic"
KEEP_SETTING = "backups.keep"
DEFAULT_KEEP = 3
DRAFT_PREFIX = ".cairn-draft-"

Occasion = Literal["daily", "migration", "masking", "manual", "rescued", "replaced"]


def back_up(
    db: Snapshot,
    target: Path,
    give_up: Callable[[], bool] = bool,
    noted_in: Path | None = None,
    records: Path | None = None,
) -> None:
    """Copy one snapshot. `db` must be outside a transaction, and `target` must not exist.

    The records in the folder `records` go into the copy too.
    """
    with draft_in(target.parent, noted_in) as draft:
        copy_into(db, draft)
        if records:
            own_records.pack(records, draft)
        with untouched(draft) as copy, copy.interrupted_when(give_up):
            if problems := problems_in(copy):
                raise DatabaseDamaged(problems[0])
        sync_to_disk(draft)
        link_as_new(draft, target)
    sync_to_disk(target.parent)


def link_as_new(draft: str | Path, target: str | Path) -> None:
    """Unlike a rename, it never replaces a file, and raises FileExistsError instead."""
    try:
        os.link(draft, target)
    except OSError:
        if os.path.lexists(target):
            raise
        os.rename(draft, target)  # This file system has no hard links.


def copy_into(db: Snapshot, draft: Path) -> None:
    db.execute("VACUUM INTO CAST(? AS TEXT)", [os.fsencode(draft)])


@contextmanager
def draft_in(folder: Path, noted_in: Path | None = None) -> Iterator[Path]:
    """An empty, owner-only file that is gone afterwards.

    A link to it in the folder `noted_in` lets `remove_drafts` find it from there after a kill.
    """
    draft = folder / f"{DRAFT_PREFIX}{os.urandom(6).hex()}"
    note = (noted_in or folder) / f"{draft.name}.link"
    if noted_in:
        with suppress(OSError):  # Cairn's own disk being full must not stop a backup to another.
            noted_in.mkdir(0o700, exist_ok=True)
            note.symlink_to(draft)
    try:
        draft.touch(0o600, exist_ok=False)
        yield draft
    finally:
        _remove_draft(draft)
        with suppress(OSError):
            note.unlink()


def remove_drafts(folder: Path) -> None:
    """Remove what a killed backup left in one of Cairn's folders, or noted there."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        with suppress(OSError):  # The next start tries again.
            if draft.is_symlink() and f"{draft.readlink().name}.link" == draft.name:
                _remove_draft(draft.readlink())
            draft.unlink()


def _remove_draft(draft: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{draft}{suffix}").unlink(missing_ok=True)


def sync_to_disk(path: Path) -> None:
    """Never for the open database: closing any descriptor on it drops the process's locks."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def new_name(folder: Path, occasion: Occasion) -> Path:
    folder.mkdir(0o700, exist_ok=True)
    return folder / f"cairn-{occasion}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.db"


def oldest_first(folder: Path, occasion: Occasion) -> list[Path]:
    return sorted(folder.glob(f"cairn-{occasion}-*Z.db"))


def is_automatic(db: Snapshot) -> bool:
    return _setting(db, AUTOMATIC_SETTING) is not False


def back_up_in_rotation(
    db: Snapshot,
    folder: Path,
    occasion: Occasion,
    give_up: Callable[[], bool] = bool,
    records: Path | None = None,
) -> Path:
    """Old backups go only once the new one has been verified."""
    target = new_name(folder, occasion)
    back_up(db, target, give_up, records=records)
    keep = _setting(db, KEEP_SETTING)
    keep = keep if isinstance(keep, int) and keep > 0 else DEFAULT_KEEP
    earlier = [backup for backup in oldest_first(folder, occasion) if backup != target]
    for surplus in earlier[::-1][keep - 1 :]:
        surplus.unlink()
    return target


def _setting(db: Snapshot, key: str) -> object:
    with suppress(TypeError, ValueError):
        return json.loads(db.value("SELECT value FROM app_settings WHERE key = ?", [key]))
    return None
