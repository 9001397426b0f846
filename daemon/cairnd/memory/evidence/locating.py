"""Finds cited text in a file's lines. Line ends do not count."""

import hashlib
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import accumulate

from cairnd.code.source import Code, Piece, code_of
from cairnd.memory.evidence.references import Reference, Span
from cairnd.memory.layout import SUFFIXES
from cairnd.memory.records.markdown import read_blocks
from cairnd.memory.records.parse import read_text
from cairnd.memory.records.record import Unreadable

CONTEXT_LINES = 20
MOST_OCCURRENCES = 50
MOST_HASHED_BYTES = 256 << 20
MOST_COMPARED_LINES = 20_000_000
MOST_ALIGNED_LINES = 3000

Lines = Sequence[bytes]
LineSet = dict[int, int]


def lines_of(data: bytes) -> list[bytes]:
    if data[:1] in (b"\xef", b"\xff", b"\xfe"):
        try:
            text, problem = read_text(data)
            data = data if problem else text.encode()
        except Unreadable:
            pass
    return data.splitlines()


def hash_of(lines: Lines) -> str:
    return "sha256:" + hashlib.sha256(b"\n".join(lines)).hexdigest()


def code_in(path: str, data: bytes) -> Code:
    return code_of(path, lines_of(data))


def pieces_in(code: Code, reference: Reference) -> list[Piece]:
    """What the reference points at in this version of its file. A range may overshoot the end.

    Only an ambiguous symbol gives more than one piece.
    """
    if reference.symbol and code.path.lower().endswith(SUFFIXES):
        section = _section(code.lines, reference.symbol)
        return [code.piece(section)] if section else []
    if reference.symbol:
        return code.find(reference.symbol)
    if reference.span is None:
        return [code.piece(Span(1, len(code.lines)))]
    first, last = max(reference.span.first, 1), min(reference.span.last, len(code.lines))
    return [code.piece(Span(first, last))] if first <= last else []


def span_in(lines: Lines, reference: Reference) -> Span | None:
    """From the first line that the reference points at to the last."""
    spans = [piece.span for piece in pieces_in(code_of(reference.path, lines), reference)]
    return Span(min(spans).first, max(span.last for span in spans)) if spans else None


def _section(lines: Lines, heading: str) -> Span | None:
    def slug(title: str) -> str:
        return re.sub(r"[\W_]+", "", title).casefold()

    blocks = read_blocks(b"\n".join(lines).decode(errors="replace"), 1)
    headings = [block for block in blocks if block.kind == "heading"]
    start = next((block for block in headings if slug(block.text) == slug(heading)), None)
    if start is None:
        return None
    later = (h.line - 1 for h in headings if h.line > start.line and h.level <= start.level)
    last = next(later, len(lines))
    while last > start.line and not lines[last - 1].strip():
        last -= 1
    return Span(start.line, last)


def text_at(lines: Lines, span: Span) -> Lines:
    return lines[span.first - 1 : span.last]


def find_by_hash(
    lines: Lines, wanted: str, near: Span, touching: Span | None = None
) -> Span | None:
    """The nearest run of lines, as long as `near`, that has this hash."""
    count = near.last - near.first + 1
    joined = memoryview(b"\n".join(lines))
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    digest, hashed = wanted.removeprefix("sha256:"), 0
    first, last = touching or (1, len(lines))
    indexes = range(max(first - count, 0), min(last, len(lines) - count + 1))
    for index in sorted(indexes, key=lambda i: abs(i + 1 - near.first)):
        window = joined[starts[index] : starts[index + count] - 1]
        if hashlib.sha256(window).hexdigest() == digest:
            return Span(index + 1, index + count)
        if (hashed := hashed + len(window)) > MOST_HASHED_BYTES:
            break
    return None


