"""Puts record files on disk: whole or not at all, and only inside the records folder."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
                os.chmod(folder, _mode_beside(folder))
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


def create_file(file: str, data: bytes) -> bool:
    """Returns False when the name is taken."""
    with _reported(file), _staged(file, data, _mode_beside(file) & 0o666) as staged:
        try:
            link_as_new(staged, file)
        except FileExistsError:
            return False
    return True


def replace_file(file: str, before: bytes, after: bytes) -> None:
    file = os.path.realpath(file)
    with _reported(file), _staged(file, after, stat.S_IMODE(os.stat(file).st_mode)) as staged:
        read_expected(file, hashlib.sha256(before).hexdigest())
        os.replace(staged, file)


def delete_file(file: str) -> None:
    with _reported(file):
        os.unlink(file)
        sync_to_disk(Path(file).parent)


@contextmanager
def _staged(file: str, data: bytes, mode: int) -> Iterator[str]:
    if len(data) > MOST_BYTES:
        raise Limit(f"the record would be over {MOST_BYTES >> 20} MiB; split it")
    descriptor, staged = tempfile.mkstemp(".tmp", ".cairn-", os.path.dirname(file))
    try:
        with open(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        yield staged
    finally:
        with suppress(FileNotFoundError):
            os.unlink(staged)
    sync_to_disk(Path(file).parent)


def _mode_beside(path: str) -> int:
    """Records follow the repository's permissions, and not the daemon's umask."""
    return stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) & 0o2775


@contextmanager
def _reported(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageFailed(f"cannot write {path}: {error.strerror}") from None
