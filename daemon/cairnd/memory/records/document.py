"""Edits a record's text in place. Every line that is not the subject of an edit stays as it is."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from yaml.events import ScalarEvent

from cairnd.memory.records.body import CLAIMS_HEADING, REMARK, heading_name
from cairnd.memory.records.front_matter import FrontMatter, read_front_matter
from cairnd.memory.records.header import is_full_record
from cairnd.memory.records.markdown import Block, read_blocks
from cairnd.memory.records.parse import parse_record, with_line_feeds
from cairnd.memory.records.record import Claim, Record
from cairnd.memory.records.rendering import Scalar, Value, entry_lines, inline, title_line
from cairnd.memory.records.yaml_tree import Fields, Place

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_HASHES = re.compile(r"\s*#{1,6}(?:\s|$)")


class CannotEdit(Exception):
    """The text says why."""


class Document:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._lines: list[str] = _LINE.findall(text)
        self._newline = next((end for line in self._lines if (end := _ending(line))), "\n")

    @property
    def text(self) -> str:
        return "".join(self._lines)

    @property
    def record(self) -> Record:
        return parse_record(self.text, self._name)

    @property
    def is_full_record(self) -> bool:
        return is_full_record(self._front().fields)

    def has(self, key: str) -> bool:
        return key in self._front().fields

    def set(self, key: str, value: Scalar | Sequence[str]) -> None:
        self._set(self._top(), key, value)
        if not self.has(key):
            raise CannotEdit(f"`{key}` would not be read back")

    def remove(self, key: str) -> None:
        if key in (fields := self._front().fields):
            place = fields.place_of(key)
            self._splice(place.key.start_mark.line, self._line_after(place), [])

    def set_in_source(self, position: int, key: str, value: Scalar, after: str) -> None:
        """By position, because a broken record's sources may lack ids or share them."""
        entries = self._top()["sources"]
        entries = entries if isinstance(entries, list) else [entries]
        self._set([e for e in entries if isinstance(e, Fields)][position], key, value, after)

    def append(self, key: str, entry: Mapping[str, Value]) -> None:
        """Add to `sources` or `relations`."""
        fields, lines = self._top(), entry_lines(entry)
        entries = fields.get(key)
        if entries and isinstance(entries, list):
            place = fields.place_of(key)
            if getattr(place.first, "flow_style", None) is not False:
                raise CannotEdit(f"`{key}` is not a list with a dash before each entry")
            dash = next(
                line
                for line in self._lines[place.key.start_mark.line + 1 :]
                if line.lstrip().startswith("-")
            )
            indent = " " * dash.index("-")
            self._insert(self._line_after(place), [indent + line for line in lines])
            return
        if isinstance(entries, Fields):
            raise CannotEdit(f"`{key}` is not a list")
        self._set(fields, key, "")
        place = self._top().place_of(key)
        self._replace_value(place, "")
        indent = " " * (place.key.start_mark.column + 2)
        self._insert(place.key.start_mark.line + 1, [indent + line for line in lines])

    def set_title(self, title: str) -> None:
        at = self.record.title_line
        heading = next((b for b in self._blocks() if b.kind == "heading" and b.line == at), None)
        if heading is not None:
            is_underlined = not _HASHES.match(self._lines[at - 1])
            stop = at - 1 + len(heading.lines) + is_underlined
            self._splice(at - 1, stop, ["#" * (heading.level - 1) + title_line(title)])
        elif not self.has("title"):
            front = self._front()
            at = front.body_line if front.body_start else 0
            self._insert(at, ["", title_line(title)] if at else [title_line(title), ""])
        if self.record.title != title:
            self.set("title", title)

    def add_claims(self, lines: list[str]) -> None:
        claims = self.record.claims
        headings = (block for block in self._blocks() if block.kind == "heading")
        if claims:
            at, lead = self._end_of_item(claims[-1]), []
        elif heading := next((h for h in headings if heading_name(h) == CLAIMS_HEADING), None):
            at, lead = heading.line, [""]
        else:
            at, lead = len(self._lines), ["", "## Claims", ""]
        # Text on the very next line would be read as the claim's own.
        gap = [""] if "".join(self._lines[at : at + 1]).strip() else []
        self._insert(at, [*lead, *lines, *gap])
        if len(self.record.claims) != len(claims) + sum(line[0] == "-" for line in lines):
            raise CannotEdit("new claims would not be read as claims; is a code fence left open?")

    def replace_claims(self, lines: list[str]) -> None:
        for claim in self.record.claims:
            if claim["quotes"] or claim["overruled"]:
                self.set_remarks(claim["ordinal"], [])
        old = self.record.claims
        for claim in reversed(old):
            self._splice(claim["line"] - 1, claim["last_line"], lines if claim is old[0] else [])
        if not old:
            self.add_claims(lines)

    def set_claim(self, ordinal: int, line: str) -> None:
        claim = self.record.claims[ordinal - 1]
        indent = " " * _indent(self._lines[claim["line"] - 1])
        self._splice(claim["line"] - 1, claim["last_line"], [indent + line])

    def set_remarks(self, ordinal: int, lines: list[str]) -> None:
        """In place of the claim's quotes and its reason for overruling. Other remarks stay."""
        claim = self.record.claims[ordinal - 1]
        own = range(claim["last_line"] + 1, self._end_of_item(claim) + 1)
        for block in reversed(self._blocks()):
            if block.kind == "item" and block.line in own and REMARK.fullmatch(block.text):
                del self._lines[block.line - 1 : block.line - 1 + len(block.lines)]
        indent = " " * _indent(self._lines[claim["line"] - 1])
        self._insert(claim["last_line"], [indent + line for line in lines])

    def _end_of_item(self, claim: Claim) -> int:
        """Past the remarks and the code that are indented under it."""
        depth, last = _indent(self._lines[claim["line"] - 1]), claim["last_line"]
        for number, line in enumerate(self._lines[last:], last + 1):
            if line.strip():
                if _indent(line) <= depth:
                    break
                last = number
        return last

    def _front(self) -> FrontMatter:
        front = read_front_matter(with_line_feeds(self.text))
        if front.is_toml:
            raise CannotEdit("its header is TOML")
        if front.problems:
            raise CannotEdit(f"line {front.problems[0].line}: {front.problems[0].reason}")
        return front

    def _top(self) -> Fields:
        if not self._front().body_start:
            self._insert(0, ["---", "---", ""])
        return self._front().fields

    def _blocks(self) -> list[Block]:
        front = self._front()
        return read_blocks(with_line_feeds(self.text)[front.body_start :], front.body_line)

    def _set(self, fields: Fields, key: str, value: Any, after: str | None = None) -> None:
        if fields.is_inline:
            raise CannotEdit(f"line {fields.line} has its keys between braces")
        if key in fields:
            self._replace_value(fields.place_of(key), inline(value))
            return
        if after not in fields:
            after = max(fields, key=fields.line_of, default=None)
        if after is None:
            self._insert(self._front().body_line - 1, [f"{key}: {inline(value)}"])
            return
        place = fields.place_of(after)
        line = f"{' ' * place.key.start_mark.column}{key}: {inline(value)}"
        self._insert(self._line_after(place), [line])

    def _replace_value(self, place: Place, written: str) -> None:
        key_end, end = place.key.end_mark, place.last.end_mark
        start_line, last_line = key_end.line, self._line_after(place) - 1
        line = self._lines[start_line]
        if not (colon := line.find(":", key_end.column) + 1):
            raise CannotEdit(f"line {start_line + 1} is not of the form `key: value`")
        first = place.first.start_mark
        is_empty = isinstance(place.first, ScalarEvent) and first.index == end.index
        is_beside_key = first.line == start_line and not is_empty and written
        space = " " if written else ""
        head = line[: first.column] if is_beside_key else line[:colon] + space
        last = self._lines[last_line].rstrip("\r\n")
        # A comment after the value stays.
        tail = last[colon if is_empty else end.column :] if end.line == last_line else ""
        self._splice(start_line, last_line + 1, [head + written + tail])

    def _line_after(self, place: Place) -> int:
        """A literal block ends at the start of the next line, and anything else within its last."""
        end = place.last.end_mark
        return int(end.line + (end.column > 0))

    def _insert(self, at: int, lines: list[str]) -> None:
        if at and not _ending(self._lines[at - 1]):
            self._lines[at - 1] += self._newline
        self._lines[at:at] = [line + self._newline for line in lines]

    def _splice(self, start: int, stop: int, lines: list[str]) -> None:
        written = [line + self._newline for line in lines]
        if written:
            written[-1] = lines[-1] + _ending(self._lines[stop - 1])
        self._lines[start:stop] = written


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
