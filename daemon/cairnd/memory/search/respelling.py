"""For a word that matches nothing, the checkout's own words that may have been meant.

It tries one slip (`kuberentes`), then another ending (`ошибка` for `ошибку`), and then part of a
longer word (`Datenbank` in `Datenbankmigration`). The first way that finds any word is used.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from cairnd.memory.index.reads import Index
from cairnd.memory.index.schema import terms_table
from cairnd.memory.search.plan import Unit
from cairnd.storage.connection import Snapshot
from cairnd.text.everyday import EVERYDAY_TERMS
from cairnd.text.terms import TOKEN, folded, has_unspaced, stem

# A shorter word is one slip away from too many others, and is part of too many.
SHORTEST_WORD = 5
SHORT_STEM, LONG_STEM = 6, 8
LONGEST_ENDING = 3
MOST_SPELLINGS = 12
MOST_FILES_ADDED = 20
MOST_CHARACTERS_ADDED = 20_000

# The index holds stems, so a slip in a word's ending is compared with a stem and one of these.
_ENDINGS = ["", "e", "s", "y", "es", "ed", "er", "ing", "ion", "ions", "ation", "ations", "ment"]
_ENDINGS += ["ity", "ence", "ance", "ent", "ency", "able", "al", "ly", "ive", "ate", "ize"]
_ENDINGS += ["ication", "ications", "ization", "ments", "ities", "ies", "ators", "ator"]
_DIGIT = re.compile(r"\d")


def respellable_word(unit: Unit) -> str | None:
    """A name such as `sha256` or `load_user` is meant as it is typed, and so is a common word."""
    term, *others = unit.spellings
    tokens = TOKEN.findall(unit.typed)
    if others or len(tokens) != 1 or term in EVERYDAY_TERMS or has_unspaced(term):
        return None
    return None if re.search(r"[\d *+#]|\(\)", term + unit.typed) else tokens[0]


def vocabulary(index: Index) -> str:
    """The checkout's terms. Some may have left the index since, but none is missing."""
    before, terms = index.cache.vocabulary or (None, "")
    if before == index.corpus:
        return terms
    added = _terms_since(index.db, index.checkout_id, before.synced_at or "") if before else None
    if added is None:
        terms = _all_terms(index.db, index.checkout_id)
    else:
        terms += "".join(f"{term}\n" for term in added if f"\n{term}\n" not in terms)
    index.cache.vocabulary = index.corpus, terms
    return terms


def _all_terms(db: Snapshot, checkout_id: int) -> str:
    table = terms_table(checkout_id)
    db.execute(f"CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, {table}, row)")
    try:
        sql = "SELECT group_concat(term, char(10)) FROM vocabulary WHERE length(term) > 2"
        return f"\n{db.value(sql) or ''}\n"
    finally:
        db.execute("DROP TABLE temp.vocabulary")


def _terms_since(db: Snapshot, checkout_id: int, moment: str) -> set[str] | None:
    """None when they are so many that reading the whole index is quicker."""
    texts = db.column(
        "SELECT c.words || c.parts FROM memory_files f CROSS JOIN memory_contents c"
        " ON c.file_id = f.id WHERE checkout_id = ? AND indexed_at >= ? LIMIT ?",
        (checkout_id, moment, MOST_FILES_ADDED + 1),
    )
    if len(texts) > MOST_FILES_ADDED or sum(map(len, texts)) > MOST_CHARACTERS_ADDED:
        return None
    return set(" ".join(texts).split())


def respellings(word: str, terms: str) -> Iterator[list[str]]:
    """Lists of terms that may be meant, the likeliest list first."""
    return (sorted(sorted(found), key=len)[:MOST_SPELLINGS] for found in _respellings(word, terms))


def _respellings(word: str, terms: str) -> Iterator[list[str]]:
    """Near spellings, then other endings, then longer words."""
    word, own = folded(word), stem(word)
    # One slip leaves the start or the end of a word as it was.
    half = len(own) // 2
    starting = _containing(f"\n{own[:half]}", terms)
    if len(word) >= SHORTEST_WORD:
        ending = _containing(f"{own[half + 1 :]}\n", terms)
        yield [term for term in {*starting, *ending} if _is_slip_for(word, own, term)]
    yield [term for term in starting if _differ_in_ending(word, term)]
    if len(word) >= SHORTEST_WORD:
        yield [term for term in _containing(word[:4], terms) if _is_part_of(word, own, term)]


def _containing(part: str, terms: str) -> list[str]:
    places = (found.start() + 1 for found in re.finditer(re.escape(part), terms))
    lines = (terms[terms.rfind("\n", 0, at) + 1 : terms.find("\n", at)] for at in places)
    return [term for term in dict.fromkeys(lines) if not _DIGIT.search(term)]


def _is_slip_for(word: str, own: str, term: str) -> bool:
    """Whole words are compared, since the stems of `political` and `positive` are close too."""
    if not (_one_slip_apart(own, term) or word.startswith(term[:-2])):
        return _one_slip_apart(word, term)
    starts = {term, term.removesuffix("i")}
    forms = [start + ending for start in starts for ending in (word[len(own) :], *_ENDINGS)]
    if len(term) < LONG_STEM:
        # Most forms of a short stem are no words: `convert` and `ions` is near `conventions`.
        # So only a swap is believed, or a missing or extra letter in a long word.
        lengths = (len(word) - 1, len(word) + 1) if len(word) > LONG_STEM else ()
        forms = [f for f in forms if f == term or set(f) == set(word) or len(f) in lengths]
    return any(_one_slip_apart(word, form) and term in (form, stem(form)) for form in forms)


def _one_slip_apart(typed: str, meant: str) -> bool:
    """Two letters are swapped, or one after the first is missing, extra or wrong."""
    if abs(len(typed) - len(meant)) > 1:
        return False
    same = _shared_start(typed, meant)
    one, other = typed[same:], meant[same:]
    # A short word with one other letter is usually another word: `store`, `story`.
    is_wrong = one[1:] == other[1:] and len(typed) > SHORTEST_WORD
    is_swapped = other == one[1::-1] + one[2:]
    return is_swapped or (same > 0 and (is_wrong or one[1:] == other or one == other[1:]))


def _differ_in_ending(word: str, term: str) -> bool:
    same = _shared_start(word, term)
    # English endings are already stemmed away, so an ASCII word must share more.
    longest = min(LONGEST_ENDING, same - (4 if word.isascii() else 2))
    return max(len(word), len(term)) - same <= longest


def _is_part_of(word: str, own: str, term: str) -> bool:
    before = term.rpartition(word[:4])[0]
    if len(before) > LONGEST_ENDING and stem(before + word) == term:
        return True  # It ends the longer word, whose stem may have lost more than its own.
    part = own if len(own) >= SHORT_STEM else word
    return part in term and len(term) >= len(part) + LONGEST_ENDING


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
