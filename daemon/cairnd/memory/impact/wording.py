"""What a claim says about code: its words, the values it states, and the lines that show it."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from cairnd.memory.impact.statements import NAME, Passage, Statement, Version
from cairnd.text.query import is_stop_word
from cairnd.text.terms import stem

# A line shows the claim if it scores this share of the best line's score.
LEAST_SHARE = 0.6
# Of a word that the claim writes as code, against one of its prose.
CODE_WEIGHT = 1.5
# Of a word in a message. A long one shares words with any claim.
SENTENCE_WEIGHT = 0.5

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_SPAN = re.compile(r"`+([^`]+)`+|\"([^\"]+)\"|(?<!\w)'([^']+)'(?!\w)")
_NUMBER = re.compile(r"(?<![\w.])(?:0[xob][\da-fA-F_]+|\d+(?:[_,]\d{3})*(?:\.\d+)*)")
_LITERAL = re.compile(
    r"(0[xob][\da-f_]+|\d[\d_]*(?:\.\d*)?(?:e[-+]?\d+)?)(?:[ulfdn]+|[uif]\d+|[ui]size)?"
)
# An underscore, an inner capital or a call: prose has no such word.
_CODE_LIKE = re.compile(r"\b(?:[^\W\d]\w*_\w+|_\w+|[A-Za-z]*[a-z][A-Z][a-z]\w*|[^\W\d]\w*(?=\(\)))")
_DENIED = re.compile(
    r"(?:\b(?:not|no|never|without|nor|instead of|rather than|no longer|was|formerly)|n't)"
    r"(?: \w+){0,2} \W{0,2}\Z",
    re.IGNORECASE,
)
_SWEEPING = re.compile(
    r"\b(?:only|never|no|not|none|nothing|always|exactly|all|every|any|without|sole|just)\b|n't\b",
    re.IGNORECASE,
)
_COUNTS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_SPELLED = re.compile(rf"\b(?:{'|'.join(_COUNTS)})\b", re.IGNORECASE)
_BOOLEAN = re.compile(r"\b(?:[Tt]rue|[Ff]alse)\b")
_NOT_COMPARED = str.maketrans("'", '"', " \t\r\n,;")


class Value(NamedTuple):
    """A number, a string or a name, as the claim writes it."""

    text: str
    number: float | None = None


class Wording:
    def __init__(self, claim: str) -> None:
        self.words = {
            word
            for each in re.findall(r"\w+", claim)
            if not is_stop_word(each)
            for word in words_in(each)
        }
        self.words.update(w for span in _SPAN.finditer(claim) for w in words_in(span[0]))
        self.values = [*dict.fromkeys(_values(claim))]
        self.code_words = {word for value in self.values for word in words_in(value.text)}
        self.names = set(NAME.findall(claim))
        # It says what the code lacks, or all that it does, so an addition can make it false.
        self.is_sweeping = _SWEEPING.search(claim) is not None


@lru_cache(maxsize=4096)
def words_in(text: str) -> tuple[str, ...]:
    """Stems, with names split into their parts."""
    parts = (part for part in _PART.findall(text) if len(part) > 1 or part.isdigit())
    return tuple({*map(stem, parts)})


def number_in(text: str) -> float | None:
    """The value of a literal such as `1_024`, `0x400` or `30L`."""
    if found := _LITERAL.fullmatch(text.lower()):
        with suppress(ValueError, OverflowError):
            digits = found[1].replace("_", "")
            return float(int(digits, 0) if digits[1:2] in ("x", "o", "b") else digits)
    return None


def _values(claim: str) -> Iterator[Value]:
    def stated(found: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
        """In "does not use `x`", the loss of `x` contradicts nothing."""
        return (e for e in found if not _DENIED.search(claim, max(e.start() - 60, 0), e.start()))

    for found in stated(_NUMBER.finditer(claim)):
        yield Value(found[0], number_in(found[0].replace(",", "")))
    for found in stated(_SPELLED.finditer(claim)):
        yield Value(found[0], _COUNTS.index(found[0].lower()) + 1)
    yield from (Value(found[0]) for found in stated(_BOOLEAN.finditer(claim)))
    for span in stated(_SPAN.finditer(claim)):
        inside = span[span.lastindex or 0].strip("\"'")
        if number_in(inside) is None:
            yield Value(inside)
        if span[1]:
            yield from map(Value, re.findall(r"\b[^\W\d]\w+", inside))
    prose = _SPAN.sub(lambda span: " " * len(span[0]), claim)
    yield from (Value(found[0]) for found in stated(_CODE_LIKE.finditer(prose)))


def lines_quoted(quote: str, lines: Iterable[tuple[int, bytes]]) -> set[int]:
    """Wherever the quote stands among these numbered lines, whatever its layout."""
    bare = [(n, line.decode(errors="replace").translate(_NOT_COMPARED)) for n, line in lines]
    text, found, end = "".join(each for _, each in bare), set(), 0
    wanted = re.escape(quote.translate(_NOT_COMPARED))
    places = [each.span() for each in re.finditer(wanted, text)] if wanted else []
    for number, each in bare if places else ():
        start, end = end, end + len(each)
        if any(a < end and start < b for a, b in places):
            found.add(number)
    return found


class LineWords:
    """Finds the lines of one version that show a claim, by the words that they share."""

    def __init__(self, version: Version) -> None:
        *constants, own = version.passages
        shared = version.code.shared
        self._places = [shared((_places, each), partial(_places, each)) for each in constants]
        self._places.append(_places(own))
        self._lines = len({token.line for token in version.tokens})
        wrapped = (each for each in version.statements if len(each.lines) > 1)
        self._wrapped = {line: each for each in wrapped for line in each.lines}

    def showing(self, wording: Wording) -> set[int]:
        found: dict[str, dict[int, float]] = {}
        for places in self._places:
            for word in places.keys() & wording.words:
                found.setdefault(word, {}).update(places[word])
        scores: dict[int, float] = {}
        # A long call or list may have each of the claim's words on another line.
        together: dict[Statement, dict[str, float]] = {}
        for word in sorted(found):
            rarity = math.log(1 + self._lines / len(found[word]))
            rarity *= CODE_WEIGHT if word in wording.code_words else 1
            for line, weight in found[word].items():
                scores[line] = scores.get(line, 0) + rarity * weight
                if statement := self._wrapped.get(line):
                    together.setdefault(statement, {})[word] = rarity * weight
        best = max(scores.values(), default=0)
        lines = {line for line, score in scores.items() if score >= LEAST_SHARE * best}
        for statement, words in together.items():
            if sum(words.values()) >= best:
                lines |= statement.lines & scores.keys()
        return lines


def _places(passage: Passage) -> dict[str, dict[int, float]]:
    """For each word, the lines that have it, and how much it counts there."""
    places: dict[str, dict[int, float]] = {}
    for statement in passage.statements:
        # A claim names its function to say what it is about, and not which line shows it.
        own_name = None if statement.parent else passage.signatures.get(statement)
        for token in statement.tokens:
            for word in words_in(token.text) if token.text != own_name else ():
                lines = places.setdefault(word, {})
                weight = SENTENCE_WEIGHT if token.is_sentence else 1
                lines[token.line] = max(weight, lines.get(token.line, 0))
    return places
