"""The rows of a diff, with the parts marked that bear on a record's claims."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from cairn_client.api import typed
from cairn_common.record_view import Fields, by_source

# About as many rows as the box of a diff shows without scrolling.
ROWS_IN_VIEW = 20

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"-": "removed", "+": "added", " ": "same"}


class DiffLine(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    # Every second piece is marked.
    pieces: list[str]
    bears: bool = False


def diff_lines(source: typed.StaleSource, record: typed.StaleRecord) -> Iterator[DiffLine]:
    """Without the lines that name the sides."""
    changes = (each for claim in record["claims"] for each in by_source(claim["change"]))
    bearing = {
        line[:3]: line
        for change in changes
        if change["source_id"] == source["id"]
        for line in claim_lines(change)
    }
    lines = ((source["check"] and source["check"]["diff"]) or "").split("\n")
    hunks = [number for number, line in enumerate(lines) if _HUNK.match(line)]
    headings = {
        number
        for start in hunks
        if lines[start - 2].startswith("--- ") and lines[start - 1].startswith("+++ ")
        for number in (start - 2, start - 1)
    }
    old = new = 0
    for number, line in enumerate(lines):
        if hunk := _HUNK.match(line):
            if number != hunks[0] and not lines[number - 1].startswith("("):
                yield DiffLine("gap", None, None, ["⋯"])
            old, new = int(hunk[1]), int(hunk[2])
        elif number in headings:
            continue
        elif kind := _KINDS.get(line[:1]):
            place = kind, None if kind == "added" else old, None if kind == "removed" else new
            yield bearing.get(place) or DiffLine(*place, [line[1:]])
            old, new = old + (kind != "added"), new + (kind != "removed")
        else:
            yield DiffLine("gap", None, None, [line])


def claim_lines(change: Fields) -> Iterator[DiffLine]:
    for line in change["lines"]:
        pieces = _cut(line["text"], line["marks"])
        if line["side"] == "old":
            yield DiffLine("removed", line["line"], None, pieces, bears=True)
        else:
            yield DiffLine("added", None, line["line"], pieces, bears=True)


def dedented(lines: Sequence[DiffLine]) -> list[DiffLine]:
    """Without the indentation that they share, which on a phone takes half of the width."""
    shared = min((len(line.pieces[0]) - len(line.pieces[0].lstrip()) for line in lines), default=0)
    return [line._replace(pieces=[line.pieces[0][shared:], *line.pieces[1:]]) for line in lines]


def is_hard_to_scan(record: typed.StaleRecord) -> bool:
    """Then a claim's lines may be out of view, so they also stand beside the claim."""
    diffs = [source["check"]["diff"] or "" for source in record["sources"] if source["check"]]
    return any(diff.count("\n") > ROWS_IN_VIEW for diff in diffs)


def _cut(text: str, marks: Sequence[Sequence[int]]) -> list[str]:
    return [text[start:end] for start, end in pairwise([0, *chain(*marks), len(text)])]
