"""What governs some code in its own file."""

from collections.abc import Iterator
from typing import NamedTuple

from cairnd.code.guards import Guard
from cairnd.code.source import Piece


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


def _prototypes(piece: Piece) -> Iterator[Guard]:
    """C++ gives a function its default arguments and its access where it is declared."""
    code, own = piece.code, piece.definition
    if not (own and code.language and code.language.grammar == "cpp" and code.outline):
        return
    for each in code.outline.by_own_name[own.name[-1]]:
        if each.name == own.name and each.is_secondary and not piece.overlaps(each):
            yield from code.guards(each.start, each.end)
            if b"=" in code.text[each.start : each.end]:
                yield Guard(each.start, each.end)
