"""Removes the files that hold a run's unmasked text, however the runner ends.

A small process reads their paths on a pipe, and removes them when the pipe closes. It runs this
file with the standard library alone.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


class Janitor:
    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="cairn-run-"))
        read_end, write_end = os.pipe()
        self._pipe = os.fdopen(write_end, "wb", buffering=0)
        with open(read_end, "rb") as paths:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, self.scratch],
                stdin=paths,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def remove_at_end(self, path: Path) -> None:
        """Paths are removed in reverse order, and a folder only if it is empty by then."""
        self._pipe.write(bytes(path) + b"\0")

    def close(self) -> None:
        self._pipe.close()
        self._process.wait()


def _clear(scratch: str, paths: list[Path]) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    for path in reversed(paths):
        with suppress(OSError):
            if path.is_dir():
                _remove_if_only_hidden(path)
                path.rmdir()
                _remove_if_only_hidden(path.parent)
            else:
                path.unlink()


def _remove_if_only_hidden(folder: Path) -> None:
    if os.listdir(folder) == [".gitignore"]:
        (folder / ".gitignore").unlink()
        folder.rmdir()


if __name__ == "__main__":
    *names, _ = sys.stdin.buffer.read().split(b"\0")
    _clear(sys.argv[1], [Path(os.fsdecode(name)) for name in names])
