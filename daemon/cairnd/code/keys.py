"""The keys of a JSON, YAML or TOML file, each with its path and its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import yaml

from cairnd.code.definitions import MOST_OWNERS, Definition, is_under
from cairnd.code.languages import Language, suffix_of
from cairnd.code.lexing import byte_offsets
from cairnd.code.names import Name
from cairnd.code.parsing import MOST_PARSED_BYTES, parse

if TYPE_CHECKING:
    from tree_sitter import Node

# A key's path, and the offsets of the key and of its value's end. A list's item has its position.
Key = tuple[Name, int, int]

_JSON = Language("json", ".json .jsonc", functions="")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# A comment, or a token: a string, a word, or any other character but a space.
_TOML_TOKEN = re.compile(
    rb'''#.*|("""(?:\\[\s\S]|[^\\])*?"{3,5}|\'\'\'[\s\S]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
    rb"|[\w\x80-\xff-]+|[^ \t\r])"
)


def has_keys(path: str) -> bool:
    return suffix_of(path) in _READERS


def keys_of(path: str, text: bytes) -> list[Definition] | None:
    """Each before those inside it. None for any other file, and for one that cannot be read."""
    if not has_keys(path) or len(text) > MOST_PARSED_BYTES:
        return None
    with suppress(ValueError, IndexError, RecursionError, yaml.YAMLError):
        keys = sorted(_READERS[suffix_of(path)](text), key=lambda key: (key[1], len(key[0])))
        return [Definition(name, (name,), at, at, end, is_function=False) for name, at, end in keys]
    return None


def keys_meant(keys: list[Definition], symbol: str) -> list[list[Definition]]:
    """One list for each path that the symbol can mean, with every place that gives it a value."""
    # A key may hold dots itself, as `lodash.merge` does, so whole paths are compared.
    spellings = {symbol, symbol.replace('"', "").replace("'", ""), symbol.replace("::", ".")}
    found = [each for each in keys if ".".join(each.name) in spellings]
    if not found:  # Outer keys may be left out.
        name = tuple(re.split(r"\.|::", symbol))
        found = [
            each
            for each in keys
            if each.name[-1] == symbol or (each.name[-1] == name[-1] and is_under(each, name))
        ]
    least = min((len(each.name) for each in found), default=0)
    groups: dict[Name, list[Definition]] = {}
    for each in found:
        if len(each.name) == least:
            groups.setdefault(each.name, []).append(each)
    return [*groups.values()]


def _json(text: bytes) -> Iterator[Key]:
    if (syntax := parse(_JSON, text)) is None:
        raise ValueError("too large")

    def inside(node: Node, name: Name) -> Iterator[Key]:
        # A trailing comma, which tsconfig.json may have, is an error that hides nothing.
        members = [each for each in node.named_children if not (each.is_extra or each.is_error)]
        for position, member in enumerate(members):
            key, value = member.child_by_field_name("key"), member.child_by_field_name("value")
            own = (*name, syntax.text_of(key)[1:-1] if key else str(position))
            yield own, *member.byte_range
            if (value := value or member).type in ("object", "array") and len(own) < MOST_OWNERS:
                yield from inside(value, own)

    for top in syntax.root.named_children:
        if top.is_error:
            raise ValueError("not JSON")
        if top.type in ("object", "array"):
            yield from inside(top, ())


def _yaml(text: bytes) -> Iterator[Key]:
    """By events, since a composed alias would stand at the place of its anchor."""
    source = text.decode()
    offsets, events, end = byte_offsets(source), yaml.parse(source, _LOADER), 0

    def value(first: yaml.Event, name: Name) -> Iterator[Key]:
        nonlocal end
        last = first
        if isinstance(first, yaml.CollectionStartEvent):
            position = 0
            while not isinstance(last := next(events), yaml.CollectionEndEvent):
                own, start = (*name, str(position)), _marks(last)[0]
                if isinstance(first, yaml.MappingStartEvent):
                    own = (*name, getattr(last, "value", "?"))
                    yield from value(last, own)
                    last = next(events)
                yield from value(last, own)
                yield own, offsets[start], offsets[max(end, start + 1)]
                position += 1
        # The end of an indented block has no text, and is marked at whatever follows it.
        start, stop = _marks(last)
        if said := source[start:stop].rstrip():
            end = start + len(said)

    for event in events:
        if isinstance(event, yaml.NodeEvent):
            yield from value(event, ())


def _marks(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark and event.end_mark
    return event.start_mark.index, event.end_mark.index


class _Toml:
    """No library says where in a TOML file a key stands."""

    def __init__(self, text: bytes) -> None:
        self._tokens = [each for each in _TOML_TOKEN.finditer(text + b"\n") if each[1]]
        self._at = self._end = 0
        # How many tables each `[[name]]` has had so far.
        self._counts: dict[Name, int] = {}

    def keys(self) -> Iterator[Key]:
        while self._skip(b"\n") < len(self._tokens):
            start = self._tokens[self._at].start()
            table = self._heading() if self._next == b"[" else ()
            while self._skip(b"\n") < len(self._tokens) and self._next != b"[":
                yield from self._pair(table)
            # `[tool.ruff.lint]` is a part of `tool.ruff` as well.
            yield from ((table[:n], start, self._end) for n in range(1, len(table) + 1))

    @property
    def _next(self) -> bytes:
        return self._tokens[self._at][1]

    def _take(self) -> bytes:
        token = self._tokens[self._at]
        self._at, self._end = self._at + 1, token.end()
        return token[1]

    def _skip(self, *texts: bytes) -> int:
        while self._at < len(self._tokens) and self._next in texts:
            self._at += 1
        return self._at

    def _name(self, until: bytes) -> Name:
        parts = []
        while (part := self._take()) != until:
            if part == b"\n":
                raise ValueError("not TOML")
            if part != b".":
                parts.append((part[1:-1] if part[:1] in b"\"'" else part).decode())
        return tuple(parts)

    def _heading(self) -> Name:
        is_listed = -self._at + self._skip(b"[") == 2
        written, table = self._name(until=b"]"), Name()
        for number, part in enumerate(written, 1):
            table += (part,)
            if is_listed and number == len(written):
                self._counts[table] = self._counts.get(table, 0) + 1
                self._take()
            if table in self._counts:
                table += (str(self._counts[table] - 1),)
        return table

    def _pair(self, table: Name) -> Iterator[Key]:
        start = self._tokens[self._at].start()
        name = table + self._name(until=b"=")
        yield from self._value(name)
        yield from ((name[:n], start, self._end) for n in range(len(table) + 1, len(name) + 1))

    def _value(self, name: Name) -> Iterator[Key]:
        closer = {b"[": b"]", b"{": b"}"}.get(self._take())
        if closer is None:
            while self._next not in (b"\n", b",", b"]", b"}"):
                self._take()
            return
        position = 0
        while self._tokens[self._skip(b"\n", b",")][1] != closer:
            if closer == b"}":
                yield from self._pair(name)
            else:
                own, start = (*name, str(position)), self._tokens[self._at].start()
                yield from self._value(own)
                yield own, start, self._end
                position += 1
        self._take()


_READERS: dict[str, Callable[[bytes], Iterator[Key]]] = {
    ".json": _json,
    ".jsonc": _json,
    ".yml": _yaml,
    ".yaml": _yaml,
    ".toml": lambda text: _Toml(text).keys(),
}
