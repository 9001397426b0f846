"""Cairn's and Nexora's exports. The daemon validates them, so they are passed on as they are."""

from collections.abc import Iterator
from typing import Any

from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.long_text import LongText, pieces_of
from cairnd.transcripts.model import Export, Skipped, Unreadable

FORMATS = ("cairn-conversation", "nexora-conversation")
# An export should come back as it was, so only a longer message than this is split.
WHOLE_CHARACTERS = 6 << 20

_HEAD_KEYS = ("format", "version", "conversation", "draft_attachments")


def read(stream: JsonStream, skipped: Skipped) -> Export:
    head: dict[str, Any] = {}

    def messages() -> Iterator[Any]:
        listed = False
        for key in stream.members():
            if key == "messages" and stream.at_array:
                listed = True
                for _ in stream.elements():
                    yield from _message_in_pieces(stream, skipped)
            elif key in _HEAD_KEYS:
                head[key] = stream.value("".join)
            else:
                stream.skip()
        stream.finish()
        if not listed:
            raise Unreadable("it has no list of `messages`")

    return Export(head, messages())


def _message_in_pieces(stream: JsonStream, skipped: Skipped) -> Iterator[Any]:
    """Indexing one huge message would hold up every other write for seconds."""
    if not stream.at_object:
        yield stream.value("".join)
        return
    message = {}
    for key in stream.members():
        is_text = key == "content" and not (stream.at_object or stream.at_array)
        message[key] = stream.value(None if is_text else "".join)
    if not isinstance(text := message.get("content"), LongText):
        yield message
    elif text.length <= WHOLE_CHARACTERS:
        yield message | {"content": "".join(text)}
    else:
        skipped.split += 1
        for piece in pieces_of(text):
            yield message | {"content": piece}
            message["attachments"] = []
