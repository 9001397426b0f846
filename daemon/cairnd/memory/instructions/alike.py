"""Whether two instructions say much the same, or the opposite. Pure."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cairnd.text.query import is_stop_word
from cairnd.text.terms import words_of

# They must share more than this: "Use tabs" and "Never use yarn" share half.
SHARED_WORDS = 0.5

_DENIAL = re.compile(
    r"\b(?:never|not|no|don'?t|\w+n't|avoid|stop|without|instead of|rather than|over)\b"
)
_CLAUSE_END = re.compile(r"[.!?;:,](?:\s|$)|\bbut\b")
_EMPHASIS = ("always", "please", "must", "should", "prefer", "only", "ever")


class Likeness(NamedTuple):
    similarity: float
    is_opposite: bool


def sameness(text: str, paths: Iterable[str]) -> tuple[str, frozenset[str]]:
    """Equal for the same instruction. Case counts after the first letter, as names need it to."""
    words = " ".join(text.replace("’", "'").split())
    return words[:1].lower() + re.sub(r"(?<=[^ .])[.!。]$", "", words[1:]), frozenset(paths)


def likeness(one: str, other: str) -> Likeness | None:
    """They are opposite when one asks for something that the other only forbids."""
    (asked, denied), (other_asked, other_denied) = _sides(one), _sides(other)
    ours, theirs = asked | denied, other_asked | other_denied
    similarity = 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)
    if similarity <= SHARED_WORDS:
        return None
    clash = (asked & other_denied - other_asked) | (other_asked & denied - asked)
    return Likeness(round(similarity, 2), bool(clash))


def _sides(text: str) -> tuple[set[str], set[str]]:
    """The terms before a denial in their clause, and those after one."""
    asked: set[str] = set()
    denied: set[str] = set()
    for clause in _CLAUSE_END.split(text.lower().replace("’", "'")):
        before, *after = _DENIAL.split(clause)
        asked |= _terms(before)
        denied |= _terms(" ".join(after))
    return asked, denied


def _terms(text: str) -> set[str]:
    words = (word for word in text.split() if not (is_stop_word(word) or word in _EMPHASIS))
    return set(words_of(" ".join(words)).split())
