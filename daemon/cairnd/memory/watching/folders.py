"""Sets of folders and of their watches, as sorted lists.

Eight worktrees of a large repository have 100,000 folders. In sets and dicts they took 70 MB.
"""

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator


class Folders:
    def __init__(self, names: Iterable[str] = ()) -> None:
        # Worktrees have the same folders, and so share the names.
        self._names = sorted(map(sys.intern, names))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.place_of(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def place_of(self, name: str) -> int | None:
        at = bisect_left(self._names, name)
        return at if self._names[at : at + 1] == [name] else None

    def add(self, name: str) -> int:
        """Returns its place."""
        if (at := self.place_of(name)) is None:
            self._names.insert(at := bisect_left(self._names, name), sys.intern(name))
        return at

    def discard(self, name: str) -> None:
        if (at := self.place_of(name)) is not None:
            del self._names[at]

    def within(self, places: Iterable[str]) -> set[str]:
        """Those that are one of the places, or under one."""
        found: set[str] = set()
        for place in places:
            # '0' is the character after '/'.
            first, last = (bisect_left(self._names, place + end) for end in "/0")
            found.update(self._names[first:last], [place] if place in self else ())
        return found


class Watches:
    """One reader's folders with the number of each one's watch. Linked folders share a number."""

    def __init__(self) -> None:
        self.folders = Folders()
        self._numbers = array("i")
        # The same pairs, in the order of their numbers.
        self._sorted_numbers = array("i")
        self._their_folders: list[str] = []

    def number_of(self, folder: str) -> int | None:
        at = self.folders.place_of(folder)
        return None if at is None else self._numbers[at]

    def folders_of(self, number: int) -> list[str]:
        numbers = self._sorted_numbers
        return self._their_folders[bisect_left(numbers, number) : bisect_right(numbers, number)]

    def add(self, folder: str, number: int) -> None:
        """The folder must have no watch."""
        self._numbers.insert(self.folders.add(folder), number)
        at = bisect_right(self._sorted_numbers, number)
        self._sorted_numbers.insert(at, number)
        self._their_folders.insert(at, sys.intern(folder))

    def pop(self, folder: str) -> int | None:
        if (at := self.folders.place_of(folder)) is None:
            return None
        self.folders.discard(folder)
        number = self._numbers.pop(at)
        at = self._their_folders.index(folder, bisect_left(self._sorted_numbers, number))
        del self._sorted_numbers[at], self._their_folders[at]
        return number
