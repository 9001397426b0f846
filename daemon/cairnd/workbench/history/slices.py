"""Masking an import's messages and cutting them into slices, away from the writer's thread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cairnd.workbench.credentials import masked
from cairnd.workbench.history.documents import ExportedAttachment, IncomingMessage
from cairnd.workbench.search.word_parts import word_parts

SLICE_MESSAGES = 250
SLICE_CHARACTERS = 256 << 10

_FREE_TEXT = ("content", "provider", "model_name")


@dataclass
class Slice:
    """Messages that are masked and ready for one short transaction."""

    messages: list[dict[str, Any]]

    @property
    def redactions(self) -> int:
        return sum(message["redactions"] for message in self.messages)


def sliced(messages: Sequence[IncomingMessage]) -> Iterator[Slice]:
    ready: list[dict[str, Any]] = []
    characters = 0
    for message in messages:
        if ready and len(message.content) >= SLICE_CHARACTERS:
            yield Slice(ready)
            ready, characters = [], 0
        text, redactions = masked({name: getattr(message, name) for name in _FREE_TEXT})
        row = vars(message) | text
        row["attachments"], in_attachments = masked_attachments(message.attachments)
        row["redactions"] = redactions + in_attachments
        row["word_parts"] = word_parts(row["content"])
        ready.append(row)
        characters += len(message.content) + len(row["word_parts"]) + 200 * len(message.attachments)
        if len(ready) >= SLICE_MESSAGES or characters >= SLICE_CHARACTERS:
            yield Slice(ready)
            ready, characters = [], 0
    if ready:
        yield Slice(ready)


def masked_attachments(
    attachments: Sequence[ExportedAttachment],
) -> tuple[list[dict[str, Any]], int]:
    pairs = [masked(attachment.model_dump()) for attachment in attachments]
    return [values for values, _ in pairs], sum(count for _, count in pairs)
