"""Taking the long strings out of JSON before it is parsed: pasted logs, images, tools' output."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

from cairnd.transcripts.long_text import LongText

_WHOLE_CHARACTERS = re.compile(r'(?:[^"\\]++|\\[^u]|\\u[0-9a-fA-F]{4})*+')
_ESCAPE_LENGTH = 6


class LongStrings:
    """Those of one JSON text. They wait in a temporary file, and can be read until `close`."""

    def __init__(self, shortest: int) -> None:
        self._shortest = shortest
        self._spool = SpooledTemporaryFile(shortest)  # noqa: SIM115
        self._marker = os.urandom(16).hex()
        self.by_stand_in: dict[str, LongText] = {}

    def outline(self, chunks: Iterable[str]) -> Iterator[str]:
        """The text in pieces that end outside strings, with a stand-in for each long string.

        A string is set aside when a chunk ends after `shortest` characters of it. Bad JSON is left
        to the parser, except in such a string, where it is a ValueError.
        """
        chunks = iter(chunks)
        held = ""
        for chunk in chunks:
            held += chunk
            start = _start_of_open_string(held)
            yield held[:start]
            held = held[start:]
            if len(held) > self._shortest:
                stand_in = f"{self._marker}{len(self.by_stand_in)}"
                self.by_stand_in[stand_in] = text = LongText(self._spool)
                held = _read_string(held[1:], chunks, text)
                yield f'"{stand_in}"'
        yield held

    def restored(self, value: Any) -> Any:
        """A parsed value with a `LongText` for each stand-in."""
        if isinstance(value, dict):
            return {name: self.restored(member) for name, member in value.items()}
        if isinstance(value, list):
            return list(map(self.restored, value))
        return self.by_stand_in.get(value, value)

    def close(self) -> None:
        self._spool.close()


def _start_of_open_string(text: str) -> int:
    """Its length if it leaves none open. The text starts outside a string."""
    bare = text.replace("\\\\", "__").replace('\\"', "__")
    return bare.rfind('"') if bare.count('"') % 2 else len(text)


def _read_string(held: str, chunks: Iterator[str], string: LongText) -> str:
    """Decode up to the closing quote, and return what follows it in its chunk."""
    while True:
        run = _WHOLE_CHARACTERS.match(held)
        assert run is not None
        text, end = json.loads(f'"{run[0]}"'), run.end()
        if held.startswith('"', end):
            string.add(text)
            return held[end + 1 :]
        if len(held) - end >= _ESCAPE_LENGTH:
            raise ValueError("a string holds a bad escape")
        if "\ud800" <= text[-1:] <= "\udbff":  # Its other half may open the next chunk.
            text, end = text[:-1], end - _ESCAPE_LENGTH
        string.add(text)
        if (chunk := next(chunks, None)) is None:
            raise ValueError("the text ends inside a string")
        held = held[end:] + chunk
