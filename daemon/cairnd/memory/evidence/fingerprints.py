"""What a source keeps of the cited code, to know it again after a reformat without git's help."""

import hashlib
import re
from typing import NamedTuple

from cairnd.code.source import Code, Piece

_WRITTEN = re.compile(
    r"([0-9a-f]{4})-(?P<tie>[0-9a-f]{4})-([0-9a-f]{8})-([0-9a-f]{16})-([0-9]{1,9})(?: (.+))?"
)


class Fingerprint(NamedTuple):
    # The version of the rules and of the grammar that made it.
    rules: str
    # Of the tokens. Where there are none to compare, both are zeros.
    checksum: int
    digest: str
    # How often the same code stood in the file.
    copies: int
    # The definition that the cited text was, with its owners.
    symbol: str | None

    @classmethod
    def of(cls, piece: Piece, copies: int = 1) -> "Fingerprint":
        rules = piece.code.key_rules if piece.is_key else piece.code.rules
        return cls(rules, piece.checksum, _digest(piece), copies, piece.symbol)

    @classmethod
    def read(cls, text: str | None, content_hash: str) -> "Fingerprint | None":
        """None for one that was left behind, when a tool that does not know it changed the hash."""
        found = _WRITTEN.fullmatch(text or "")
        if found is None or found["tie"] != content_hash[-4:]:
            return None
        return cls(found[1], int(found[3], 16), found[4], int(found[5]), found[6])

    def written(self, content_hash: str) -> str:
        parts = self.rules, content_hash[-4:], f"{self.checksum:08x}", self.digest, str(self.copies)
        return f"{'-'.join(parts)} {self.symbol or ''}".strip()

    @property
    def has_tokens(self) -> bool:
        return bool(self.digest.strip("0"))

    def is_by_rules_of(self, code: Code) -> bool:
        return self.rules in (code.rules, code.key_rules)

    def fits(self, piece: Piece) -> bool:
        if piece.is_key and self.symbol is None:  # It was found by indentation, as whole lines.
            piece = piece.code.piece(piece.span)
        return self.has_tokens and self.digest == _digest(piece)


def _digest(piece: Piece) -> str:
    key = piece.key
    return "0" * 16 if key is None else hashlib.sha256(key).hexdigest()[:16]
