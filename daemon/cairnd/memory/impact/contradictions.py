"""Finds a number, string or name that a claim states, that the code had, and that is gone."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from cairnd.memory.impact.alignment import Edit
from cairnd.memory.impact.statements import NAME, Token, Version
from cairnd.memory.impact.wording import Value, Wording, number_in

# "30 seconds" may be 30000 in the code, and "4 MB" or "5 minutes" likewise.
_SCALES = (1, 60, 1000, 1024, 3600, 60_000, 1 << 20, 0.01, 0.001)
_DIGITS = re.compile(r"\d+(?:\.\d+)*")
_BOOLEANS = {"true", "false"}
_QUOTE_MARKS = "\"'`"


class Contradiction(NamedTuple):
    stated: str
    now: str | None
    edits: list[Edit]


def contradiction_of(
    wording: Wording, anchors: set[int], edits: list[Edit], old: Version, new: Version
) -> Contradiction | None:
    """One that has both values is preferred."""
    found = [each for value in wording.values for each in _of(value, anchors, edits, old, new)]
    return min(found, key=lambda each: each.now is None, default=None)


def _of(
    value: Value, anchors: set[int], edits: list[Edit], old: Version, new: Version
) -> Iterator[Contradiction]:
    if value.text.lower() in _BOOLEANS:
        yield from _flips(value, anchors, edits)
        return
    losses = [
        (edit, token, gone, come)
        for edit in edits
        for gone, come in edit.swaps
        for token in gone
        if _holds(token, value, scaled=True) and not any(_holds(t, value, True) for t in come)
    ]
    if not losses:
        return
    is_left = any(_holds(token, value) for token in new.tokens)
    for edit, token, gone, come in losses:
        successor = come[gone.index(token)] if len(gone) == len(come) else None
        if value.number is not None:
            # Numbers recur, so one is gone if the lines that show the claim have it no more.
            lost = {each for _, each, _, _ in losses}
            shown = {t for t in old.tokens if t.line in anchors and _holds(t, value, scaled=True)}
            is_gone = shown <= lost if shown else not is_left and _holds(token, value)
            now = successor and _number_for(token, successor, value)
            now = now or _product_for(gone, come)
            if now and is_gone and (token in shown or not shown):
                yield Contradiction(value.text, now, [edit])
        elif not is_left:
            if successor and _is_literal(token) == _is_literal(successor) and _is_word(successor):
                if token.is_sentence:
                    if not _is_in_file(value.text, new):
                        yield Contradiction(value.text, None, [edit])
                elif _is_literal(token) or not _is_in_file(value.text, new):
                    yield Contradiction(value.text, successor.text.strip(_QUOTE_MARKS), [edit])
            elif not _is_in_file(value.text, new):
                yield Contradiction(value.text, None, [each for each, *_ in losses])


def _flips(value: Value, anchors: set[int], edits: list[Edit]) -> Iterator[Contradiction]:
    """A setting that was turned over. A result is not one: its condition may have been too."""
    was = value.text.lower()
    for edit in edits:
        if edit.old and not edit.old.exits and len(edit.swaps) == 1 and len(edit.tokens) == 2:
            gone, come = edit.tokens
            is_flipped = gone.text.lower() == was and come.text.lower() in _BOOLEANS - {was}
            if is_flipped and gone.line in anchors:
                yield Contradiction(value.text, come.text, [edit])


def _holds(token: Token, value: Value, scaled: bool = False) -> bool:
    if value.number is None:
        is_inside = value.text in token.text and len(token.text) > len(value.text)
        return token.text == value.text or (is_inside and _stands_in(value.text, token.text))
    if (number := number_in(token.text)) is None:
        return value.text[0].isdigit() and _is_literal(token) and _stands_in(value.text, token.text)
    return any(number == value.number * scale for scale in (_SCALES if scaled else (1,)))


def _number_for(token: Token, successor: Token, value: Value) -> str | None:
    """None if no other number took its place: a name may stand for the same one."""
    if number_in(token.text) is None:
        has_digits = _is_literal(successor) and any(map(str.isdigit, successor.text))
        before, after = ([n[0] for n in _DIGITS.finditer(t.text)] for t in (token, successor))
        if has_digits and len(before) == len(after) and value.text in before:
            return after[before.index(value.text)]
        return successor.text.strip(_QUOTE_MARKS) if has_digits else None
    number = number_in(successor.text)
    return None if number in (None, number_in(token.text), value.number) else successor.text


def _product_for(gone: list[Token], come: list[Token]) -> str | None:
    """As when `2048` becomes `16 * 1024`. None if either is no such product, or they are equal."""
    before, after = _product(gone), _product(come)
    if before is None or after is None or before == after:
        return None
    return "".join(token.text for token in come)


def _product(tokens: list[Token]) -> float | None:
    factors = [number_in(token.text) for token in tokens[::2]]
    if len(tokens) % 2 == 0 or None in factors or any(each.text != "*" for each in tokens[1::2]):
        return None
    return math.prod(factor or 0 for factor in factors)


def _stands_in(part: str, text: str) -> bool:
    return (
        re.search(rf"(?<!\w)(?<!\d\.){re.escape(part)}(?![\d_]|\.\d|(?<!\d)\w)", text) is not None
    )


def _is_literal(token: Token) -> bool:
    """A string, or a plain value of a settings file."""
    return token.key.startswith(b"tag:") or (_is_word(token) and not NAME.fullmatch(token.text))


def _is_word(token: Token) -> bool:
    return any(map(str.isalnum, token.text))


def _is_in_file(text: str, version: Version) -> bool:
    """It may have moved to a helper. A comment that still names it does not count."""
    code = version.code
    if (tokens := code.tokens) is None:
        return _stands_in(text, code.text.decode(errors="replace"))
    wanted = text.encode()
    return any(wanted in t and _stands_in(text, t.decode(errors="replace")) for t in tokens.texts)
