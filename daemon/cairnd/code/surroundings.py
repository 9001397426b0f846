"""What code rests on in its own file: what governs it, and the constants that it uses."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from cairnd.code.definitions import Definition
from cairnd.code.guards import Guard
from cairnd.code.source import Code, Piece

MOST_CONSTANTS = 200
# A claim may give in seconds what the code has in milliseconds, or in KiB what it has in bytes.
_SCALES = (1, 1000, 1024, 1024 * 1024)

_NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"(?<![\w.])(?:0x[0-9a-fA-F_]+|\d+(?:[_,]\d{3})*(?:\.\d+)?)")
_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1).)+)\1""")
_GIVES_A_VALUE = re.compile(rb"\A\s*#\s*define\s+\w+|\A[^(=]*=|\A\S+:")


class Surrounding(NamedTuple):
    piece: Piece
    # Equal texts say the same. So do equal keys, which take longer to make.
    meaning: bytes | None = None

    @property
    def text(self) -> bytes:
        code, extents = self.piece.code, self.piece.extents
        return self.meaning or b"\n".join(code.text[start:end] for start, end in extents)

    @property
    def key(self) -> bytes:
        if self.meaning or not (tokens := self.piece.code.tokens):
            return self.text
        runs = (tokens.touching(*extent) for extent in self.piece.extents)
        return b" ".join(tokens.texts[index] for run in runs for index in run)


def guards_of(piece: Piece) -> list[Surrounding]:
    """The conditions around it, the keys above it, its access, its defaults and the like."""
    code, extents = piece.code, piece.extents
    if piece.is_key:  # Its name says what is above it.
        return []
    guards = dict.fromkeys(guard for extent in extents for guard in code.guards(*extent))
    return [
        Surrounding(Piece(code, ((start, end),)), meaning)
        for start, end, meaning in (*guards, *_prototypes(piece))
    ]


def constants_used(piece: Piece) -> dict[str, Piece]:
    """By their symbols: the values of its file that it names, and those that they name in turn."""
    code, used, texts = piece.code, dict[str, Piece](), [Surrounding(piece).text]
    if not (outline := code.outline):
        return {}
    while texts and len(used) < MOST_CONSTANTS:
        for name in sorted({*_NAME.findall(texts.pop().decode(errors="replace"))}):
            for each in outline.by_own_name.get(name, ()):
                if not _is_constant(code, each) or _overlaps(piece, each):
                    continue
                if (symbol := code.symbol_for(each)) not in used:
                    used[symbol] = constant_in(code, symbol) or code.piece_of(each)
                    texts.append(_value_text(used[symbol]).encode())
    return used


def constant_in(code: Code, symbol: str) -> Piece | None:
    """With every place that gives it a value."""
    namesakes = code.namesakes(symbol, together=False)
    found = [each.definition for each in namesakes if each.definition and each.symbol == symbol]
    found = [each for each in found if _is_constant(code, each)]
    return code.piece_of(*found) if found else None


def constants_stated(piece: Piece, said: str) -> dict[str, Piece]:
    """Those of the constants that it uses whose name or value is in the text `said`."""
    if not said:
        return {}
    names = {*_NAME.findall(said)}
    stated = {
        name: each
        for name, each in constants_used(piece).items()
        if (each.definition and each.definition.name[-1] in names) or values_stated(each, said)
    }
    # Of `LIMITS` and `LIMITS.cap`, the narrower will do.
    return {
        name: each
        for name, each in stated.items()
        if not any(other.startswith(f"{name}.") for other in stated)
    }


def values_stated(constant: Piece, said: str) -> set[float | str]:
    """The numbers and strings of its value that are in the text `said`."""
    value = _value_text(constant)
    numbers = {number * scale for number in _numbers(said) for scale in _SCALES}
    strings = (text for _, text in _STRING.findall(value) if len(text) > 1 and text in said)
    return {
        *numbers.intersection(_numbers(_STRING.sub(r" \2 ", value))),
        *(text for text in strings if re.search(rf"(?<!\w){re.escape(text)}(?!\w)", said)),
    }


def _prototypes(piece: Piece) -> Iterator[Guard]:
    """C++ gives a function its default arguments and its access where it is declared."""
    code, own = piece.code, piece.definition
    if not (own and code.language and code.language.grammar == "cpp" and code.outline):
        return
    for each in code.outline.by_own_name[own.name[-1]]:
        if each.name == own.name and each.is_secondary and not _overlaps(piece, each):
            yield from code.guards(each.start, each.end)
            if b"=" in code.text[each.start : each.end]:
                yield Guard(each.start, each.end)


def _is_constant(code: Code, definition: Definition) -> bool:
    is_value = definition.is_value and not definition.is_local
    texts = (code.text[start : definition.end] for start in (definition.head, definition.start))
    return is_value and any(map(_GIVES_A_VALUE.match, texts))


def _overlaps(piece: Piece, other: Definition) -> bool:
    return any(start < other.end and other.start < end for start, end in piece.extents)


def _value_text(constant: Piece) -> str:
    texts = (constant.code.text[start:end] for start, end in constant.extents)
    return b"\n".join(_GIVES_A_VALUE.sub(b"", text) for text in texts).decode(errors="replace")


def _numbers(text: str) -> Iterator[float]:
    for found in _NUMBER.findall(text):
        digits = found.replace("_", "")
        with suppress(ValueError, OverflowError):
            yield float(int(digits, 16) if "x" in digits else digits.replace(",", ""))
