"""Completes a record's keys, their values, and the ids that they name."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lsprotocol import types as lsp

from cairn_client.language_server.buffers import Buffer
from cairn_client.records import KINDS, PREDICATES, STATUSES
from cairn_client.terminal.output import one_line

# By the key that they stand under. A test holds both tables to the daemon's reader and writer.
KEYS = {
    "": "id kind status created updated confidence tags relations sources retrieval always paths",
    "relations": "id predicate target",
    "sources": "id type reference retrieved freshness revision content_hash fingerprint context"
    " execution",
    "execution": "command cwd inputs exit_status result",
    "retrieval": "id mode query retrieved record_ids relation_ids freshness limitations",
}
VALUES = {
    "kind": " ".join(KINDS),
    "status": " ".join(STATUSES),
    "predicate": " ".join(PREDICATES),
    "type": "repository test command url",
    "mode": "direct full-text vector graph",
}
RECORD_ID_KEYS = ("target", "record_ids")

_KEY = re.compile(r"([ -]*)(\w*)")
_VALUE = re.compile(r"""(\w+): +(?:\[(?:[^\]]*, *)?)?["']?([^\s,"'\[\]{}]*)$""")
_SOURCE_OF_CLAIM = re.compile(r"primary source: *`?([^\s`;,)]*)$", re.IGNORECASE)


class Gap(NamedTuple):
    """What is being typed: a key under `key`, the value of `key`, or a claim's source."""

    kind: str
    key: str
    typed: str

    @property
    def wants_record_id(self) -> bool:
        return self.kind == "value" and self.key in RECORD_ID_KEYS


def gap_at(buffer: Buffer, position: lsp.Position) -> Gap | None:
    before, above = buffer.before(position), buffer.rows[: position.line]
    fences = [row.rstrip() == "---" for row in above if row.strip()]
    if not fences or not fences[0] or any(fences[1:]):
        claim = _SOURCE_OF_CLAIM.search(before)
        return Gap("source", "", claim[1]) if claim else None
    if value := _VALUE.search(before):
        return Gap("value", value[1].lower(), value[2])
    if key := _KEY.fullmatch(before):
        return Gap("key", _parent(above, len(key[1])), key[2])
    return None


def _parent(above: list[str], column: int) -> str:
    """The nearest key above that stands further left."""
    keys = (key for row in reversed(above) if (key := _KEY.match(row)) and key[2])
    return next((key[2].lower() for key in keys if len(key[1]) < column), "")


def items(
    buffer: Buffer,
    position: lsp.Position,
    gap: Gap,
    record_titles: Mapping[str, str],
    source_references: Mapping[str, str],
) -> list[lsp.CompletionItem]:
    # Editors end a word at a hyphen, so each item says how much it replaces.
    start = buffer.position(position.line, len(buffer.before(position)) - len(gap.typed))

    def offers(
        kind: lsp.CompletionItemKind,
        names: Iterable[str],
        details: Mapping[str, str],
        end: str = "",
    ) -> list[lsp.CompletionItem]:
        return [
            lsp.CompletionItem(
                label=name,
                kind=kind,
                detail=one_line(details.get(name, "")) or None,
                text_edit=lsp.TextEdit(lsp.Range(start, position), name + end),
            )
            for name in names
        ]

    kinds = lsp.CompletionItemKind
    if gap.kind == "key":
        return offers(kinds.Property, KEYS.get(gap.key, "").split(), {}, ": ")
    if gap.kind == "source":
        return offers(kinds.Reference, source_references, source_references)
    if gap.wants_record_id:
        return offers(kinds.Reference, record_titles, record_titles)
    return offers(kinds.EnumMember, VALUES.get(gap.key, "").split(), {})
