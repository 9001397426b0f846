"""The constants of a file: which of them some code uses, and which a claim states."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from cairnd.code.definitions import Definition
from cairnd.code.keys import has_keys
from cairnd.code.lexing import is_prose
from cairnd.code.names import Name, endings_of
from cairnd.code.source import Code, Piece
from cairnd.code.surroundings import Surrounding

MOST_CONSTANTS = 200
# A claim may give in seconds what the code has in milliseconds, or in KiB what it has in bytes.
_SCALES = (1, 1000, 1024, 1024 * 1024)

_NAME = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"(?<![\w.])(?:0x[0-9a-fA-F_]+|\d+(?:[_,]\d{3})*(?:\.\d+)?)")
_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1).)+)\1""")
_GIVES_A_VALUE = re.compile(rb"\A\s*#\s*define\s+\w+|\A[^(=]*=|\A\S+:")
_ASSIGNMENT = re.compile(
    rb"(?m)^(?P<indent>[ \t]*+)(?P<words>(?:\w++ ){0,4})\$?(?P<name>\w++)"
    rb" *+(?::[\w ]{1,80}|[:?])?=(?![=>]).*"
)


class Constant(NamedTuple):
    symbol: str
    own_name: str
    # Every place that gives it a value.
    piece: Piece
    text: bytes
    # What those values are made of.
    names: list[str]
    numbers: set[float]
    strings: list[str]


class Stated:
    """The names, numbers and strings in the text of some claims."""

    def __init__(self, said: str) -> None:
        self._said = said
        self._names = {*_NAME.findall(said)}
        self._numbers = {number * scale for number in _numbers(said) for scale in _SCALES}

    def has(self, constant: Constant) -> bool:
        if constant.own_name in self._names or not self._numbers.isdisjoint(constant.numbers):
            return True
        return bool(constant.strings and self.values_of(constant))

    def values_of(self, constant: Constant) -> set[float | str]:
        found: set[float | str] = {*(self._numbers & constant.numbers)}
        for text in constant.strings:
            if text in self._said and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", self._said):
                found.add(text)
        return found


class _Table:
    """The constants of one version of a file. Each is read when it is first asked for."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self.definitions = code.outline.by_own_name if code.outline else _assignments(code)
        self._places: dict[str, list[tuple[Definition, Constant]]] = {}
        self._by_symbol: dict[str, Constant] = {}

    def places(self, name: str) -> list[tuple[Definition, Constant]]:
        """Each that gives a value to a constant with this own name."""
        if name not in self._places:
            code, by_symbol = self._code, dict[str, list[Definition]]()
            for each in self.definitions.get(name, ()):
                if _is_constant(code, each):
                    by_symbol.setdefault(code.symbol_for(each), []).append(each)
            found = [(own, self._read(symbol, own)) for symbol, own in by_symbol.items()]
            self._by_symbol.update((constant.symbol, constant) for _, constant in found)
            self._places[name] = [(each, constant) for own, constant in found for each in own]
        return self._places[name]

    def find(self, symbol: str) -> Constant | None:
        for ending in () if symbol in self._by_symbol else endings_of(symbol):
            self.places(ending)
        return self._by_symbol.get(symbol)

    def names_in(self, text: str) -> list[str]:
        return sorted(self.definitions.keys() & _NAME.findall(text))

    def _read(self, symbol: str, places: list[Definition]) -> Constant:
        piece = self._code.piece_of(*places)
        texts = [self._code.text[start:end] for start, end in piece.extents]
        value = b"\n".join([_GIVES_A_VALUE.sub(b"", each) for each in texts]).decode(
            errors="replace"
        )
        strings = [text for _, text in _STRING.findall(value)]
        return Constant(
            symbol=symbol,
            own_name=places[0].name[-1],
            piece=piece,
            text=b"\n".join(texts),
            names=self.names_in(value),
            numbers={*_numbers(_STRING.sub(r" \2 ", value) if strings else value)},
            strings=[text for text in strings if len(text) > 1],
        )


def constants_used(piece: Piece) -> dict[str, Constant]:
    """By their symbols: the values of its file that it names, and those that they name in turn."""
    table, used, seen = _table_of(piece.code), dict[str, Constant](), set[str]()
    waiting = [table.names_in(Surrounding(piece).text.decode(errors="replace"))]
    while waiting and len(used) < MOST_CONSTANTS:
        for name in waiting.pop():
            if name in seen:
                continue
            seen.add(name)
            for place, constant in table.places(name):
                if constant.symbol not in used and not piece.overlaps(place):
                    used[constant.symbol] = constant
                    waiting.append(constant.names)
    return used


def constant_in(code: Code, symbol: str) -> Constant | None:
    return _table_of(code).find(symbol)


def constants_stated(piece: Piece, said: str) -> dict[str, Constant]:
    """Those of the constants that it uses whose name or value is in the text `said`."""
    if not said:
        return {}
    stated = Stated(said)
    found = {symbol: each for symbol, each in constants_used(piece).items() if stated.has(each)}
    # Of `LIMITS` and `LIMITS.cap`, the narrower will do.
    return {
        symbol: each
        for symbol, each in found.items()
        if not any(other.startswith(f"{symbol}.") for other in found)
    }


def states_an_edited_one(said: str, old: Code, new: Code) -> bool:
    """Most edits leave every stated constant alone, and then no one need ask which are used."""

    def edited() -> list[Constant]:
        before, after = _values_written(old), _values_written(new)
        names = {*before, *after}
        differing = (name for name in names if before.get(name) != after.get(name))
        return [constant for name in differing for _, constant in _table_of(old).places(name)]

    constants = new.shared((states_an_edited_one, old), edited)
    return bool(constants) and any(map(Stated(said).has, constants))


def _values_written(code: Code) -> dict[str, list[tuple[Name, bytes]]]:
    return {
        name: [(d.name, code.text[d.start : d.end]) for d in own if d.is_value and not d.is_local]
        for name, own in _table_of(code).definitions.items()
    }


def _assignments(code: Code) -> dict[str, list[Definition]]:
    """Without a grammar: lines that give a value, at the margin or marked as a constant."""
    found: dict[str, list[Definition]] = {}
    is_code = not (is_prose(code.path) or has_keys(code.path))
    for line in _ASSIGNMENT.finditer(code.text) if is_code else ():
        name = line["name"].decode()
        if not line["indent"] or name.isupper() or b"const " in line["words"]:
            places = line.start("words"), line.start("name"), line.end()
            definition = Definition((name,), ((name,),), *places, is_function=False, is_value=True)
            found.setdefault(name, []).append(definition)
    return found


def _table_of(code: Code) -> _Table:
    return code.shared("constants", partial(_Table, code))


def _is_constant(code: Code, definition: Definition) -> bool:
    is_value = definition.is_value and not definition.is_local
    texts = (code.text[start : definition.end] for start in (definition.head, definition.start))
    return is_value and any(map(_GIVES_A_VALUE.match, texts))


def _numbers(text: str) -> Iterator[float]:
    for found in _NUMBER.findall(text):
        digits = found.replace("_", "")
        with suppress(ValueError, OverflowError):
            yield float(int(digits, 16) if "x" in digits else digits.replace(",", ""))
