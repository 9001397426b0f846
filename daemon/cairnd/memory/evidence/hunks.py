"""The hunks of a unified diff. One that is too long keeps the lines that matter most."""

from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, groupby
from typing import NamedTuple

from cairn_common.wording import counted
from cairnd.memory.evidence.locating import MOST_ALIGNED_LINES, Lines

MOST_ROWS = 400
CONTEXT_ROWS = 3
# `old` or `new`, and a line's number in that version of the file.
Place = tuple[str, int]


class Text(NamedTuple):
    """Lines are compared as they are and shown masked, so a changed secret shows as changed."""

    first_line: int
    lines: Lines
    shown: Sequence[str]


class _Row(NamedTuple):
    hunk: int
    sign: str
    # On a side that lacks the row, this is the line that comes next.
    old: int
    new: int
    text: str

    @property
    def place(self) -> Place:
        return ("old", self.old) if self.sign == "-" else ("new", self.new)


def hunks_of(before: Text, after: Text, wanted: Collection[Place] = ()) -> list[str]:
    """The diff's lines, without the two that name its sides. It says where it leaves rows out."""
    start = _start_of_comparison(before.lines, after.lines)
    rows = [*_rows(before, after, start)]
    kept = _kept(rows, wanted)
    lines = []
    for hunk, run in groupby(rows, key=lambda row: row.hunk if row in kept else None):
        part = [*run]
        lines += [f"({counted(len(part), 'line')} left out)"] if hunk is None else _hunk(part)
    if max(len(before.lines), len(after.lines)) > start + MOST_ALIGNED_LINES:
        lines.append("(the rest is left out)")
    return lines


def _start_of_comparison(old: Lines, new: Lines) -> int:
    """Only so many lines can be aligned in time, so a long text's unchanged start is passed by."""
    if max(len(old), len(new)) <= MOST_ALIGNED_LINES:
        return 0
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return max(next(differing, min(len(old), len(new))) - CONTEXT_ROWS, 0)


def _rows(before: Text, after: Text, start: int) -> Iterator[_Row]:
    old, new = (side.lines[start : start + MOST_ALIGNED_LINES] for side in (before, after))

    def row(hunk: int, sign: str, in_old: int, in_new: int) -> _Row:
        in_old, in_new = start + in_old, start + in_new
        text = after.shown[in_new] if sign == "+" else before.shown[in_old]
        return _Row(hunk, sign, before.first_line + in_old, after.first_line + in_new, text)

    for number, hunk in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes()):
        for action, old_start, old_end, new_start, new_end in hunk:
            olds, news = range(old_start, old_end), range(new_start, new_end)
            if action == "equal":
                yield from (row(number, " ", *both) for both in zip(olds, news, strict=True))
            else:
                yield from (row(number, "-", each, new_start) for each in olds)
                yield from (row(number, "+", old_end, each) for each in news)


def _kept(rows: Sequence[_Row], wanted: Collection[Place]) -> set[_Row]:
    """The wanted rows, then those around them, and then as many from the top as will fit."""
    found = [at for at, row in enumerate(rows) if row.place in wanted]
    around = (at + step for at in found for step in range(-CONTEXT_ROWS, CONTEXT_ROWS + 1))
    ranked = dict.fromkeys(chain(found, around, range(len(rows))))
    return set([rows[at] for at in ranked if 0 <= at < len(rows)][:MOST_ROWS])


def _hunk(rows: Sequence[_Row]) -> list[str]:
    old = _range(rows[0].old, sum(row.sign != "+" for row in rows))
    new = _range(rows[0].new, sum(row.sign != "-" for row in rows))
    return [f"@@ -{old} +{new} @@", *(row.sign + row.text for row in rows)]


def _range(first: int, count: int) -> str:
    if count == 0:
        return f"{first - 1},0"
    return str(first) if count == 1 else f"{first},{count}"
