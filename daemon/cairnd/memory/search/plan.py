"""From a plain query to the units that are looked for. Any text is a valid query."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cairnd.rpc.errors import InvalidParams
from cairnd.text.everyday import EVERYDAY_TERMS
from cairnd.text.query import (
    MOST_PARTS,
    STOP_WORDS,
    WORD_CHARACTER,
    fts_string,
    is_stop_word,
    read_query,
)
from cairnd.text.terms import (
    LONGEST_TERM,
    TOKEN,
    folded,
    has_unspaced,
    needle_for,
    phrase_of,
    spellings_of,
    stem,
    words_of,
)

LONGEST_QUERY = 20_000
MOST_UNITS = 96
LONGEST_EMBEDDED = 2000
SHORTEST_SENTENCE = 4
# So many of a pasted page's words are looked up, and the rarest are searched for.
MOST_PAGE_WORDS = 400
# `src/db/pool.py` counts in full as a whole, and each of its words a little. So does a respelling.
PIECE_WEIGHT = 0.5

_ENDINGS = "ations ational ings ies ied ively ities izes ized izing ization ments fulness able ible"
_ENDINGS += " ally ences ances ously ers ed ently antly ical isms"
_ENDING_TAILS = sorted({ending[at:] for ending in _ENDINGS.split() for at in range(len(ending))})
_STOP_STEMS = frozenset(map(stem, STOP_WORDS))
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+|\n|(?<=[。？！])")
_PLAIN_WORD = re.compile(r"""[^\s"“”„«»`(),;=\[\]{}<>]+""")
_NAME = re.compile(r"[\d_/`#]|\w\.\w|[a-z][A-Z]|\(\)|::|\+\+|^-")
_FILE_NAME = re.compile(r"/([\w-]++\.\w++)[^/]*+\Z")


class Role(Enum):
    WORD = auto()
    # A result must have one of these, if any record does.
    QUOTED = auto()
    # Adds to the score of a record found by other words: `ADR-0042` does not find every ADR.
    PIECE = auto()
    # Finds the records that have every piece of a compound word. The pieces give the score.
    ALL_PIECES = auto()
    # Stands in for a word that matched nothing.
    RESPELLED = auto()


class Unit:
    """One thing that is looked for."""

    __slots__ = ("expression", "needles", "role", "spellings", "typed", "weight")

    def __init__(self, spellings: tuple[str, ...], typed: str, role: Role = Role.WORD) -> None:
        # Any one of these matches. Each is terms between spaces; a final `*` makes it a prefix.
        self.spellings = spellings
        # The word or phrase of the query that it comes from, as typed.
        self.typed = typed
        self.role = role
        self.weight = 1.0 if role in (Role.WORD, Role.QUOTED) else PIECE_WEIGHT
        phrases = [
            fts_string(s[:-1]) + "*" if s.endswith("*") else fts_string(s) for s in spellings
        ]
        self.expression = f"({(' AND ' if role is Role.ALL_PIECES else ' OR ').join(phrases)})"
        # What to look for in a record's stored terms.
        self.needles = [] if role is Role.ALL_PIECES else [*map(needle_for, spellings)]

    @property
    def names_a_subject(self) -> bool:
        """As no word of "yes, go ahead" does."""
        return not EVERYDAY_TERMS.issuperset(self.spellings[0].split())


def distinct(units: Iterable[Unit]) -> list[Unit]:
    """The first of those with the same spellings. One without a word is left out."""
    first: dict[tuple[str, ...], Unit] = {}
    for unit in units:
        if unit.spellings[0]:
            first.setdefault(unit.spellings, unit)
    return [*first.values()]


@dataclass(frozen=True)
class Plan:
    units: list[Unit]
    # Set when the user wrote FTS5 syntax, which then decides what matches.
    expression: str | None = None
    is_cut: bool = False
    # Stop words too: "opt in" side by side says more than "opt" alone.
    terms_in_order: Sequence[str] = ()
    # Terms of the FTS5 expression that are all punctuation, which is not indexed.
    wordless: Sequence[str] = ()
    is_page: bool = False
    # The spellings in the first and the last of several sentences. People put their question
    # before or after what they paste.
    ends: Sequence[frozenset[tuple[str, ...]]] = ()


