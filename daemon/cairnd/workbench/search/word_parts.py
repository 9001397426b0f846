"""The terms that SQLite's tokenizer cannot find in a text, to be indexed beside it.

The tokenizer reads the text itself, so that the stock sqlite3 shell can write rows too. Between
them, the two give history every term that `text.terms` gives memory.
"""

import re
import threading
from itertools import chain

import Stemmer

from cairnd.text.terms import (
    CACHED_CHARACTERS,
    LONGEST_TERM,
    RULES_VERSION,
    UNSPACED_RUN,
    parts_of,
    stem,
    words_of,
)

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
    return _APART.join(filter(None, [*parts, *_missed_in(text)]))


def in_letters(terms: str) -> str:
    """The tokenizer would read both `c++` and `c#` as `c`."""
    return terms.replace("++", "plusplus").replace("#", "sharp")


def _all_terms(line: str) -> str:
    """In their order, so that phrases match. A long line goes in pieces, to bound the memory."""
    pieces = _PIECE.findall(line)
    # A search finds one character of unspaced text as the start of a pair. The last starts none.
    parts = [run[-1] for run in UNSPACED_RUN.findall(line)]
    parts += _missed_in(line)
    words = in_letters(" ".join(map(words_of, pieces)))
    return _APART.join(filter(None, [words, *dict.fromkeys(parts)]))


def _missed_in(text: str) -> list[str]:
    """For each distinct ASCII name in turn, the terms that the tokenizer misses, if any."""
    found: dict[str, str] = {}
    # In pieces, since a list of every word in 25 MB would take 200 MB.
    for piece in _WHOLE_WORDS.finditer(text):
        found.update(chain.from_iterable(map(_known.__getitem__, piece[0].split())))
    return [*found.values()]


def _missed_terms(name: str) -> str:
    if name.isalpha() and name[1:].islower():
        words, pieces, parts = stem(name), [name.lower()], ""
    elif _TWO_NUMBERS.search(name):  # A hash or an id, which is searched for as it stands.
        return ""
    else:
        words, pieces, parts = words_of(name), re.findall("[a-z0-9]+", name.lower()), parts_of(name)
    if (stems := words.split()) != pieces:
        with _stemming:
            stems, pieces = _porter.stemWords(stems), _porter.stemWords(pieces)
    return in_letters(f"{'' if stems == pieces else words} {parts}".strip())


class _Chunks(dict[str, tuple[tuple[str, str], ...]]):
    """For each stretch between spaces, its names that have missed terms, with those terms.

    Most stretches repeat, and `dict` finds them without running Python.
    """

    characters = 0

    def __missing__(self, chunk: str) -> tuple[tuple[str, str], ...]:
        names = _ASCII_NAME.findall(chunk)
        missed: tuple[tuple[str, str], ...] = ()
        if names != [chunk]:
            missed = tuple(chain.from_iterable(map(self.__getitem__, dict.fromkeys(names))))
        elif len(chunk) <= LONGEST_TERM and (terms := _missed_terms(chunk)):
            missed = ((chunk, terms),)
        self[chunk] = missed
        self.characters += len(chunk)
        if self.characters > CACHED_CHARACTERS:
            self.forget()
        return missed

    def forget(self) -> None:
        self.clear()
        self.characters = 0


_known = _Chunks()
forget_names = _known.forget
