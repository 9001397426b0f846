"""A query as FTS5 expressions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from cairnd.text.query import MOST_PARTS, WORD_CHARACTER, Query, fts_string
from cairnd.workbench.search.word_parts import (
    NAME_PART,
    UNSPACED_RUN,
    name_parts,
    pairs,
    symbol_names,
)

NEAR_WORDS = 4
MOST_NEIGHBOURS = 8
# A pasted blob is one "word", and each of its tokens would cost a look-up.
WORD_CHARACTERS = 200
PHRASE_CHARACTERS = 1000

_POSSESSIVE = re.compile(r"(?<=\w\w)['’]s\W*$")


@dataclass(frozen=True)
class Terms:
    # Expression to the word as typed. A hit needs one of these, unless there are phrases.
    words: dict[str, str]
    # A hit needs all of these.
    phrases: list[str]
    # Expressions that hold when two of the query's words stand close together.
    neighbours: list[str]
    # The words and phrases that an excerpt marks.
    texts: list[str]


def terms_of(query: Query) -> Terms:
    typed = [_from_first_word(word, WORD_CHARACTERS) for word in query.telling_words]
    words = ((expression, word) for word in typed for expression in _word_expressions(word))
    plain = [fts_string(word) for word in typed if not UNSPACED_RUN.search(word)]
    neighbours = [f"NEAR({one} {other}, {NEAR_WORDS})" for one, other in pairwise(plain)]
    return Terms(
        words=dict(islice(words, 2 * MOST_PARTS)),
        phrases=[_phrase_expression(phrase) for phrase in query.phrases],
        neighbours=neighbours[:MOST_NEIGHBOURS],
        texts=[*typed, *(_from_first_word(phrase, WORD_CHARACTERS) for phrase in query.phrases)],
    )


def _from_first_word(text: str, most: int) -> str:
    """A text that is too long is cut so that it still holds a word."""
    first = WORD_CHARACTER.search(text)
    return text[first.start() :][:most] if first and len(text) > most else text


def _word_expressions(word: str) -> Iterator[str]:
    for run in UNSPACED_RUN.findall(word):
        yield _run_expression(run)
        if len(run) > 2:  # It may be a whole question, of which the answer has only some words.
            yield from map(fts_string, pairs(run))
    for piece in filter(WORD_CHARACTER.search, UNSPACED_RUN.split(word)):
        piece = _POSSESSIVE.sub("", piece)
        # `parseHeader` and `parse_header` find each other.
        if piece.isascii() and (parts := name_parts(piece)):
            spellings = [piece, parts, "".join(NAME_PART.findall(piece))]
            distinct = dict.fromkeys(spelling.lower() for spelling in spellings)
            yield f"({' OR '.join(map(fts_string, distinct))})"
        else:
            yield fts_string(piece.lower())
        yield from map(fts_string, symbol_names(piece))


def _phrase_expression(phrase: str) -> str:
    phrase = _from_first_word(phrase, PHRASE_CHARACTERS)
    spaced = filter(WORD_CHARACTER.search, UNSPACED_RUN.split(phrase))
    pieces = [*map(fts_string, spaced), *map(_run_expression, UNSPACED_RUN.findall(phrase))]
    return f"({' AND '.join(pieces)})"


def _run_expression(run: str) -> str:
    return fts_string(" ".join(pairs(run))) if len(run) > 1 else f"{fts_string(run)}*"