def plan_for(text: str, prefix: bool = False) -> Plan:
    if _is_page(text):
        return _plan_for_page(text)
    query = read_query(text[:LONGEST_QUERY])
    words = list(query.telling_words)
    units = [phrase_unit(phrase, Role.QUOTED) for phrase in query.phrases]
    if prefix and query.words and text.endswith(query.words[-1]):
        unfinished = query.words[-1]
        words = [word for word in words if word != unfinished]
        if _unfinished_token(unfinished):
            joined_or_split = (f"{other}*" for other in _units_of(unfinished)[0].spellings[1:])
            units.append(Unit((*prefix_unit(unfinished).spellings, *joined_or_split), unfinished))
        else:
            words.append(unfinished)
    units += (unit for word in words for unit in _units_of(word))
    # Sorted so that, of duplicate units, the one with the highest weight is kept.
    units = distinct(sorted(units, key=lambda unit: -unit.weight))
    return Plan(
        units[:MOST_UNITS],
        is_cut=query.truncated or len(units) > MOST_UNITS or len(text) > LONGEST_QUERY,
        terms_in_order=words_of(" ".join(query.words)).split()[:MOST_UNITS],
        ends=_ends(text[:LONGEST_QUERY]),
    )


def _plan_for_page(text: str) -> Plan:
    """Quotes in pasted code or logs ask for no phrase, so they are read as spaces."""
    if is_long := len(text) > LONGEST_QUERY:
        text = f"{text[: LONGEST_QUERY // 2]}\n{text[-LONGEST_QUERY // 2 :]}"
    words = _plain_words(text)
    if is_cut := len(words) > MOST_PAGE_WORDS:
        words = words[: MOST_PAGE_WORDS // 2] + words[-MOST_PAGE_WORDS // 2 :]
    units = sorted((unit for word in words for unit in _units_of(word)), key=lambda u: -u.weight)
    return Plan(
        distinct(units)[: 2 * MOST_PAGE_WORDS],
        is_cut=is_long or is_cut,
        is_page=True,
        ends=_ends(text),
    )


def _plain_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_PLAIN_WORD.findall(text)) if not is_stop_word(word)]


def texts_to_embed(text: str) -> list[str]:
    """None for a query of names alone: `ADR-0042` must not find its neighbour `ADR-0043`."""
    if _is_page(text):
        whole = " ".join(text[:LONGEST_EMBEDDED].split())
        ends = _outer_sentences(f"{text[:LONGEST_EMBEDDED]}\n{text[-LONGEST_EMBEDDED:]}")
        return [whole, *(end for end in ends if len(end.split()) >= SHORTEST_SENTENCE)]
    text = text[:LONGEST_EMBEDDED]
    return [] if all(map(_NAME.search, read_query(text).telling_words)) else [text]


def _is_page(text: str) -> bool:
    return len(text.split(maxsplit=MOST_PARTS)) > MOST_PARTS


def _outer_sentences(text: str) -> list[str]:
    """The first and the last, if there are several."""
    sentences = [one for one in _SENTENCE_END.split(text) if WORD_CHARACTER.search(one)]
    return [sentences[0], sentences[-1]] if len(sentences) > 1 else []


def _ends(text: str) -> list[frozenset[tuple[str, ...]]]:
    return [
        frozenset(unit.spellings for word in words for unit in _units_of(word))
        for words in map(_plain_words, _outer_sentences(text))
        if len(words) <= MOST_PARTS
    ]


def phrase_unit(typed: str, role: Role = Role.WORD) -> Unit:
    return Unit((phrase_of(typed),), typed, role)


