"""Which names and values of a record's claims a change to the code touches."""

import re
from collections import Counter

from cairnd.text.query import is_stop_word

_TOKEN = re.compile(r"\d+(?:\.\d+)+|\w+")
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_QUOTED = re.compile(r"`+[^`]+`+|\"[^\"]+\"|[\w.]+\(")
# A digit, an underscore or an inner capital: prose has no such word.
_CODE_LIKE = re.compile(r"[\d_]|.[A-Z]")
# In a claim these are English, and in a diff they are on every other line.
_KEYWORDS = {"return", "returns", "class", "function", "self", "import", "else", "new", "use"}


def touched_mentions(claims: str, diff: str) -> dict[str, int]:
    """The claims' words that are on changed lines, each with a weight.

    A word weighs more when it is surely code, and when the change added or removed it.
    """
    sides: dict[str, Counter[str]] = {"-": Counter(), "+": Counter()}
    for line in diff.split("\n")[2:]:
        if (side := sides.get(line[:1])) is not None:
            for token in _TOKEN.findall(line):
                side.update({token.casefold(), *map(str.casefold, _PARTS.findall(token))})
    quoted = {token for text in _QUOTED.findall(claims) for token in _TOKEN.findall(text)}
    weights: dict[str, int] = {}
    for word in _TOKEN.findall(claims):
        key = word.casefold()
        removed, added = sides["-"][key], sides["+"][key]
        is_code = word in quoted or _CODE_LIKE.search(word) is not None
        is_filler = is_stop_word(word) or key in _KEYWORDS or len(word) < 3
        is_new = key not in map(str.casefold, weights)
        if (removed or added) and (is_code or not is_filler) and is_new:
            weights[word] = (4 if is_code else 1) * (2 if removed != added else 1)
    return weights
