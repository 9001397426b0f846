"""Pins a source to the code as it is now, so that later checks have something to compare with."""

import os
from contextlib import suppress

from cairnd.code.source import Code, Piece
from cairnd.memory.evidence.context import context_of
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import is_large
from cairnd.memory.evidence.locating import code_in, hash_of, pieces_in
from cairnd.memory.evidence.matching import Cited, fingerprint_of
from cairnd.memory.evidence.moves import files_with_copies
from cairnd.memory.evidence.references import Reference, read_reference
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.records.record import NOT_APPLICABLE
from cairnd.rpc.errors import InvalidParams, Refused

SECONDS = 20.0
COPIES_SECONDS = 5.0
MOST_CANDIDATES = 8


class Anchors:
    def __init__(self, root: str, said: str = "") -> None:
        self.root = root
        self._tree = Worktree(root, SECONDS)
        # It has a deadline of its own, since a source can do without what it finds.
        self._searched = Worktree(root, COPIES_SECONDS)
        self._head = ""
        # The claims of the record that is being written, which pick the constants to pin.
        self.said = said

    def pin(self, text: str, field: str) -> dict[str, str]:
        """A source's `reference`, `revision`, `content_hash`, `fingerprint` and `context`."""
        tree, said = self._tree, self.said
        if (reference := read_reference(tree.root, text)) is None:
            raise InvalidParams(field, f"{text[:200]!r} names no file; write path or path:12-30")
        try:
            if os.path.isabs(reference.path) or reference.path.startswith("../"):
                reference = reference._replace(path=tree.real_path(reference.path))
            data = tree.read(reference.path)[0]
        except Unverifiable as reason:
            raise InvalidParams(field, f"{reference.path}: {reason}") from None
        if data is None:
            advice = 'for a command, use --command, or set the source\'s type to "command"'
            raise InvalidParams(
                field, f"there is no file {reference.path} in {tree.root}; {advice}"
            )
        piece = _only_piece(code_in(reference.path, data), reference, field)
        content_hash = hash_of(piece.lines)
        revision = self._head = self._head or self._read_head()
        if revision != NOT_APPLICABLE and not self._is_committed(piece, reference, said):
            revision += "-dirty"
        spellings = (str(reference), f"{reference.path} ({reference.symbol})")
        spelled = next((s for s in spellings if read_reference(tree.root, s) == reference), None)
        if spelled is None:
            raise InvalidParams(
                field, f"cannot cite {reference}: it would be read as another place"
            )
        fields = {
            "reference": spelled,
            "revision": revision,
            "content_hash": content_hash,
            "fingerprint": fingerprint_of(piece, reference).written(content_hash),
        }
        if context := context_of(piece, reference, said):
            if (copies := self._copies_of(piece, reference)) is not None:
                context = context.with_copies_in(copies)
            fields["context"] = context.written(content_hash)
        return fields

    def close(self) -> None:
        self._tree.git.close()

    def _copies_of(self, piece: Piece, reference: Reference) -> list[str] | None:
        """A clone without history cannot tell these from a place that the code has moved to."""
        if self._tree.git.state is None or is_large(self.root):
            return None
        with suppress(Unverifiable, NoAnswer), self._searched:
            return files_with_copies(self._searched, Cited.of(reference, piece))
        return None

    def _read_head(self) -> str:
        try:
            return self._tree.git.resolve("HEAD") or NOT_APPLICABLE
        except Unverifiable:
            return NOT_APPLICABLE
        except NoAnswer as cause:
            # Without its revision, a source would have no diff and no history for good.
            raise Refused(
                f"the source's revision cannot be read, so nothing was written: {cause};"
                " `cairn doctor` says how to mend it"
            ) from None

    def _is_committed(self, piece: Piece, reference: Reference, said: str) -> bool:
        with suppress(Unverifiable, NoAnswer):
            if (data := self._tree.read_at(self._head, reference.path)) is not None:
                committed = pieces_in(code_in(reference.path, data), reference)
                return len(committed) == 1 and is_pinned_alike(committed[0], piece, reference, said)
        return False


def is_pinned_alike(one: Piece, other: Piece, reference: Reference, said: str) -> bool:
    if one.code is other.code or one.lines != other.lines:
        return one.lines == other.lines
    return context_of(one, reference, said) == context_of(other, reference, said)


def _only_piece(code: Code, reference: Reference, field: str) -> Piece:
    pieces, symbol = pieces_in(code, reference), reference.symbol
    if len(pieces) == 1 and reference.span in (None, pieces[0].span):
        return pieces[0]
    if not symbol:
        raise InvalidParams(field, f"cannot cite {reference}: the file has {len(code.lines)} lines")
    candidates = [piece.symbol or "" for piece in pieces] or code.symbols_like(symbol)
    shown = ", ".join(candidates[:MOST_CANDIDATES])
    if pieces:
        problem = f"{symbol} is ambiguous; write one of {shown}"
    else:
        problem = f"the file has no {'key' if code.keys else 'definition of'} {symbol}"
        problem += f"; it has {shown}" if shown else ""
    raise InvalidParams(
        field, f"cannot cite {reference}: {problem}", candidates=candidates[:MOST_CANDIDATES]
    )
