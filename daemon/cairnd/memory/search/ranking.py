"""Scores one record against a query. Pure.

A score has three parts. `record` is BM25 over the whole record, with the title counted more.
`passage` is for the best two paragraphs or claims, with part of the credit for their neighbours.
`nearness` is for words that stand close together, and for pairs in the query's order.
"""

import math
from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from cairnd.memory.search.plan import Unit

SATURATION = 1.2
LENGTH_PENALTY = 0.75
TITLE_FREQUENCY = 2
TITLE_WEIGHT = 0.4
BEST_PASSAGE_WEIGHT = 0.8
SECOND_PASSAGE_WEIGHT = 0.3
NEIGHBOUR_CREDIT = 0.5
NEARNESS_WEIGHT = 0.3
PAIR_WEIGHT = 0.7
# Two words can be common, and still rare side by side.
PAIR_BONUS = 0.5
STOP_WORD_PAIR_WEIGHT = 0.15
MOST_OCCURRENCES = 200

# Where an occurrence starts and ends, its unit's bit, and its passage.
_Place = tuple[int, int, int, int]


class Score(NamedTuple):
    total: float
    record: float
    passage: float
    nearness: float
    # The score of each passage that matches, by its number.
    passages: dict[int, float]
    matched: list[Unit]
    # With the model: its part of the total, and the passage that is nearest to the query.
    meaning: float = 0.0
    cosine: float | None = None
    nearest_passage: int | None = None

    def best_passages(self) -> list[int]:
        return sorted(self.passages, key=self.passages.__getitem__, reverse=True)


def rarity(records: int, containing: int) -> float:
    """Unlike FTS5's own, it stays above zero for a word in most of a small checkout's records."""
    return math.log(1 + (records - containing + 0.5) / (containing + 0.5))


class Ranker:
    def __init__(
        self, values: Mapping[Unit, float], terms_in_order: Sequence[str], slight: Container[Unit]
    ) -> None:
        """A `slight` unit is counted, but looked for only in passages that have another one."""
        self._units = [
            (unit, 1 << number, value, unit in slight)
            for number, (unit, value) in enumerate(values.items())
        ]
        self._value_of = _SetValues({bit: value for _, bit, value, _ in self._units})
        self._units.sort(key=itemgetter(3))
        value_of = {unit.spellings[0]: value for unit, value in values.items() if unit.needles}
        pairs: dict[str, float] = {}
        for one, other in pairwise(terms_in_order):
            known = [value_of[term] for term in (one, other) if term in value_of]
            if len(known) == 2:
                pairs[f" {one} {other} "] = PAIR_WEIGHT * (min(known) + PAIR_BONUS)
            elif known:
                pairs[f" {one} {other} "] = STOP_WORD_PAIR_WEIGHT * known[0]
        self._pairs = [*pairs.items()]

    def score(self, words: str, parts: str, relative_length: float) -> Score:
        """`words` and `parts` have a line for each passage, and the title's is the first."""
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)
        record = nearness = 0.0
        matched: list[Unit] = []
        held: dict[int, int] = {}
        places: list[_Place] = []
        for unit, bit, value, is_slight in self._units:
            frequency = 0.0
            for needle in unit.needles:
                if is_slight and held:
                    frequency += _counted(words, parts, needle, bit, held)
                    continue
                for text in (words, parts):
                    passage = previous = 0
                    at = text.find(needle)
                    while at >= 0 and frequency < MOST_OCCURRENCES:
                        passage += text.count("\n", previous, at)
                        frequency += 1 if passage else TITLE_FREQUENCY
                        held[passage] = held.get(passage, 0) | bit
                        if text is words:
                            places.append((at, at + len(needle), bit, passage))
                        previous, at = at, text.find(needle, at + 1)
            if frequency:
                matched.append(unit)
                record += value * frequency * (SATURATION + 1) / (frequency + damping)
        value_of, title = self._value_of, held.get(0, 0)
        record += TITLE_WEIGHT * value_of[title]
        passages, first, second = {}, 0.0, 0.0
        for number in sorted(held):
            # A passage gets part of the credit for words in the title and in those beside it.
            found = held[number]
            around = title | held.get(number - 1, 0) | held.get(number + 1, 0)
            score = passages[number] = (
                value_of[found] + NEIGHBOUR_CREDIT * value_of[around & ~found]
            )
            if score > second:
                first, second = (score, first) if score > first else (first, score)
        for pair, value in self._pairs:
            if pair in words:
                nearness += value
        if len(matched) > 1 and len(places) > 1:
            nearness += NEARNESS_WEIGHT * self._nearness(words, places)
        best = BEST_PASSAGE_WEIGHT * first + SECOND_PASSAGE_WEIGHT * second
        return Score(record + best + nearness, record, best, nearness, passages, matched)

    def _nearness(self, words: str, places: list[_Place]) -> float:
        """For each pair of units, how close they come within a passage."""
        places.sort()
        closest: dict[int, float] = {}
        for (_, end, one, passage), (start, _, other, same) in pairwise(places):
            if one != other and passage == same and start >= end - 1:
                value = min(self._value_of[one], self._value_of[other])
                value /= 1 + words.count(" ", end, start + 1)
                closest[one | other] = max(closest.get(one | other, 0), value)
        return sum(closest.values())


class _SetValues(dict[int, float]):
    """The value of a set of units, which is written as a number with a bit for each."""

    def __missing__(self, bits: int) -> float:
        lowest = bits & -bits
        value = self[bits] = self[lowest] + self[bits ^ lowest] if bits else 0.0
        return value


def _counted(words: str, parts: str, needle: str, bit: int, held: dict[int, int]) -> float:
    """The needle's frequency. The title and the passages in `held` get its bit if they have it."""
    frequency = 0
    for text in (words, parts):
        if count := text.count(needle):
            frequency += count
            lines = text.split("\n")
            for number in held:
                # `parts` ends with the last passage that has any.
                if number < len(lines) and needle in lines[number]:
                    held[number] |= bit
            if needle in lines[0]:
                held[0] = held.get(0, 0) | bit
                frequency += TITLE_FREQUENCY - 1
    return frequency
