"""Keys that have no name: a long random word, soon after a word about keys or in `new Class(…)`."""

import re
from collections.abc import Iterator

from cairnd.text.secrets.hints import long_runs
from cairnd.text.secrets.values import QUOTE, Secret, is_base64, is_stand_in

_ABOUT_KEYS = r"key|token|secret|credentials?|auth|log ?in|push"
_LONGEST_LEAD = 60
# A word that follows `=` or `:` is judged by its name.
_LEAD = re.compile(
    rf"\b(?:(?i:{_ABOUT_KEYS})\b[^\n\\\"{{}}]{{0,40}}?(?:(?<=[\w,] )|\()|new [A-Z]\w{{1,40}}+\()"
    rf"{QUOTE}?\Z"
)
_WORD = re.compile(r"[\w-]{24,200}+(?![\w/=+@(-]|[.:]\w)", re.ASCII)
# Such as `toolu_01…` and `sha512-…`.
_IDENTIFIER = re.compile(r"[a-z]{2,12}[0-9]{0,3}[_-]")
_HEX = re.compile(r"[0-9a-f]{32,}")
_KEY_OPTION = re.compile(r" -[kt] \W?\Z")

HINT = rf"{_ABOUT_KEYS}|new [a-z0-9_]+\("


def find(text: str, _lowered: str) -> Iterator[Secret]:
    for start, end in long_runs(text):
        if (word := _WORD.match(text, start, end + 2)) and not _IDENTIFIER.match(word[0]):
            before = max(start - _LONGEST_LEAD, 0)
            # Hashes are everywhere, so hex counts only after an option that gives a key.
            is_key = is_base64(word[0]) or (
                _HEX.fullmatch(word[0]) and _KEY_OPTION.search(text, before, start)
            )
            if is_key and _LEAD.search(text, before, start) and not is_stand_in(word[0]):
                yield Secret([word.span()], "key")
