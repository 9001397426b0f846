"""ChatGPT's data export."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.long_text import continued, message_texts, plain, spoken_or_none
from cairnd.transcripts.model import Details, Part, Skipped, Transcript, Unreadable
from cairnd.transcripts.values import members, objects_in, text_or_none, time_or_none

SOURCE = "chatgpt"

_ROLES = ("user", "assistant", "system", "tool")
# The web page draws a citation or a name in place of these.
_MARKER = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")

# `current_node` may follow the nodes, so they wait: in memory up to this size, then on disk.
NODES_IN_MEMORY_BYTES = 16 << 20


def read(stream: JsonStream, skipped: Skipped) -> Iterator[Transcript]:
    entries = stream.elements() if stream.at_array else [None]
    for number, _ in enumerate(entries, 1):
        with SpooledTemporaryFile(NODES_IN_MEMORY_BYTES) as spool:
            try:
                transcript = _conversation(stream, _Tree(spool), skipped)
            except Unreadable as error:
                raise Unreadable(f"in conversation {number}, {error}") from None
            if transcript:
                yield transcript
            else:
                skipped.add(f"entry {number}")
    stream.finish()


class _Tree:
    """A conversation's nodes. Edits and regenerated replies are its side branches."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._offsets: dict[str, int] = {}
        self._newest: tuple[float, str | None] = (0.0, None)

    def add(self, node_id: str, node: dict[str, Any]) -> None:
        message = members(node.get("message"))
        time = time_or_none(message.get("create_time"))
        if (seconds := time.timestamp() if time else 0.0) >= self._newest[0]:
            self._newest = (seconds, node_id)
        self._offsets[node_id] = self._spool.tell()
        parent, said = text_or_none(node.get("parent")), _said(message, time)
        # The texts follow on a line each, up to an empty one.
        for entry in chain([parent, [node_id, said]], _texts(message) if said else (), [""]):
            self._spool.write(f"{json.dumps(entry)}\n".encode())

    def branch(self, leaf: str | None, skipped: Skipped) -> Iterator[Part]:
        """From the root down to `leaf`, or to the newest node when there is no such leaf."""
        node_id = leaf if leaf in self._offsets else self._newest[1]
        offsets = []
        # Popping ends a walk whose parents form a loop.
        while node_id in self._offsets:
            self._spool.seek(self._offsets.pop(node_id))
            node_id = json.loads(self._spool.readline())
            offsets.append(self._spool.tell())
        self._offsets.clear()
        for offset in reversed(offsets):
            self._spool.seek(offset)
            part_id, said = json.loads(self._spool.readline())
            texts = iter(lambda: json.loads(self._spool.readline()), "")
            if text := next(texts, None):
                role, time, model = said
                first = Part(part_id, role, text, time_or_none(time), model)
                yield from continued(first, texts, skipped)


def _conversation(stream: JsonStream, tree: _Tree, skipped: Skipped) -> Transcript | None:
    if not stream.at_object:
        stream.skip()
        return None
    fields: dict[str, Any] = {}
    has_nodes = False
    for key in stream.members():
        if key == "mapping" and stream.at_object:
            has_nodes = True
            for node_id in stream.members():
                node = members(stream.value())
                if node.get("message") is not None and _role(node["message"]) not in _ROLES:
                    skipped.add(f"message {node_id}")
                tree.add(node_id, node)
        elif stream.at_object or stream.at_array:
            stream.skip()
        else:
            fields[key] = stream.value()
    leaf = text_or_none(fields.get("current_node"))
    source_id = text_or_none(fields.get("id")) or text_or_none(fields.get("conversation_id"))
    if not (has_nodes and (source_id or leaf)):
        return None
    details = Details(
        title=text_or_none(fields.get("title")),
        started=time_or_none(fields.get("create_time")),
        archived=fields.get("is_archived") is True,
    )
    return Transcript(SOURCE, source_id or str(leaf), details, tree.branch(leaf, skipped))


def _said(message: dict[str, Any], time: datetime | None) -> list[Any] | None:
    role = _role(message)
    content, metadata = members(message.get("content")), members(message.get("metadata"))
    if (
        role not in ("user", "assistant")
        or content.get("content_type", "text") not in ("text", "multimodal_text")
        or metadata.get("is_visually_hidden_from_conversation")
        or message.get("recipient") not in (None, "all")  # addressed to a tool
        or not isinstance(content.get("parts"), list)
    ):
        return None
    model = text_or_none(metadata.get("model_slug")) if role == "assistant" else None
    return [role, time and time.isoformat(), model]


def _texts(message: dict[str, Any]) -> Iterator[str]:
    # A part may be an image, or speech with its transcription in `text`.
    parts = (
        one.get("text") if isinstance(one, dict) else one for one in message["content"]["parts"]
    )
    references = objects_in(members(message.get("metadata")).get("content_references"))
    shown = {plain(one.get("matched_text")): plain(one.get("alt")) for one in references}
    texts = message_texts([text for part in parts if (text := spoken_or_none(part))])
    if _role(message) == "user":
        return texts
    return filter(None, (_MARKER.sub(lambda found: shown.get(found[0], ""), t) for t in texts))


def _role(message: object) -> object:
    return members(members(message).get("author")).get("role")
