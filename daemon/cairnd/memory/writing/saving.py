"""Puts record files on disk: each whole, and only inside the records folder.

`journal` decides when.
"""

import fnmatch
import hashlib
import math
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cairnd.memory.files import read_file, relative_inside
from cairnd.memory.index.entries import MOST_BYTES
from cairnd.memory.layout import MEMORY, RECORDS
from cairnd.memory.records.record import Unreadable
from cairnd.rpc.errors import Conflict, Limit, Refused, StorageFailed
from cairnd.storage.backups import link_as_new, sync_to_disk


def records_folder(root: str) -> str:
    """Creates it if need be."""
    for folder in (f"{root}/{MEMORY}", f"{root}/{RECORDS}"):
        if relative_inside(root, os.path.realpath(folder)) is None:
            raise Refused(f"{folder} is a link that leads out of the checkout; make it a folder")
        if not os.path.isdir(folder):
            with _reported(folder):
                os.mkdir(folder)
                _set_mode(folder, _mode_beside(folder))
    return folder


def require_inside_records(root: str, file: str) -> None:
    folder = os.path.realpath(f"{root}/{RECORDS}")
    if relative_inside(root, folder) is None or not os.path.realpath(file).startswith(folder + "/"):
        raise Refused(
            f"{file} is not in {RECORDS}/, and Cairn changes no other file; edit it yourself"
        )


def read_expected(file: str, expected_hash: str | None) -> bytes:
    try:
        data = read_file(file, MOST_BYTES)[0]
    except (OSError, Unreadable):
        raise Conflict(f"{file} changed while it was read; try again") from None
    found = hashlib.sha256(data).hexdigest()
    if expected_hash is not None and expected_hash.removeprefix("sha256:") != found:
        message = f"{file} was edited since you read it; read it again, and redo your change"
        raise Conflict(message, content_hash=found)
    return data


@dataclass(frozen=True)
class Revision:
    """A change that has been checked, and is not yet on disk. None stands for no file."""

    file: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Step:
    """One file's part in a save. Its drafts and hashes tell how far it has come.

    `new` holds the content until it is renamed into place. `old` holds the former content until
    the save ends or is undone; for a file that is being created it is empty.
    """

    file: str
    before_hash: str | None
    after_hash: str | None
    drafts: str

    @property
    def new(self) -> str:
        return f"{self.drafts}.new.tmp"

    @property
    def old(self) -> str:
        return f"{self.drafts}.old.tmp"

    def is_done(self) -> bool:
        # The drafts tell even when someone has edited the file since.
        return self._has_used_drafts() or self._holds(self.after_hash)

    def carry_out(self) -> None:
        if self.before_hash is None:
            try:
                link_as_new(self.new, self.file)
            except FileExistsError:
                raise Conflict(f"{self.file} has just been made by someone else") from None
            Path(self.new).unlink(missing_ok=True)
            return
        read_expected(self.file, self.before_hash)
        if self.after_hash is None:
            os.rename(self.file, self.old)
        else:
            os.replace(self.new, self.file)

    def undo(self) -> None:
        """Leaves a file that this step did not write, or that someone has edited since."""
        if not (self._has_used_drafts() and self._holds(self.after_hash)):
            return
        if self.before_hash is None:
            os.unlink(self.old)
            os.unlink(self.file)
        else:
            os.replace(self.old, self.file)

    def _has_used_drafts(self) -> bool:
        return os.path.lexists(self.old) and not os.path.lexists(self.new)

    def _holds(self, content_hash: str | None) -> bool:
        if content_hash is None:
            return not os.path.lexists(self.file)
        try:
            read_expected(self.file, content_hash)
        except Conflict:
            return False
        return True


def stage(revisions: Sequence[Revision], prefix: str) -> list[Step]:
    """Put every draft on disk, and change no record yet."""
    steps = []
    try:
        for revision in revisions:
            before, after = revision.before, revision.after
            # An edit goes through a link, and a deletion removes the link itself.
            file = revision.file if after is None else os.path.realpath(revision.file)
            drafts = os.path.join(os.path.dirname(file), prefix + os.urandom(6).hex())
            steps.append(step := Step(file, _hash_of(before), _hash_of(after), drafts))
            if after is None:
                continue
            if len(after) > MOST_BYTES:
                raise Limit(f"the record would be over {MOST_BYTES >> 20} MiB; split it")
            with _reported(file):
                is_new = before is None
                mode = _mode_beside(file) & 0o666 if is_new else stat.S_IMODE(os.stat(file).st_mode)
                _write(step.new, after, mode)
                _write(step.old, before or b"", mode)
        _sync_folders(steps)
    except BaseException:
        discard_drafts(steps)
        raise
    return steps


def carry_out(steps: Sequence[Step]) -> None:
    for step in steps:
        with _reported(step.file):
            step.carry_out()
    _sync_folders(steps)


def undo(steps: Sequence[Step]) -> None:
    for step in reversed(steps):
        try:
            step.undo()
        except OSError as error:
            message = f"{step.file} was changed, and cannot be put back: {error.strerror}"
            raise StorageFailed(message) from None
    with suppress(StorageFailed):  # The error that led here says more.
        _sync_folders(steps)


def discard_drafts(steps: Sequence[Step]) -> None:
    for step in steps:
        for draft in (step.old, step.new):  # In this order, since `old` alone means done.
            with suppress(OSError):
                os.unlink(draft)


def sweep_drafts(root: str, prefix: str) -> None:
    """Remove the drafts of saves that were killed just before they began, or after they ended."""
    records = os.path.realpath(f"{root}/{RECORDS}")
    if relative_inside(root, records) is not None:
        remove_drafts(records, prefix)


def remove_drafts(top: str, prefix: str, made_before: float = math.inf) -> None:
    for folder, _, names in os.walk(top):
        for name in fnmatch.filter(names, f"{prefix}*.tmp"):
            if os.lstat(draft := os.path.join(folder, name)).st_ctime < made_before:
                os.unlink(draft)


def _write(draft: str, data: bytes, mode: int) -> None:
    with open(draft, "xb") as stream:
        stream.write(data)
        stream.flush()
        _set_mode(stream.fileno(), mode)
        os.fsync(stream.fileno())


def _set_mode(file: str | int, mode: int) -> None:
    with suppress(OSError):  # Some shared folders give every file one mode, and refuse another.
        os.chmod(file, mode)


def _sync_folders(steps: Sequence[Step]) -> None:
    for folder in {Path(step.file).parent for step in steps}:
        with _reported(str(folder)):
            sync_to_disk(folder)


def _hash_of(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _mode_beside(path: str) -> int:
    """Records follow the repository's permissions, and not the daemon's umask."""
    return stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) & 0o2775


@contextmanager
def _reported(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(f"cannot write {path}: {error.strerror}") from None
