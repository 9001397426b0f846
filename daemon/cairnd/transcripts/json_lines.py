"""Transcripts that hold one JSON object on each line."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import IO, Any

from cairnd.transcripts.long_strings import LongStrings
from cairnd.transcripts.model import Skipped

# Parsing a line whole takes up to ten times its size.
WHOLE_LINE_CHARACTERS = 1 << 20
# In a longer line, strings of about this length are set aside, and so much of it may be left.
LONG_STRING_CHARACTERS = 16 << 10
OUTLINE_BYTES = 30 << 20


def objects(
    text: IO[str], skipped: Skipped, lines_before: int = 0, is_growing: bool = False
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Other lines are counted.

    In a file that `is_growing`, a last line without its end is left for later.
    """
    starts = iter(lambda: text.readline(WHOLE_LINE_CHARACTERS), "")
    for number, start in enumerate(starts, lines_before + 1):
        if is_growing and _is_whole(start) and not start.endswith("\n"):
            return
        if _is_whole(start) and start.isspace():
            continue
        is_long = not _is_whole(start)
        with closing(LongStrings(LONG_STRING_CHARACTERS)) if is_long else nullcontext() as strings:
            try:
                entry = _parse_long(_chunks(text, start), strings) if strings else json.loads(start)
            except (ValueError, RecursionError):
                entry = None
            if isinstance(entry, dict):
                yield number, entry
            else:
                skipped.add(f"line {number}")


def stand_in_id(line_number: int, role: str, text: str) -> str:
    """For a message without an id. It stays the same while its file is only appended to."""
    return f"{line_number}:{hashlib.sha256(f'{role}:{text}'.encode()).hexdigest()[:12]}"


def _parse_long(chunks: Iterator[str], strings: LongStrings) -> Any:
    outline = bytearray()
    try:
        for piece in strings.outline(chunks):
            outline += piece.encode()
            if len(outline) > OUTLINE_BYTES:
                raise ValueError("the line has too many values")
    finally:
        deque(chunks, maxlen=0)  # The rest of a bad line is not the next one.
    source = outline.decode()
    del outline
    return strings.restored(json.loads(source))


def _chunks(text: IO[str], read: str) -> Iterator[str]:
    """The line that starts with `read`."""
    size = LONG_STRING_CHARACTERS
    while True:
        yield from (read[at : at + size] for at in range(0, len(read), size))
        if _is_whole(read):
            return
        read = text.readline(WHOLE_LINE_CHARACTERS)


def _is_whole(read: str) -> bool:
    return len(read) < WHOLE_LINE_CHARACTERS or read.endswith("\n")
