"""Queries in FTS5's own syntax. Their operators stay, and their words become the index's terms."""

import re

from cairnd.memory.search.plan import (
    LONGEST_QUERY,
    MOST_UNITS,
    Plan,
    Unit,
    distinct,
    phrase_unit,
    prefix_unit,
)
from cairnd.rpc.errors import InvalidParams
from cairnd.text.query import fts_string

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
            pieces.append(fts_string(spelling) + "*" * bool(token["star"]))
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
