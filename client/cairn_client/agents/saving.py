"""Changes several settings files: all of them, or none."""

import errno
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_client.replacing import replace_file

# The file is mounted by itself, or its folder takes no draft.
_CANNOT_BE_REPLACED = (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM, errno.EROFS)


def bytes_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def save_all(files: Mapping[Path, tuple[bytes | None, int]]) -> None:
    """Each has its content, or None to delete it, and its mode if it is new."""
    for path in filter(Path.exists, files):
        # Its mode counts for root too, and a rename would take no notice of it.
        if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise CairnError(f"{path} is read-only; nothing was changed")
    with ExitStack() as undoing:
        for path, (data, mode) in files.items():
            try:
                for folder in reversed(path.parents):
                    if not folder.exists():
                        folder.mkdir()
                        undoing.callback(folder.rmdir)
                if path.exists():
                    mode = path.stat().st_mode & 0o777
                undoing.callback(_put_back, path, bytes_of(path), mode)
                _save(path, data, mode)
            except OSError as error:
                reason = f"cannot write {path}: {error.strerror}; nothing was changed"
                raise CairnError(reason) from None
        undoing.pop_all()


def _save(path: Path, data: bytes | None, mode: int) -> None:
    if data is None:
        return path.unlink()
    try:
        replace_file(path, [data], mode)
    except OSError as error:
        if error.errno not in _CANNOT_BE_REPLACED or not path.exists():
            raise
        # Cut only after writing, so that the old text still has its room if the disk is full.
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())


def _put_back(path: Path, data: bytes | None, mode: int) -> None:
    if bytes_of(path) != data:
        _save(path, data, mode)