def follow(old: Lines, span: Span, new: Lines) -> Span | None:
    """Where the old span's text is now.

    A short text such as `return None` often has twins. When the file has lost one of them, the
    surrounding lines tell whether it was the cited one.
    """
    text = text_at(old, span)
    if text_at(new, span) == text:
        return span
    twins, found = occurrences(old, text, span), occurrences(new, text, span)
    if len(found) < len(twins):
        rivals = [twin for twin in twins[:MOST_OCCURRENCES] if twin != span]
        found = [
            place
            for place in found[:MOST_OCCURRENCES]
            if max(_agreement(old, twin, new, place) for twin in rivals)
            < _agreement(old, span, new, place)
        ]
    return max(found[:MOST_OCCURRENCES], key=partial(_agreement, old, span, new), default=None)


def edited_in_place(old: Lines, span: Span, new: Lines, copy: Span) -> Span | None:
    """Like lines between the old span's neighbours: the original, of which `copy` is only one."""
    text, above, below = text_at(old, span), old[: span.first - 1][-1:], old[span.last :][:1]
    starts = [each.first + 1 for each in occurrences(new, above, span)] if above else [1]
    for first in starts[:MOST_OCCURRENCES]:
        place = Span(first, first + len(text) - 1)
        if (
            place.last <= len(new)
            and (place.last < copy.first or copy.last < place.first)
            and new[place.last : place.last + 1] == below
            and _agreement(old, span, new, place) > _agreement(old, span, new, copy)
            and shared_words(text, text_at(new, place)) >= 0.5
        ):
            return place
    return None


def counterpart(old: Lines, span: Span, new: Lines) -> Span | None:
    """The lines that stand where the old span stood, or None when it was deleted."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    steps = [("equal", 0, head, 0, head)]
    if max(old_end, new_end) - head > MOST_ALIGNED_LINES:
        steps.append(("replace", head, old_end, head, new_end))
    else:
        middle = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes()
        steps += ((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle)
    steps.append(("equal", old_end, len(old), new_end, len(new)))
    kept: list[int] = []
    for _, old_start, old_stop, new_start, new_stop in steps:
        start, stop = max(old_start, span.first - 1), min(old_stop, span.last)
        if start < stop and new_start < new_stop:
            shift = new_start - old_start
            kept.append(min(start + shift, new_stop - 1))
            kept.append(new_stop - 1 if stop == old_stop else min(stop + shift, new_stop) - 1)
    return Span(kept[0] + 1, kept[-1] + 1) if kept else None


def line_set(lines: Lines) -> LineSet:
    """Each line's length by its hash, leaving out what a formatter would change."""
    bare = (line.translate(None, b" \t'\",") for line in lines)
    return {hash(line): len(line) for line in bare}


def similarity(old: LineSet, new: LineSet) -> float:
    """The share of their text that two files have in common, as git measures a rename."""
    shared = sum(old[line] for line in old.keys() & new.keys())
    return shared / max(sum(old.values()), sum(new.values()), 1)


def shared_words(old: Lines, new: Lines) -> float:
    before, after = (set(re.findall(rb"\w+", b" ".join(lines))) for lines in (old, new))
    return len(before & after) / max(len(before), len(after), 1)


def occurrences(lines: Lines, text: Lines, near: Span) -> list[Span]:
    """The nearest first."""
    starts = [index for index, line in enumerate(lines) if line == text[0]]
    starts.sort(key=lambda index: abs(index + 1 - near.first))
    return [
        Span(index + 1, index + len(text))
        for index in starts[: MOST_COMPARED_LINES // len(text) + 1]
        if lines[index : index + len(text)] == text
    ]


def _agreement(old: Lines, span: Span, new: Lines, place: Span) -> int:
    def before(lines: Lines, at: Span) -> Lines:
        return lines[max(at.first - 1 - CONTEXT_LINES, 0) : at.first - 1][::-1]

    def after(lines: Lines, at: Span) -> Lines:
        return lines[at.last : at.last + CONTEXT_LINES]

    return sum(_common_length(side(old, span), side(new, place)) for side in (before, after))


def _common_length(one: Lines, other: Lines) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
