"""Adds to and removes from a settings file's text, and leaves every other character as it is.

Adding only ever inserts, so that it can be undone exactly.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import tomlkit
import tree_sitter_json
from tree_sitter import Language, Node, Parser

Path = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|//[^\n]*|/\*.*?\*/', re.DOTALL)


class SettingsText:
    """The text as UTF-8. Reading `value` raises a ValueError if it cannot be parsed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        # The offset and length of each insertion, in the order in which they were made.
        self.insertions: list[tuple[int, int]] = []
        self._line_end = b"\r\n" if b"\r\n" in data else b"\n"

    @property
    def value(self) -> dict[str, Any]:
        raise NotImplementedError

    def add(self, path: Path, value: object) -> None:
        """Set a key that is absent, with any keys above it. A last part of -1 appends to a list."""
        raise NotImplementedError

    def remove(self, path: Path) -> None:
        raise NotImplementedError

    def add_first_line(self, line: str) -> None:
        """But after a schema's address, which must stay first."""
        schema = re.match(rb"#:schema.*\n", self.data)
        self._insert(schema.end() if schema else 0, f"{line}\n")

    def remove_line(self, line: str) -> None:
        self.data = re.sub(rb"(?m)^%b\r?\n" % re.escape(line.encode()), b"", self.data)

    def _insert(self, offset: int, text: str) -> None:
        new = text.encode().replace(b"\n", self._line_end)
        self.data = self.data[:offset] + new + self.data[offset:]
        self.insertions.append((offset, len(new)))


class TomlText(SettingsText):
    @property
    def value(self) -> dict[str, Any]:
        return tomllib.loads(self.data.decode())

    def add(self, path: Path, value: object) -> None:
        table = tomlkit.dumps(_nested(path, value))
        self._insert(len(self.data), f"\n{table}" if self.data else table)

    def remove(self, path: Path) -> None:
        """Its tables and dotted keys go, wherever they stand. Comment lines are the user's."""
        kept: list[str] = []
        table: list[str] = []
        for statement in _statements(self.data.decode()):
            keys = _keys_of(tomllib.loads(statement))
            is_header = statement.lstrip().startswith("[")
            if is_header:
                table, keys = keys, []
            elif keys and [*table, *keys] == list(path[:-1]):
                statement = _without(statement, path[len(table) :])
            if not (is_header or keys) or [*table, *keys][: len(path)] != list(path):
                kept.append(statement)
            elif is_header and kept and not kept[-1].strip():
                kept.pop()
        self.data = "".join(kept).encode()


class JsonText(SettingsText):
    """JSON, which may have comments."""

    @property
    def value(self) -> dict[str, Any]:
        text = _STRING_OR_COMMENT.sub(_without_comment, self.data.decode())
        value = json.loads(text, parse_constant=_refuse) if text.strip() else {}
        if not isinstance(value, dict):
            raise ValueError("it holds no JSON object")
        return value

    def add(self, path: Path, value: object) -> None:
        if not _members(self._tree()):
            self._insert(len(self.data), "\n{}\n" if self.data.strip() else "{}\n")
        container, key, rest = self._top(), path[0], path[1:]
        while rest and (member := _member(container, key)):
            container, key, rest = _value_of(member), rest[0], rest[1:]
        outer = self._indent_at(container)
        members = _members(container)
        inner = self._indent_at(members[-1]) if members else outer + self._indent_step()
        # After any comments, so that each stays with what it is about.
        end = container.children[-2].end_byte
        is_one_line = b"\n" not in self.data[container.start_byte : container.end_byte]
        indent = None if members and is_one_line else self._indent_step()
        text = json.dumps(_nested(rest, value), ensure_ascii=False, indent=indent)
        text = text if key == -1 else f"{json.dumps(key)}: {text}"
        if indent is None:
            self._insert(end, f" {text}")
        else:
            closing = f"\n{outer}" if is_one_line else ""
            self._insert(end, f"\n{text}".replace("\n", f"\n{inner}") + closing)
        if members:
            self._insert(members[-1].end_byte, ",")

    def remove(self, path: Path) -> None:
        container = self._top()
        for key in path[:-1]:
            container = _value_of(_member(container, key))
        member = _member(container, path[-1])
        assert member and member.prev_sibling
        commas = [child for child in container.children if child.type == ","]
        after = [comma for comma in commas if comma.start_byte >= member.end_byte]
        start = member.prev_sibling.end_byte
        if member.prev_sibling.type == "comment" and (after or not self._ends_line(member)):
            start = member.start_byte  # Or the comment would swallow what follows.
        cuts = [(start, member.end_byte)]
        cuts += [(comma.start_byte, comma.end_byte) for comma in after[:1] or commas[-1:]]
        for start, end in sorted(cuts, reverse=True):
            self.data = self.data[:start] + self.data[end:]

    def _tree(self) -> Node:
        data = re.sub(rb"(?<=\d[eE])\+", b"0", self.data)  # The grammar does not know `1e+21`.
        return Parser(Language(tree_sitter_json.language())).parse(data).root_node

    def _top(self) -> Node:
        return _members(self._tree())[0]

    def _ends_line(self, node: Node) -> bool:
        return self.data[node.end_byte :].lstrip(b" \t\r").startswith(b"\n")

    def _indent_at(self, node: Node) -> str:
        line = self.data[self.data.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
        return line[: len(line) - len(line.lstrip())].decode()

    def _indent_step(self) -> str:
        members = _members(self._top())
        return (self._indent_at(members[0]) if members else "") or "  "


def _nested(path: Path, value: Any) -> Any:
    for key in reversed(path):
        value = [value] if key == -1 else {key: value}
    return value


def _statements(text: str) -> Iterator[str]:
    """TOML's lines, with those joined that hold one value."""
    statement = ""
    for line in re.findall(".*\n|.+", text):
        statement += line
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(statement)
            yield statement
            statement = ""


def _keys_of(value: object) -> list[str]:
    """The dotted key of a parsed statement."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        return [key, *_keys_of(inner)]
    return []


def _without(statement: str, path: Path) -> str:
    """For a member of an inline table."""
    document = tomlkit.parse(statement)
    table: Any = document
    for key in path[:-1]:
        table = table.get(key, {})
    table.pop(path[-1], None)
    return document.as_string()


def _without_comment(found: re.Match[str]) -> str:
    """Blanks take its place, so that an error names the right line and column."""
    return found[0] if found[0][0] == '"' else re.sub(".", " ", found[0])


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _members(container: Node) -> list[Node]:
    return [child for child in container.named_children if child.type != "comment"]


def _member(container: Node, key: str | int) -> Node | None:
    members = _members(container)
    if isinstance(key, int):
        return members[key]
    # Of two equal keys, the last one counts.
    named = (pair for pair in reversed(members) if json.loads(pair.children[0].text or "") == key)
    return next(named, None)


def _value_of(member: Node | None) -> Node:
    assert member
    return member.child_by_field_name("value") or member
