"""The original text around a match, with the matches in square brackets."""

import re
from bisect import bisect_right
from collections.abc import Collection
from heapq import nlargest
from itertools import accumulate
from typing import NamedTuple

from cairnd.text.terms import (
    BASE_FORMS,
    TOKEN,
    folded,
    has_unspaced,
    needle_for,
    parts_of,
    terms_by_chunk,
    words_of,
)

LONGEST = 320
# Of a longer text, only the few most promising blocks of this size are analysed.
BLOCK = 4000
MOST_BLOCKS = 3
LEAD_IN = 60
MOST_MARKED = 100


class Excerpt(NamedTuple):
    text: str
    # Where the brackets that mark matches are, since the text may have brackets of its own.
    marks: list[tuple[int, int]]
    # Line feeds in the passage before its first match.
    lines_down: int


class Marker:
    def __init__(self, spellings: Collection[str], longest: int = LONGEST) -> None:
        """Each spelling is terms between spaces. A final `*` makes it a prefix."""
        self._longest = longest
        terms = {term for spelling in spellings for term in spelling.split()}
        self._terms = frozenset(term for term in terms if not term.endswith("*"))
        self._prefixes = tuple(term[:-1] for term in terms if term.endswith("*"))
        # A phrase's words are marked only where they stand together.
        self._single = frozenset(s for s in spellings if " " not in s)
        self._phrases = [spelling for spelling in spellings if " " in spelling]

    def excerpt(self, passage: str) -> Excerpt:
        if len(passage) <= BLOCK:
            return self._in_block(passage, 0, len(passage))
        excerpts = (self._in_block(passage, *block) for block in self._promising_blocks(passage))
        return max(excerpts, key=lambda one: len({one.text[a:b].lower() for a, b in one.marks}))

    def _promising_blocks(self, passage: str) -> list[tuple[int, int]]:
        """Those with the most of the terms' first letters, which are quick to look for."""
        # A stem's last letter may not be the word's: `retri`, `retry`.
        terms = [*self._terms, *self._prefixes]
        starts = {term[:-1] if len(term) > 3 else term for term in terms}
        starts |= {form for form, base in BASE_FORMS.items() if base.startswith(tuple(starts))}

        def promise(start: int) -> int:
            block = folded(passage[start : start + BLOCK])
            return sum(one in block for one in starts)

        overlapping = range(0, len(passage), BLOCK - self._longest)
        return [(at, at + BLOCK) for at in nlargest(MOST_BLOCKS, overlapping, key=promise)]

    def _in_block(self, passage: str, first: int, last: int) -> Excerpt:
        lines_above, goes_on = passage.count("\n", 0, first), last < len(passage)
        passage = passage[first:last]
        chunks = passage.split()
        matching = self._matching(chunks)
        flat = " ".join(chunks)
        in_phrases = self._in_phrases(flat, chunks) if self._phrases and matching else None
        matches = self._spans(flat, matching, in_phrases)
        start, stop = _window(flat, matches, self._longest)
        text, done, lines_down = "…" if start or first else "", start, 0
        marks: list[tuple[int, int]] = []
        for begin, end in matches:
            if start <= begin and end <= stop:
                if not marks and "\n" in passage:
                    lines_down = _line_of_chunk(passage, flat.count(" ", 0, begin))
                text += flat[done:begin]
                marks.append((len(text), len(text) + end - begin + 1))
                text, done = f"{text}[{flat[begin:end]}]", end
        text += flat[done:stop] + ("…" if stop < len(flat) or goes_on else "")
        return Excerpt(text, marks, lines_above + lines_down)

    def _matching(self, chunks: list[str]) -> list[str]:
        terms, is_exact = self._terms, not self._prefixes
        return [
            chunk
            for chunk, own in zip(chunks, terms_by_chunk(chunks), strict=True)
            if (own in terms if is_exact and " " not in own else self._is_match(own, terms))
        ][:MOST_MARKED]

    def _in_phrases(self, flat: str, chunks: list[str]) -> dict[int, frozenset[str]]:
        """The terms to mark in each chunk that is part of a phrase, by the chunk's offset."""
        found: dict[int, frozenset[str]] = {}
        phrases = [p for p in self._phrases if not self._single.issuperset(p.split())]
        for analysed in (words_of, parts_of) if phrases else ():
            text = f" {analysed(flat)} "
            if not (present := [p for p in phrases if needle_for(p) in text]):
                continue
            ends = [*accumulate(len(analysed(chunk).split()) for chunk in chunks)]
            offsets = [0, *accumulate(len(chunk) + 1 for chunk in chunks)]
            for phrase in present:
                terms, at = phrase.split(), -1
                for _ in range(MOST_MARKED):
                    if (at := text.find(needle_for(phrase), at + 1)) < 0:
                        break
                    for number, term in enumerate(terms, text.count(" ", 0, at)):
                        offset = offsets[bisect_right(ends, number)]
                        found[offset] = found.get(offset, self._single) | {term}
        return found

    def _spans(
        self, flat: str, chunks: list[str], in_phrases: dict[int, frozenset[str]] | None
    ) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        padded, stop = f" {flat} ", 0
        for chunk in chunks:
            start = padded.index(f" {chunk} ", stop)
            stop = start + len(chunk)
            terms = self._terms if in_phrases is None else in_phrases.get(start, self._single)
            if terms is not self._terms and not self._holds_any(chunk, terms):
                continue
            found = []
            if not (chunk.isascii() and chunk.isalnum()):
                tokens = TOKEN.finditer(flat, start, stop)
                found = [span for token in tokens for span in self._in_token(token, terms)]
            for begin, end in found[:MOST_MARKED] or [(start, stop)]:
                # `src/db/pool.py` reads better in one pair of brackets than in four.
                gap = 0 if flat[begin - 1].isalnum() else 1
                if spans and spans[-1][1] >= max(begin - gap, start + 1):
                    begin = spans.pop()[0]
                spans.append((begin, end))
        return spans[:MOST_MARKED]

    def _in_token(self, token: re.Match[str], terms: frozenset[str]) -> list[tuple[int, int]]:
        if not has_unspaced(run := token[0]):
            return [token.span()] if self._holds_any(token[0], terms) else []
        return [
            (token.start() + at, token.start() + at + size)
            for at in range(len(run))
            for size in (1, 2)
            if at + size <= len(run) and run[at : at + size] in terms
        ]

    def _holds_any(self, text: str, terms: frozenset[str]) -> bool:
        return self._is_match(" ".join(terms_by_chunk(text.split())), terms)

    def _is_match(self, own: str, terms: frozenset[str]) -> bool:
        return any(term in terms or term.startswith(self._prefixes) for term in own.split())


def _line_of_chunk(passage: str, number: int) -> int:
    chunks_so_far = accumulate(len(line.split()) for line in passage.split("\n"))
    return next(line for line, count in enumerate(chunks_so_far) if count > number)


def _window(passage: str, matches: list[tuple[int, int]], longest: int) -> tuple[int, int]:
    """The stretch with the most different matches, cut between words."""
    if len(passage) <= longest:
        return 0, len(passage)

    def variety(match: tuple[int, int]) -> int:
        reach = match[0] + longest - LEAD_IN
        return len({passage[a:b].lower() for a, b in matches if match[0] <= a and b <= reach})

    first = max(matches, key=variety, default=(0, 0))[0]
    start = max(min(first - LEAD_IN, len(passage) - longest), 0)
    if start:
        start = passage.find(" ", start, first) + 1 or start
    stop = min(start + longest, len(passage))
    if stop < len(passage) and (space := passage.rfind(" ", stop - LEAD_IN, stop)) > 0:
        stop = space
    return start, stop
