"""Finding the files under a path, and opening them as text however they are packed."""

import io
import os
import re
import sqlite3
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from cairn_common.decoding import encoding_of
from cairnd.transcripts.finding import is_transcript, is_worth_a_look
from cairnd.transcripts.model import Unreadable
from cairnd.transcripts.sessions import Bookmark

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    import backports.zstd as zstd

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SUFFIXES = (".json", ".jsonl", ".jsonl.zst")
_CHATGPT_FILE = re.compile(r"(?:.*/)?conversations(?:-\d+)?\.json")


@dataclass
class InputFile:
    path: Path
    size: int
    # Named by the user, or by its place in an archive: not merely come across in a folder.
    named: bool
    member: str | None = None
    # Where to go on in a file that is followed.
    bookmark: Bookmark | None = None
    # The path as the user wrote it.
    name: Path | None = None
    _packed: IO[bytes] | None = None

    def __str__(self) -> str:
        name = self.name or self.path
        return f"{name}/{self.member}" if self.member else str(name)

    @property
    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return self._packed.tell() if self._packed and not self._packed.closed else self.size

    def starts_with(self, start: bytes) -> bool:
        """As it lies on the disk."""
        with self.path.open("rb") as file:
            return file.read(len(start)) == start

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        with ExitStack() as stack:
            stream = self._packed = self._open_packed(stack)
            if stream.peek(4).startswith(_ZSTD_MAGIC):
                stream = stack.enter_context(zstd.open(stream))
            yield io.TextIOWrapper(stream, encoding_of(stream.peek(4)[:4]), errors)

    def _open_packed(self, stack: ExitStack) -> Any:
        if not self.member:
            return stack.enter_context(self.path.open("rb"))
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        try:
            return stack.enter_context(archive.open(self.member))
        except RuntimeError:  # As zipfile reports both a password and an unknown method.
            raise Unreadable(
                "it is encrypted, or compressed in an unknown way; unpack the archive first"
            ) from None


@contextmanager
def faults_named() -> Iterator[None]:
    """Turn the faults of reading a file into words for the user."""
    try:
        yield
    except UnicodeDecodeError:
        raise Unreadable("it is neither UTF-8 nor UTF-16 text; save it as UTF-8") from None
    except (EOFError, zstd.ZstdError, zipfile.BadZipFile, zlib.error) as error:
        raise Unreadable(f"its compressed data is damaged or cut short ({error})") from None
    except sqlite3.Error as error:
        raise Unreadable(f"the database cannot be read ({error})") from None
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None


def files_under(path: Path) -> list[InputFile]:
    """A file itself, the conversations in a ChatGPT archive, or a folder's transcripts."""
    try:
        if path.is_dir():
            found = [InputFile(one, one.stat().st_size, named=False) for one in _walk(path)]
            if not found:
                raise Unreadable(
                    "the folder holds no .json, .jsonl or .jsonl.zst file, nor a database"
                )
            return found
        size = path.stat().st_size
        if not path.is_file():
            raise Unreadable("it is not a regular file; save it to a file first")
        return _archived(path) if path.suffix.lower() == ".zip" else [InputFile(path, size, True)]
    except OSError as error:
        place = "" if error.filename in (None, str(path)) else f"{error.filename}: "
        raise Unreadable(f"{place}{error.strerror}") from None


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    root = str(folder)
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        folders[:] = sorted(one for one in folders if is_worth_a_look(root, f"{parent}/{one}"))
        for name in sorted(names):
            file = Path(parent, name)
            is_wanted = name.lower().endswith(_SUFFIXES) or is_transcript(name)
            if is_wanted and file.is_file() and is_worth_a_look(root, str(file)):
                yield file


def _archived(path: Path) -> list[InputFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.infolist() if _CHATGPT_FILE.fullmatch(one.filename)]
    except zipfile.BadZipFile:
        raise Unreadable("it is not a zip archive, or its download is incomplete") from None
    if not members:
        raise Unreadable("the archive holds no conversations.json")
    return [InputFile(path, one.file_size, True, one.filename) for one in members]
