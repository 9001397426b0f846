"""The terms that SQLite's tokenizer cannot find in a text, to be indexed beside it.

The tokenizer reads the text itself, so that the stock sqlite3 shell can write rows too. Between
them, the two give history every term that `text.terms` gives memory.
"""

import re
import threading
from functools import lru_cache
from itertools import chain

import Stemmer

from cairnd.text.terms import LONGEST_TERM, RULES_VERSION, UNSPACED_RUN, parts_of, words_of

# Raise the number whenever a text would get other parts. `renewal.py` then redoes the stored ones.
VERSION = f"1, {RULES_VERSION}"

_PIECE = re.compile(r".{1,10000}\S{0,100}")
_WHOLE_WORDS = re.compile(r".{1,100000}\S*", re.DOTALL)
_ASCII_NAME = re.compile(r"[A-Za-z0-9]++(?:[-_'’][A-Za-z0-9]++)*+(?:\+\+|#)?")
_TWO_NUMBERS = re.compile(r"[0-9][^0-9]++[0-9]")
_OTHER_LETTER = re.compile(r"[^\W\0-\x7f]|[\u0300-\u036f]")
# A token that no query has, so that a phrase is never found across two parts.
_APART = " \ue000 "

# The stemmer of SQLite's tokenizer.
_porter = Stemmer.Stemmer("porter", 0)
_stemming = threading.Lock()


def word_parts(text: str) -> str:
    parts = []
    if not text.isascii() and _OTHER_LETTER.search(text):
        lines = text.split("\n")
        parts = [_all_terms(line) for line in lines if _OTHER_LETTER.search(line)]
        text = "\n".join(line for line in lines if not _OTHER_LETTER.search(line))
    return _APART.join(filter(None, [*parts, *map(_missed_terms, _names(text))]))


def in_letters(terms: str) -> str:
    """The tokenizer would read both `c++` and `c#` as `c`."""
    return terms.replace("++", "plusplus").replace("#", "sharp")


def _all_terms(line: str) -> str:
    """In their order, so that phrases match. A long line goes in pieces, to bound the memory."""
    pieces = _PIECE.findall(line)
    # A search finds one character of unspaced text as the start of a pair. The last starts none.
    parts = [run[-1] for run in UNSPACED_RUN.findall(line)]
    parts += map(_missed_terms, _names(line))
    words = in_letters(" ".join(map(words_of, pieces)))
    return _APART.join(filter(None, [words, *dict.fromkeys(parts)]))


def _names(text: str) -> list[str]:
    # In pieces, since a list of every word in 25 MB would take 200 MB.
    # `finditer` alone would do too, at about half the speed.
    found = (_ASCII_NAME.findall(piece[0]) for piece in _WHOLE_WORDS.finditer(text))
    return [name for name in dict.fromkeys(chain.from_iterable(found)) if len(name) <= LONGEST_TERM]


@lru_cache(maxsize=10_000)
def _missed_terms(name: str) -> str:
    if _TWO_NUMBERS.search(name):  # A hash or an id, which is searched for as it stands.
        return ""
    words, pieces = words_of(name), re.findall("[a-z0-9]+", name.lower())
    with _stemming:
        is_found = _porter.stemWords(words.split()) == _porter.stemWords(pieces)
    return in_letters(f"{'' if is_found else words} {parts_of(name)}".strip())
