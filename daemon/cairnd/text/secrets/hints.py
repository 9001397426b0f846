"""A quick look for what a secret must hold, which spares most text the exact patterns."""

import re
import string
from collections.abc import Callable, Iterable, Iterator

from pydantic_core import SchemaValidator, core_schema

_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "_-.").encode()
_SILHOUETTE = bytes(ord("x" if byte in _TOKEN_CHARACTERS else " ") for byte in range(256))
_SHORTEST_TOKEN = b"x" * 20


def finder_of(*patterns: str) -> Callable[[str], bool]:
    """A test of whether ASCII text holds any of the patterns, which may not look around.

    pydantic's engine finds many literals in one pass, where `re` and `in` need a pass for each.
    """
    schema = core_schema.str_schema(pattern="|".join(patterns), regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python


def long_runs(text: str) -> Iterator[tuple[int, int]]:
    """The unbroken runs that could hold a token. Bytes methods find them faster than a pattern."""
    silhouette = text.encode("ascii", "replace").translate(_SILHOUETTE) + b" "
    end = 0
    while (start := silhouette.find(_SHORTEST_TOKEN, end)) >= 0:
        end = silhouette.find(b" ", start)
        yield start, end


def any_word(words: Iterable[str]) -> str:
    """A pattern for lowered text."""
    return f"(?:{'|'.join(dict.fromkeys(re.escape(word.lower()) for word in words))})"
