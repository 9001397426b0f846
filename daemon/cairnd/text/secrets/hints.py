"""A quick look for what a secret must hold, which spares most text the exact patterns."""

import re
from collections.abc import Callable, Iterable

from pydantic_core import SchemaValidator, core_schema


def finder_of(*patterns: str) -> Callable[[str], bool]:
    """A test of whether ASCII text holds any of the patterns, which may not look around.

    pydantic's engine finds many literals in one pass, where `re` and `in` need a pass for each.
    """
    schema = core_schema.str_schema(pattern="|".join(patterns), regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python


def any_word(words: Iterable[str]) -> str:
    """A pattern for lowered text."""
    return f"(?:{'|'.join(dict.fromkeys(re.escape(word.lower()) for word in words))})"
