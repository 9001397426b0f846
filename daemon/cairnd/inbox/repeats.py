"""Finds the texts that say much the same, without comparing each with every other. Pure."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from cairnd.text.everyday import EVERYDAY_TERMS

T = TypeVar("T")

# A text is looked for under its rarest terms, and there among the first that had each.
TERMS_TRIED = 4
TRIED_PER_TERM = 12
FEWEST_SHARED = 2


class Repeats(Generic[T]):
    """Two gists are alike if they have this share of terms in common, and neither alone says no."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._same: dict[frozenset[str], list[T]] = {}
        self._by_term: defaultdict[str, list[frozenset[str]]] = defaultdict(list)

    def add(self, gist: frozenset[str], owner: T) -> None:
        if gist <= EVERYDAY_TERMS:  # "Go ahead" is said again and again, about anything.
            return
        if gist not in self._same:
            self._same[gist] = []
            for term in gist:
                self._by_term[term].append(gist)
        self._same[gist].append(owner)

    def like(self, gist: frozenset[str]) -> Iterator[T]:
        """The owners of the same gist come first."""
        yield from self._same.get(gist, ())
        lists = sorted(filter(None, map(self._by_term.get, sorted(gist))), key=len)[:TERMS_TRIED]
        size, half, says_no = len(gist), self._share / 2, "not" in gist
        for other in dict.fromkeys(each for own in lists for each in own[:TRIED_PER_TERM]):
            if (
                len(shared := gist & other) >= half * (size + len(other))
                and len(shared) >= FEWEST_SHARED + says_no
                and ("not" in other) == says_no
                and not shared <= EVERYDAY_TERMS
                and other != gist
            ):
                yield from self._same[other]
