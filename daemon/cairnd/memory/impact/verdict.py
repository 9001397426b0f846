"""What is said of one claim whose source has changed."""

from typing import Literal, NamedTuple, get_args

Impact = Literal["contradicted", "touched", "near", "elsewhere"]
WORST_FIRST: tuple[Impact, ...] = get_args(Impact)


class ChangedLine(NamedTuple):
    side: Literal["old", "new"]
    line: int
    text: str
    # The start and end, in characters, of each part that differs.
    marks: list[tuple[int, int]]


class ClaimImpact(NamedTuple):
    impact: Impact
    lines: tuple[ChangedLine, ...] = ()
    more_lines: int = 0
    # The value that the claim states and the code has lost, and what stands in its place.
    stated: str | None = None
    now: str | None = None


CANNOT_TELL = ClaimImpact("touched")
