"""A range of lines. The index's workers need it without the parsers."""

from typing import NamedTuple


class Span(NamedTuple):
    """Lines, from 1 and inclusive."""

    first: int
    last: int

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
