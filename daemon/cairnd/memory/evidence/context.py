"""What a source keeps of the cited code's surroundings, and whether they are still the same."""

import hashlib
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from cairnd.code.constants import (
    Constant,
    Stated,
    constant_in,
    constants_stated,
    states_an_edited_one,
)
from cairnd.code.lexing import is_prose
from cairnd.code.source import Piece
from cairnd.code.surroundings import Surrounding, guards_of
from cairnd.memory.evidence.references import Reference

GUARDS_DIFFER = "what governs it has changed, such as an `if` around it or a key above it"
OWNER_DIFFERS = "the same lines are only in another definition now"

_WRITTEN = re.compile(
    r"([0-9a-f]{4})-([0-9a-f]{6})-([0-9a-f]{6})-([0-9a-f]{4})-([0-9a-f]{4})"
    r"(?:\+(?P<copies>(?:[0-9a-f]{4})*))?(?P<constants>(?: \S+=[0-9a-f]{6})*)"
)


class Context(NamedTuple):
    """Each part is a short hash."""

    # Of the guards' text, which is quick to compare, and of their tokens.
    guard_text: str
    guard_tokens: str
    # Of the name of the definition that holds the cited lines.
    owner: str
    # Of the claims that picked the constants.
    said: str
    constants: tuple[tuple[str, str], ...]
    # Of the other files that had the same definition. None if they were not looked for.
    copies: tuple[str, ...] | None = None

    @classmethod
    def of(cls, piece: Piece, said: str) -> "Context":
        guards, stated = guards_of(piece), constants_stated(piece, said)
        return cls(
            _digest(each.text for each in guards),
            _digest(each.key for each in guards),
            _short(_owner_of(piece)),
            _short(_words(said)),
            tuple((name, _value(each)) for name, each in sorted(stated.items()) if " " not in name),
        )

    @classmethod
    def read(cls, text: str | None, content_hash: str) -> "Context | None":
        """None for one that was left behind, when a tool that does not know it changed the hash."""
        found = _WRITTEN.fullmatch(text or "")
        if found is None or found[1] != content_hash[-4:]:
            return None
        constants = tuple((each[:-7], each[-6:]) for each in found["constants"].split())
        copies = None if found["copies"] is None else tuple(re.findall("....", found["copies"]))
        return cls(found[2], found[3], found[4], found[5], constants, copies)

    def written(self, content_hash: str) -> str:
        copies = "" if self.copies is None else "+" + "".join(self.copies)
        constants = (f"{name}={value}" for name, value in self.constants)
        return " ".join(["-".join([content_hash[-4:], *self[:4]]) + copies, *constants])

    def with_copies_in(self, paths: Iterable[str]) -> "Context":
        return self._replace(copies=tuple(sorted({*map(_short, paths)})))

    def had_copy_in(self, path: str) -> bool:
        return _short(path) in (self.copies or ())

    def is_for(self, said: str) -> bool:
        return self.said == _short(_words(said))

    def has_guards_of(self, piece: Piece) -> bool:
        guards = guards_of(piece)
        return self.guard_text == _digest(each.text for each in guards) or (
            self.guard_tokens == _digest(each.key for each in guards)
        )

    def difference(self, piece: Piece, is_in_own_file: bool = True) -> str | None:
        """Why the code means something else here, though it is the same."""
        for name, value in self.constants:
            now = constant_in(piece.code, name)
            if now and _value(now) != value:
                return f"it uses {name}, which has changed"
            # Code that moves to another file may import its constants from the old one.
            if not now and is_in_own_file:
                return f"it uses {name}, which the file no longer defines"
        return None if self.has_guards_of(piece) else GUARDS_DIFFER

    def has_other_owner(self, piece: Piece) -> bool:
        """Whether the function that held the cited lines is there still, without these."""
        code = piece.code
        if self.owner == _short(_owner_of(piece)) or not code.outline:
            return False
        return self.owner in (_short(code.symbol_for(each)) for each in code.outline.definitions)


def context_of(piece: Piece, reference: Reference, said: str) -> Context | None:
    """None where a source needs none."""
    if not can_have_context(reference) or piece.is_key or is_prose(piece.code.path):
        return None
    return Context.of(as_cited(piece, reference), said)


def inferred(old: Piece, new: Piece, said: str) -> Context:
    """For a source that kept none, from the file of its revision.

    A constant may have been edited, and not yet committed, when the claim was written. So one whose
    present value the claim states, and not its former one, is left out.
    """

    def is_outdated(name: str, value: str) -> bool:
        before, after = constant_in(old.code, name), constant_in(new.code, name)
        if not (before and after) or _value(after) == value:
            return False
        stated = Stated(said)
        return stated.values_of(before) < stated.values_of(after)

    context = Context.of(old, said if states_an_edited_one(said, old.code, new.code) else "")
    return context._replace(constants=tuple(c for c in context.constants if not is_outdated(*c)))


def can_have_context(reference: Reference) -> bool:
    """Nothing stands around a whole file."""
    return bool(reference.span or reference.symbol)


def as_cited(piece: Piece, reference: Reference) -> Piece:
    """Lines that are exactly one definition have that definition's surroundings."""
    code = piece.code
    is_cpp = code.language and code.language.grammar == "cpp"
    return (reference.span and is_cpp and code.definition_at(piece.span)) or piece


def shifts(
    old: Piece, new: Piece, said: str, pinned: Context | None
) -> list[tuple[Piece | None, Piece | None]]:
    """The guards and the stated constants that differ, each before and after."""
    names = {*constants_stated(old, said), *dict(pinned.constants if pinned else ())}
    pairs = [(constant_in(old.code, name), constant_in(new.code, name)) for name in sorted(names)]
    differing = ((a, b) for a, b in pairs if (a and _value(a)) != (b and _value(b)))
    found = [(a and a.piece, b and b.piece) for a, b in differing]
    before, after = guards_of(old), guards_of(new)
    gone, come = _without(before, after, old), _without(after, before, new)
    return [*found, *zip_longest(gone, come)]


def _without(some: list[Surrounding], others: list[Surrounding], cited: Piece) -> list[Piece]:
    """A guard within the cited lines shows with them."""
    keys, (first, last) = {each.key for each in others}, cited.span
    pieces = (each.piece for each in some if each.key not in keys)
    return [each for each in pieces if each.span.first < first or each.span.last > last]


def _owner_of(piece: Piece) -> str:
    code = piece.code
    start, definitions = piece.extents[0][0], code.outline.definitions if code.outline else []
    holders = [each for each in definitions if each.is_function and each.head < start < each.end]
    return code.symbol_for(holders[-1]) if holders and not piece.definition else ""


def _value(constant: Constant) -> str:
    piece = constant.piece
    return piece.code.shared((_value, constant.symbol), lambda: _digest([Surrounding(piece).key]))


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:6]


def _words(text: str) -> str:
    """Markdown may escape a claim's punctuation, and wrap it."""
    return " ".join(re.findall(r"[^\W_]+", text))


def _short(text: str) -> str:
    return _digest([text.encode(errors="replace")])[:4]
