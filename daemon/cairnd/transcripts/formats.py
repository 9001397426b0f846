"""The formats of agents' transcripts. An agent lists its own in `transcript.py`, in its folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from cairnd.transcripts.files import InputFile
from cairnd.transcripts.model import Export, Skipped, Transcript
from cairnd.transcripts.sessions import SessionReader

Read = Callable[[InputFile, Skipped], Iterator[Transcript | Export]]

SQLITE_START = b"SQLite format 3\0"


@dataclass(frozen=True)
class Format:
    read: Read
    # A file has this format if one of its first JSON lines passes,
    has_line: Callable[[dict[str, Any]], bool] = lambda _line: False
    # or if it is one JSON object, with these keys among its first,
    keys: frozenset[str] | None = None
    # or if it starts with these bytes.
    start: bytes | None = None


def read_session(
    reader: type[SessionReader], file: InputFile, skipped: Skipped, folder: str | None = None
) -> Iterator[Transcript]:
    """`folder` is where the agent worked, if the file itself does not say."""
    session = reader(skipped, file.path.name.partition(".")[0], file.bookmark)
    if folder:
        session.work_in(folder)
    # A torn last line may end in the middle of a character.
    with file.open(errors="replace") as text:
        yield from session.read(text)
