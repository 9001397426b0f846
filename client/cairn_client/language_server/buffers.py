"""An editor's buffer, beside the saved file that the daemon's line numbers are about."""

import re
from difflib import SequenceMatcher
from functools import cached_property

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

# `str.splitlines` also splits at a form feed, which no editor does.
_LINE_END = re.compile(r"\r\n|\r|\n")


def lines_of(text: str) -> list[str]:
    return _LINE_END.split(text.removeprefix("\ufeff"))


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines are the same at the start of both."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


class Buffer:
    """A `row` is in the buffer and counts from 0. A `line` is in the file and counts from 1."""

    def __init__(self, uri: str, file: str, text: str, saved: str, codec: PositionCodec) -> None:
        self.uri = uri
        self.file = file
        self.rows = lines_of(text)
        self._saved = lines_of(saved)
        self._codec = codec

    @property
    def is_saved(self) -> bool:
        # Some editors show a final line feed that the file lacks.
        return "\n".join(self.rows).rstrip("\n") == "\n".join(self._saved).rstrip("\n")

    def row(self, number: int) -> str:
        return self.rows[number] if number < len(self.rows) else ""

    def before(self, position: lsp.Position) -> str:
        """The row's text up to the position, which is in the editor's units, such as UTF-16."""
        place = self._codec.position_from_client_units(self.rows, position)
        return self.row(position.line)[: place.character]

    def position(self, row: int, column: int) -> lsp.Position:
        return lsp.Position(row, self._codec.client_num_units(self.row(row)[:column]))

    def range_of(self, first_line: int | None, last_line: int | None = None) -> lsp.Range:
        """Where these lines of the file are in the buffer, without the first one's indentation."""
        first = self._rows_of(first_line or 1)[0]
        last = max(first, self._rows_of(last_line or first_line or 1)[1])
        indentation = len(self.row(first)) - len(self.row(first).lstrip())
        return lsp.Range(
            self.position(first, indentation), self.position(last, len(self.row(last)))
        )

    def _rows_of(self, line: int) -> tuple[int, int]:
        """The first and last row of what has become of a line."""
        for tag, start, end, new_start, new_end in self._edits:
            if start < line <= end:
                if tag == "equal" or end - start == new_end - new_start:
                    return (new_start + line - 1 - start,) * 2
                return min(new_start, len(self.rows) - 1), new_end - 1
        return (len(self.rows) - 1,) * 2

    @cached_property
    def _edits(self) -> list[tuple[str, int, int, int, int]]:
        # Edits mostly lie close together, and the matcher is slow on a long file.
        head = _alike(self._saved, self.rows)
        old, new = self._saved[head:], self.rows[head:]
        tail = _alike(old[::-1], new[::-1])
        old, new = old[: len(old) - tail], new[: len(new) - tail]
        return [
            ("equal", 0, head, 0, head),
            *(
                (tag, head + start, head + end, head + new_start, head + new_end)
                for tag, start, end, new_start, new_end in SequenceMatcher(
                    None, old, new
                ).get_opcodes()
            ),
            ("equal", head + len(old), len(self._saved), head + len(new), len(self.rows)),
        ]