def prefix_unit(typed: str) -> Unit:
    """A half-typed word can be longer than its stem: `configurat` is on its way to `configur`."""
    if (last := _unfinished_token(typed)) is None:
        return phrase_unit(typed)
    begun, before = folded(last[0])[:LONGEST_TERM], phrase_of(typed[: last.start()])
    stems = {phrase_of(last[0])}
    if len(begun) > 3:
        stems.update(stem(begun + tail) for tail in _ENDING_TAILS)
    endings = [f"{begun}*", *sorted(s for s in stems if s and not s.startswith(begun))]
    return Unit(tuple(f"{before} {ending}".lstrip() for ending in endings), typed)


def _unfinished_token(typed: str) -> re.Match[str] | None:
    """Unspaced scripts have none: they are indexed by character, so any start of a word matches."""
    for token in TOKEN.finditer(typed):
        if token.end() == len(typed) and not has_unspaced(token[0]) and words_of(token[0]):
            return token
    return None


def _units_of(word: str) -> list[Unit]:
    spellings = spellings_of(word)
    terms, units = spellings[0].split(), [Unit(spellings, word)]
    if has_unspaced(word):
        # Nothing marks where its words end, so any pair of its characters may be one.
        return units + [Unit((term,), word) for term in terms if len(terms) > 1]
    if len(terms) <= 1 and len(terms := spellings[-1].split()) <= 1:
        return units
    if file_name := _FILE_NAME.search(word):
        units.append(Unit((phrase_of(file_name[1]),), word))
    pieces = [p for p in dict.fromkeys(terms) if p not in _STOP_STEMS]
    if len(pieces) > 1 and all(piece.isalpha() and len(piece) > 1 for piece in pieces):
        units.append(Unit(tuple(pieces), word, Role.ALL_PIECES))
    return units + [Unit((piece,), word, Role.PIECE) for piece in pieces]


MOST_TOKENS = 400

_BAREWORD = r"[\w\x80-\U0010ffff]++"
# Possessive, since a match holds up every other thread for as long as it backtracks.
_TOKEN = re.compile(
    rf"\s*+(?:(?P<columns>-?\s*+(?:{_BAREWORD}|\{{[\w\s]*+\}})\s*+:)"
    r"|(?P<operator>(?:AND|OR|NOT)(?!\w)|NEAR\s*\(|,\s*[0-9]+|[()+^])"
    rf'|(?P<text>"(?:[^"]|"")*"|{_BAREWORD})(?P<star>\s*\*)?)'
)


def plan_for_fts5(text: str) -> Plan:
    pieces: list[str] = []
    units: list[Unit] = []
    text, position = text.strip(), 0
    if len(text) > LONGEST_QUERY:
        raise syntax_error(f"it has over {LONGEST_QUERY:,} characters")
    while position < len(text):
        if (token := _TOKEN.match(text, position)) is None:
            raise syntax_error(f"unexpected {text[position:].lstrip()[:20]!r}")
        if len(pieces) == MOST_TOKENS:
            raise syntax_error(f"it has over {MOST_TOKENS} parts")
        position = token.end()
        if typed := token["text"]:
            unit = (prefix_unit if token["star"] else phrase_unit)(typed.strip('"'))
            units.append(unit)
            # The grammar allows no group here, so a prefix becomes the start that its stems share.
            spelling = min(unit.spellings, key=len).removesuffix("*")
            pieces.append(fts_string(spelling) + ("*" if token["star"] else ""))
        else:
            pieces.append(token[0].strip())
    return Plan(
        distinct(units)[:MOST_UNITS],
        " ".join(pieces),
        terms_in_order=[unit.spellings[0] for unit in units if unit.spellings[0]],
        wordless=[unit.typed for unit in units if not unit.spellings[0]],
    )


def syntax_error(problem: str) -> InvalidParams:
    advice = 'put punctuation in double quotes, or use the syntax "plain"'
    return InvalidParams("query", f"not valid FTS5 syntax ({problem}); {advice}", syntax="fts5")
