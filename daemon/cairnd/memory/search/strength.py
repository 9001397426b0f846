"""Whether a record is likely to bear on the query.

A score only orders the records of one search. This measure can be held against a bar, in a
checkout of any size, because it counts words in units of the rarest that a checkout can have.

A word is worth 1 if only one record has it. A record earns part of each word's worth, and the
measure is that sum divided by the square root of the query's whole worth.
"""

import math
import re
from collections.abc import Collection

from cairnd.memory.search.plan import Role, Unit
from cairnd.memory.search.ranking import rarity
from cairnd.memory.search.retrieval import Hit, Search
from cairnd.text.everyday import EVERYDAY_TERMS, PROGRAMMING_TERMS

EVERYDAY_WEIGHT = 0.3
PROGRAMMING_WEIGHT = 0.5
USUAL_WORD, LONG_WORD = 6, 8
# A word earns half of its worth by occurring this often in a record of the usual length.
HALF_FREQUENCY = 2.0
LENGTH_PENALTY = 0.5
# A name from code earns this much more. So does an early word, as a record opens with its subject.
CREDIT = 0.3
OPENING_WORDS = 30
# In characters. So long a record has its counts damped to almost nothing anyway.
MOST_COUNTED = 100_000
ENOUGH = 0.665
# A sentence says less than the whole query, and a query has two such chances.
ENOUGH_FOR_A_SENTENCE = 0.8
RARE_NAME = 0.7
LONG_NAME = 11
# With the model, the cosine counts in full and the words' measure by this much.
WORDS_BESIDE_MEANING = 0.2
ENOUGH_WITH_MEANING = 0.57
# The model misses jargon, and a detail in a long passage. Words then suffice if it half agrees.
ENOUGH_BY_WORDS_MOSTLY, AGREEING_COSINE = 0.75, 0.3
# Little text gives few chance matches, so every bar is lower by this share. Sizes are in words.
LENIENCE, SMALL_MEMORY, USUAL_MEMORY = 0.15, 2000, 4000

_CODE_NAME = re.compile(r"[a-z0-9]_[a-z]|[a-z]{2}[A-Z][a-z]|\w/[\w-]+\.\w|[A-Z]{2}[-_][A-Z0-9]{2}")


class Strength:
    def __init__(self, search: Search) -> None:
        records = max(search.corpus.records, 1)
        smallness = (USUAL_MEMORY - search.corpus.words) / (USUAL_MEMORY - SMALL_MEMORY)
        self._bar = 1 - LENIENCE * min(max(smallness, 0), 1)
        respelled = {unit.typed for unit in search.respelled}
        self._worth = {
            unit: _weight(unit) * rarity(records, max(count, 1)) / rarity(records, 1)
            for unit, count in search.counts.items()
            if unit.needles and (count or unit.typed not in respelled)
        }
        self._ends = [[u for u in self._worth if u.spellings in end] for end in search.plan.ends]
        self._ends = [units for units in self._ends if _names_a_subject(units)]
        self._has_subject = _names_a_subject(self._worth)
        # Whoever quotes a phrase or writes an expression has said what a result is.
        self._is_exact = search.plan.expression is not None or search.quoted == search.plan.units
        self._names = {
            unit
            for unit in search.units
            if unit.role is Role.WORD and _CODE_NAME.search(unit.typed)
        }
        # A traceback is mostly noise, however well a record knows one of its functions or files.
        self._telling_names = [
            name
            for name in self._names
            if search.plan.is_page
            and self._worth[name] >= RARE_NAME
            and len(name.typed) >= LONG_NAME
        ]

    def is_strong(self, hit: Hit) -> bool:
        if self._is_exact or any(name in hit.score.matched for name in self._telling_names):
            return True
        if not self._has_subject:
            return False
        measure = self.of_words(hit) / self._bar
        if hit.score.cosine is None:
            return measure >= ENOUGH
        cosine = hit.score.cosine / self._bar
        if measure >= ENOUGH_BY_WORDS_MOSTLY and cosine >= AGREEING_COSINE:
            return True
        return cosine + WORDS_BESIDE_MEANING * measure >= ENOUGH_WITH_MEANING

    def has_every_word(self, hit: Hit) -> bool:
        return all(unit in hit.score.matched for unit in self._worth if unit.role is not Role.PIECE)

    def of_words(self, hit: Hit) -> float:
        """Like a cosine between the query's words and the record's, but not bounded by 1."""
        damping = HALF_FREQUENCY * (1 - LENGTH_PENALTY + LENGTH_PENALTY * hit.relative_length)
        opening = " ".join(
            ["", *hit.words[:MOST_COUNTED].split(None, OPENING_WORDS)[:OPENING_WORDS], ""]
        )
        terms, earned = hit.words[:MOST_COUNTED] + hit.parts[:MOST_COUNTED], {}
        for unit in hit.score.matched:
            count = sum(map(terms.count, unit.needles)) or 1
            is_telling = unit in self._names or any(map(opening.__contains__, unit.needles))
            earned[unit] = count / (count + damping) + CREDIT * is_telling

        def measure(units: Collection[Unit]) -> float:
            held = sum(self._worth[unit] * earned[unit] for unit in units if unit in earned)
            return held and held / math.sqrt(sum(self._worth[unit] for unit in units))

        discount = ENOUGH / ENOUGH_FOR_A_SENTENCE
        return max([measure(self._worth), *(discount * measure(end) for end in self._ends)])


def _weight(unit: Unit) -> float:
    term, weight = unit.spellings[0], unit.weight
    if term.isascii():  # The words that a language uses most are its shortest.
        weight *= math.sqrt(min(len(term), LONG_WORD) / USUAL_WORD)
    if term in EVERYDAY_TERMS:
        return weight * EVERYDAY_WEIGHT
    return weight * (PROGRAMMING_WEIGHT if term in PROGRAMMING_TERMS else 1)


def _names_a_subject(units: Collection[Unit]) -> bool:
    return any(unit.names_a_subject for unit in units)
