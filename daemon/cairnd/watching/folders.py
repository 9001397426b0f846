"""A subscription's folders with the number of each one's watch, as sorted lists.

Eight worktrees of a large repository have 100,000 folders. In sets and dicts they took 70 MB.
"""

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator


class Folders:
    """Folders that are links to one place share a number."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._numbers = array("i")
        # The same pairs, in the order of their numbers.
        self._sorted_numbers = array("i")
        self._their_names: list[str] = []

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._place_of(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.copy())

    def __len__(self) -> int:
        return len(self._names)

    def within(self, places: Collection[str]) -> set[str]:
        """Those that are one of the places, or under one."""
        if "" in places:
            return set(self._names)
        found = {place for place in places if place in self}
        for place in places:
            # '0' is the character after '/'.
            first, last = (bisect_left(self._names, place + end) for end in "/0")
            found.update(self._names[first:last])
        return found

    def number_of(self, name: str) -> int | None:
        at = self._place_of(name)
        return None if at is None else self._numbers[at]

    def numbered(self, number: int) -> list[str]:
        numbers = self._sorted_numbers
        return self._their_names[bisect_left(numbers, number) : bisect_right(numbers, number)]

    def add(self, name: str, number: int) -> None:
        """The folder must not be here already."""
        name = sys.intern(name)  # Worktrees have the same folders, and so share the names.
        at = bisect_left(self._names, name)
        self._names.insert(at, name)
        self._numbers.insert(at, number)
        at = bisect_right(self._sorted_numbers, number)
        self._sorted_numbers.insert(at, number)
        self._their_names.insert(at, name)

    def pop(self, name: str) -> int | None:
        if (at := self._place_of(name)) is None:
            return None
        del self._names[at]
        number = self._numbers.pop(at)
        at = self._their_names.index(name, bisect_left(self._sorted_numbers, number))
        del self._sorted_numbers[at], self._their_names[at]
        return number

    def _place_of(self, name: str) -> int | None:
        at = bisect_left(self._names, name)
        return at if self._names[at : at + 1] == [name] else None
