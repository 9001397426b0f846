"""Text that is too long to hold whole, and cutting it into messages that keep memory bounded.

No text is dropped: the pieces are stored as consecutive messages, and each cut falls at a line's
end where one is near.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import IO

from cairn_common.characters import storable
from cairn_common.cutting import HEADER_LENGTH, LEEWAY, safe_cut
from cairnd.transcripts.model import Part, Skipped
from cairnd.transcripts.values import text_or_none

PIECE_CHARACTERS = 1 << 20
# One emoji makes Python use four bytes for every character of a text, so ASCII may be longer.
WHOLE_ASCII_CHARACTERS = 6 << 20
# For text in another script. Chinese and Japanese cost the search index a term per character.
DENSE_PIECE_CHARACTERS = 128 << 10
_DENSE_BYTES_PER_CHARACTER = 1.25
# Of a tool's argument or result. The daemon keeps far less, but masks a text before it cuts it.
SENT_CHARACTERS = 2 * LEEWAY


@dataclass
class LongText:
    """A string that waits in `spool`, in pieces."""

    spool: IO[bytes]
    spans: list[tuple[int, int]] = field(default_factory=list)
    length: int = 0

    def add(self, text: str) -> None:
        text = storable(text)
        self.spans.append((self.spool.seek(0, os.SEEK_END), self.spool.write(text.encode())))
        self.length += len(text)

    def __iter__(self) -> Iterator[str]:
        for start, size in self.spans:
            self.spool.seek(start)
            yield self.spool.read(size).decode()


Text = str | LongText


def spoken_or_none(value: object) -> Text | None:
    return value if isinstance(value, LongText) else text_or_none(value)


def plain(value: object) -> str:
    """The start of a tool's argument or result, which may be a list of words or of blocks."""
    if isinstance(value, list):
        texts = (plain(one.get("text") if isinstance(one, dict) else one) for one in value)
        value = " ".join(filter(None, texts))
    elif isinstance(value, LongText):
        start = ""
        for piece in value:
            if len(start := start + piece) > 2 * SENT_CHARACTERS:
                break
        value = start
    text = text_or_none(value) or ""
    is_long = len(text) > SENT_CHARACTERS + HEADER_LENGTH
    return text[: safe_cut(text, SENT_CHARACTERS)] if is_long else text


def message_texts(blocks: Sequence[Text], typed: Callable[[str], str] = str) -> Iterator[str]:
    """A message's blocks joined into one text, or into several if that would be too long.

    `typed` takes out what a tool put into a block. It sees only the first piece of a long one.
    """
    held: list[str] = []
    size = 0
    for block in blocks:
        pieces = pieces_of(block)
        if not (first := typed(next(pieces))):
            continue
        for piece in chain([first], pieces):
            if held and (piece is not first or size + len(piece) > PIECE_CHARACTERS):
                yield "\n\n".join(held)
                held, size = [], 0
            held.append(piece)
            size += len(piece)
    if held:
        yield "\n\n".join(held)


def continued(first: Part, rest: Iterable[str], skipped: Skipped) -> Iterator[Part]:
    """The first piece of a message, then the others as messages of their own."""
    yield first
    for number, text in enumerate(rest, 2):
        skipped.split += number == 2
        yield replace(first, id=f"{number}+{first.id}", text=text, reply_id=None)


def pieces_of(text: Text) -> Iterator[str]:
    """They join to the text, and depend on nothing else, so a second import finds the same."""
    if isinstance(text, str) and len(text) <= DENSE_PIECE_CHARACTERS:
        yield text
        return
    length = len(text) if isinstance(text, str) else text.length
    size = sum(len(chunk.encode()) for chunk in _chunks(text))
    is_dense = size > length * _DENSE_BYTES_PER_CHARACTER
    most = DENSE_PIECE_CHARACTERS if is_dense else PIECE_CHARACTERS
    if size == length <= WHOLE_ASCII_CHARACTERS:
        most = length
    held = ""
    for chunk in _chunks(text):
        held += chunk
        while len(held) > most + HEADER_LENGTH:
            cut = safe_cut(held, most)
            yield held[:cut]
            held = held[cut:]
    yield held


def _chunks(text: Text) -> Iterable[str]:
    if isinstance(text, LongText):
        return text
    return (text[at : at + PIECE_CHARACTERS] for at in range(0, len(text), PIECE_CHARACTERS))
