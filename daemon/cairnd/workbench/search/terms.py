"""A query as FTS5 expressions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from cairnd.text.query import MOST_PARTS, WORD_CHARACTER, Query, any_of, fts_string
from cairnd.text.terms import UNSPACED_RUN, has_unspaced, spellings_of, words_of
from cairnd.workbench.search.word_parts import in_letters

NEAR_WORDS = 4
MOST_NEIGHBOURS = 8
# A pasted blob is one "word", and each of its tokens would cost a look-up.
WORD_CHARACTERS = 200
PHRASE_CHARACTERS = 1000


@dataclass(frozen=True)
class Terms:
    # Expression to the word as typed. A hit needs one of these, unless there are phrases.
    words: dict[str, str]
    # A hit needs all of these.
    phrases: list[str]
    # Expressions that hold when two of the query's words stand close together.
    neighbours: list[str]
    # The spellings that an excerpt marks.
    marked: list[str]


def terms_of(query: Query) -> Terms:
    typed = [_from_first_word(word, WORD_CHARACTERS) for word in query.telling_words]
    phrases = [_from_first_word(phrase, PHRASE_CHARACTERS) for phrase in query.phrases]
    pieces = [(piece, word) for word in typed for piece in _pieces(word)][: 2 * MOST_PARTS]
    plain = [fts_string(word) for word in typed if not has_unspaced(word)]
    neighbours = (f"NEAR({one} {other}, {NEAR_WORDS})" for one, other in pairwise(plain))
    marked = [spelling for piece, _ in pieces for spelling in spellings_of(piece)]
    return Terms(
        words={one: word for piece, word in pieces for one in _expressions(piece)},
        phrases=[*map(_phrase_expression, phrases)],
        neighbours=[*islice(neighbours, MOST_NEIGHBOURS)],
        marked=[*marked, *map(words_of, phrases)],
    )


def _from_first_word(text: str, most: int) -> str:
    """A text that is too long is cut so that it still holds a word."""
    first = WORD_CHARACTER.search(text)
    return text[first.start() :][:most] if first and len(text) > most else text


def _pieces(word: str) -> Iterator[str]:
    for run in UNSPACED_RUN.findall(word):
        yield run
        if len(run) > 2:  # It may be a whole question, of which the answer has only some words.
            yield from words_of(run).split()
    yield from filter(WORD_CHARACTER.search, UNSPACED_RUN.split(word))


def _expressions(piece: str) -> list[str]:
    """As typed too, which finds the rows that have no `word_parts`, or have outdated ones."""
    spellings = spellings_of(piece)
    if has_unspaced(piece) and len(piece) == 1:
        return [f"{fts_string(piece)}*"]
    if (spelled := in_letters(spellings[0])) != spellings[0]:
        return [fts_string(piece), fts_string(spelled)]
    return [any_of(map(fts_string, dict.fromkeys([piece.lower(), *filter(None, spellings)])))]


def _phrase_expression(phrase: str) -> str:
    if len(phrase) == 1:
        return _expressions(phrase)[0]
    return any_of(map(fts_string, [phrase, in_letters(words_of(phrase))]))
