"""Reads a search's text into words and phrases. Any text is a valid query."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

MOST_PARTS = 64

STOP_WORDS = frozenset(
    """a about am an and any are as at be been being but by can could did do does doing for from
    had has have having he her hers him his how i if in into is it its me my of on or our she
    should so some than that the their them then there these they this those to us was we were
    what when where which who whom whose why will with would you your""".split()  # noqa: SIM905
)

_QUOTED = re.compile(r'["“”„«»]([^"“”„«»]*)["“”«»]')
WORD_CHARACTER = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Query:
    # As typed, between spaces: `src/db/pool.py` and `doesn't` are one word each.
    words: tuple[str, ...]
    # Text in quotes, which a result must hold in this order.
    phrases: tuple[str, ...]
    # Words past `MOST_PARTS` were left out.
    truncated: bool

    @property
    def telling_words(self) -> tuple[str, ...]:
        """The words without "the" and "why", unless nothing else would be left."""
        telling = tuple(word for word in self.words if not is_stop_word(word))
        return telling if telling or self.phrases else self.words


def read_query(text: str) -> Query:
    phrases = [phrase for phrase in _QUOTED.findall(text) if WORD_CHARACTER.search(phrase)]
    words = [word for word in _QUOTED.sub(" ", text).split() if WORD_CHARACTER.search(word)]
    truncated = len(words) > MOST_PARTS or len(phrases) > MOST_PARTS
    if truncated:
        words = list(dict.fromkeys(word for word in words if not is_stop_word(word))) or words
    return Query(tuple(words[:MOST_PARTS]), tuple(phrases[:MOST_PARTS]), truncated)


def is_stop_word(word: str) -> bool:
    bare = word.strip("?!.,;:()")
    # Capitals are meant: IT, WHO, `DO NOT TOUCH`.
    return bare.lower() in STOP_WORDS and not (len(bare) > 1 and bare.isupper())


def any_of(expressions: Iterable[str]) -> str:
    return f"({' OR '.join(expressions)})"


def fts_string(text: str) -> str:
    """Quote text so that FTS5 reads it as one phrase, and never as syntax."""
    return '"' + text.replace('"', '""').replace("\0", " ") + '"'
