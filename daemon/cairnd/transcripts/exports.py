"""Cairn's and Nexora's exports. The daemon validates them, so they are passed on as they are."""

import re
from collections.abc import Iterator
from typing import Any

from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.long_text import LongText
from cairnd.transcripts.model import Export, Unreadable

FORMATS = ("cairn-conversation", "nexora-conversation")

_HEAD_KEYS = ("format", "version", "conversation", "draft_attachments")
_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")


def read(stream: JsonStream) -> Export:
    head: dict[str, Any] = {}

    def messages() -> Iterator[Any]:
        listed = False
        for key in stream.members():
            if key == "messages" and stream.at_array:
                listed = True
                yield from (stream.value(_joined) for _ in stream.elements())
            elif key in _HEAD_KEYS:
                head[key] = stream.value(_joined)
            else:
                stream.skip()
        stream.finish()
        if not listed:
            raise Unreadable("it has no list of `messages`")

    return Export(head, messages())


def _joined(text: LongText) -> str:
    """One emoji would double the size of every copy, so it stays the two halves that JSON sends."""
    return "".join(_FOUR_BYTES.sub(_halves, piece) for piece in text)


def _halves(character: re.Match[str]) -> str:
    high, low = divmod(ord(character[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)
