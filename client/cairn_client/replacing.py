"""Puts new content in a file's place: whoever reads it meanwhile sees the old or the new, whole."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory


def replace_file(path: Path, pieces: Iterable[bytes], mode: int = 0o600) -> None:
    """If `pieces` raises, the file stays as it was."""
    with TemporaryDirectory(prefix=".cairn-", dir=path.parent) as folder:
        with open(draft := Path(folder, path.name), "wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
