"""Looks for cited code in one version of one file."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cairnd.code.names import split_symbol
from cairnd.code.source import Code, Piece, Span
from cairnd.memory.evidence.context import Context
from cairnd.memory.evidence.fingerprints import Fingerprint
from cairnd.memory.evidence.locating import (
    Lines,
    counterpart,
    edited_in_place,
    find_by_hash,
    follow,
    hash_of,
    occurrences,
    pieces_in,
    shared_words,
)
from cairnd.memory.evidence.references import Reference

# Lines that keep this share of the cited words are the cited lines, edited.
EDITED_SHARE = 0.3


class Match(NamedTuple):
    reference: Reference
    piece: Piece
    is_cosmetic: bool = False


def fingerprint_of(piece: Piece, reference: Reference) -> Fingerprint:
    code = piece.code
    if reference.span:
        piece = code.definition_at(reference.span) or piece
    own = Fingerprint.of(piece)
    if piece.definition:
        namesakes = code.namesakes(piece.definition.name[-1], together=not reference.span)
        copies = 1 if len(namesakes) == 1 else sum(map(own.fits, namesakes))
    elif reference.span and own.has_tokens:
        copies = sum(map(own.fits, code.lines_with_checksum(own.checksum)))
    else:
        copies = len(occurrences(code.lines, piece.lines, piece.span)) if reference.span else 1
    return own._replace(copies=max(copies, 1))


def _successor(old: Lines, span: Span, new: Lines) -> Span | None:
    copy = follow(old, span, new)
    return (copy and edited_in_place(old, span, new, copy)) or counterpart(old, span, new)


def _definitions_at(piece: Piece) -> set[str]:
    code, ((start, end), *_) = piece.code, piece.extents
    definitions = code.outline.definitions if code.outline else []
    outer = (each for each in definitions if not each.is_local)
    return {code.symbol_for(each) for each in outer if each.start < end and start < each.end}


@dataclass
class Cited:
    """What is known of cited code: what its source recorded, or better, the old text itself."""

    reference: Reference
    content_hash: str
    recorded: Fingerprint | None = None
    old: Piece | None = None
    context: Context | None = None

    @classmethod
    def of(cls, reference: Reference, old: Piece) -> "Cited":
        place = reference._replace(span=old.span) if reference.span else reference
        return cls(place, hash_of(old.lines), old=old)

    @cached_property
    def fingerprint(self) -> Fingerprint | None:
        return fingerprint_of(self.old, self.reference) if self.old else self.recorded

    @cached_property
    def symbol(self) -> str | None:
        """The definition that is meant, also by lines that were exactly one."""
        if self.old and self.reference.symbol:
            return self.old.symbol or self.reference.symbol
        if not (self.reference.span or self.reference.symbol):
            return None
        if self.old and self.reference.span:
            return (self.old.code.definition_at(self.reference.span) or self.old).symbol
        return (self.recorded and self.recorded.symbol) or self.reference.symbol

    @property
    def own_name(self) -> str | None:
        symbol = self.symbol
        if symbol and " " in symbol:
            return symbol.rpartition("::")[2]
        return symbol and (split_symbol(symbol) or (symbol,))[-1]

    def match_in(self, code: Code) -> Match | None:
        """The cited code under its own name, if it is intact."""
        span = self.reference.span
        if span is None:
            return next(filter(None, map(self.match, self.successors_in(code))), None)
        if self.old and self.old.code.text == code.text:
            return self.match(code.piece(span))
        if not self.symbol or (not self.old and self._rules_differ(code)):
            # By other rules, the same lines may be no definition, or part of a longer one.
            found = self._follow_lines(code, span)
            if found or not self.symbol:
                return found
        matches = [*filter(None, map(self.match, self.successors_in(code)))]
        if self.old and 0 < len(matches) < self._count_in(self.old.code):
            # With one of several equal definitions gone, the lines around them tell which.
            found = self._follow_lines(code, span)
            matches = [m for m in matches if found and m.reference == found.reference]
        return min(matches, key=lambda m: abs(m.piece.span.first - span.first), default=None)

    def match(self, piece: Piece) -> Match | None:
        """The piece as the cited code, if it is the same but for cosmetics."""
        code, span = piece.code, self.reference.span
        reference = self.reference._replace(path=code.path, span=span and piece.span)
        if reference.symbol and piece.symbol and code.find(reference.symbol) != [piece]:
            reference = reference._replace(symbol=piece.symbol)
        if hash_of(piece.lines) == self.content_hash:
            return None if self.is_disabled_at(piece) else Match(reference, piece)
        if not (self.fingerprint and self.fingerprint.fits(piece)):
            return None
        if span:
            # The cited lines may have held a comment or a blank line more, or a decorator less.
            same = find_by_hash(code.lines, self.content_hash, span, piece.span)
            if same:
                return Match(reference._replace(span=same), code.piece(same))
        return Match(reference, piece, is_cosmetic=True)

    def is_disabled_at(self, piece: Piece) -> bool:
        """Whether the cited lines were code, and stand in a comment or a string now."""
        if not (self.reference.span and piece.is_commented_out):
            return False
        if self.old:
            return not self.old.is_commented_out and self.old.key != piece.key
        own = self.recorded
        if own is None or self._rules_differ(piece.code):
            return False
        return own.has_tokens and not own.fits(piece)

    def successors_in(self, code: Code) -> list[Piece]:
        """What has the cited code's name now, changed or not."""
        written, symbol = self.reference.symbol, self.symbol
        if not symbol:
            return [] if self.reference.span else pieces_in(code, self.reference)
        namesakes = code.namesakes(symbol, together=bool(written))
        if not written:
            return [piece for piece in namesakes if piece.symbol == symbol]
        pieces = pieces_in(code, self.reference)
        if same := [piece for piece in (*pieces, *namesakes) if piece.symbol == symbol]:
            return same[:1]
        if code.keys and self.fingerprint and self.fingerprint.symbol:
            return []  # A key of that name under other keys is another key.
        # A name without its owner may now lead to what was always another definition.
        if self.old:
            others = {each.symbol for each in self.old.code.namesakes(symbol)}
            return [piece for piece in pieces if piece.symbol is None or piece.symbol not in others]
        has_twins = self.fingerprint and self.fingerprint.copies > 1
        return [] if has_twins else pieces

    def changed_in(self, code: Code) -> tuple[Reference, Piece] | None:
        """What stands in place of the cited code, which is not intact."""
        here, span, old = self.reference._replace(path=code.path), self.reference.span, self.old
        pieces = self.successors_in(code)
        if span is None:
            if here.symbol and pieces and pieces[0].symbol and code.find(here.symbol) != pieces[:1]:
                here = here._replace(symbol=pieces[0].symbol)
            return (here, pieces[0]) if pieces else None
        if old and pieces:
            # An overload that was there all along is not what the cited one became.
            namesakes = old.code.namesakes(self.symbol or "", together=False)
            others = {(each.symbol, each.key) for each in namesakes}
            pieces = [piece for piece in pieces if (piece.symbol, piece.key) not in others]
            pieces.sort(key=lambda piece: -shared_words(old.lines, piece.lines))
        elif pieces:
            pieces.sort(key=lambda piece: abs(piece.span.first - span.first))
        elif old and (lines := _successor(old.code.lines, span, code.lines)):
            pieces = [code.piece(lines)] if self._may_have_become(old, code.piece(lines)) else []
        elif not (old or self._is_gone_from(code)) and span.first <= len(code.lines):
            return here, code.piece(Span(span.first, min(span.last, len(code.lines))))
        return (here._replace(span=pieces[0].span), pieces[0]) if pieces else None

    def copies_in(self, code: Code) -> list[Match]:
        """Wherever the same code stands in a file, under any owner."""
        span = self.reference.span
        if self.reference.symbol and code.keys:
            pieces = self.successors_in(code)
        elif self.symbol:
            pieces = code.namesakes(self.symbol, together=not span)
            pieces = pieces or ([] if span else pieces_in(code, self.reference))
        elif span is None:
            pieces = pieces_in(code, self.reference)
        else:
            pieces = self._alike_lines(code) or self._same_lines(code, span)
        return [*filter(None, map(self.match, pieces))]

    def _may_have_become(self, old: Piece, piece: Piece) -> bool:
        """A deleted definition may leave its place to the edited end of a neighbour."""
        if not self.symbol:
            return True
        others = _definitions_at(piece) - _definitions_at(old)
        if any(map(old.code.find, others)):
            return False
        return bool(others) or shared_words(old.lines, piece.lines) >= EDITED_SHARE

    def _is_gone_from(self, code: Code) -> bool:
        return bool(
            self.symbol
            and code.outline
            and not code.outline.errors
            and not self._rules_differ(code)
        )

    def _rules_differ(self, code: Code) -> bool:
        return self.fingerprint is not None and not self.fingerprint.is_by_rules_of(code)

    def _count_in(self, code: Code) -> int:
        return sum(self.match(piece) is not None for piece in self.successors_in(code))

    def _follow_lines(self, code: Code, span: Span) -> Match | None:
        if span.last <= len(code.lines):
            piece = code.piece(span)
            if hash_of(piece.lines) == self.content_hash:
                return self.match(piece)
        if self.old:
            if same := follow(self.old.code.lines, span, code.lines):
                is_copy = edited_in_place(self.old.code.lines, span, code.lines, same)
                return None if is_copy else self.match(code.piece(same))
            return self._follow_tokens(self.old, code)
        copies = self._same_lines(code, span)
        wanted = self.recorded.copies if self.recorded and not self.symbol else 1
        if copies and code.keys and self._has_same_key_in_place(code, span, copies[0]):
            return None
        if len(copies) < wanted and not self.symbol:
            alike = self._alike_lines(code)
            copies = (copies or alike) if len(alike) >= wanted else []
        nearest = min(copies, key=lambda piece: abs(piece.span.first - span.first), default=None)
        return nearest and self.match(nearest)

    def _has_same_key_in_place(self, code: Code, span: Span, copy: Piece) -> bool:
        """`replicas: 5` in place of `replicas: 3` is an edit, whatever copies there are."""
        if self.context or span.last > len(code.lines):
            return False
        here, there = (re.match(rb".*?[:=]", each.lines[0]) for each in (code.piece(span), copy))
        return bool(here and there and here[0] == there[0])

    def _same_lines(self, code: Code, span: Span) -> list[Piece]:
        found = find_by_hash(code.lines, self.content_hash, span)
        places = occurrences(code.lines, code.piece(found).lines, span) if found else []
        return [*map(code.piece, places)]

    def _alike_lines(self, code: Code) -> list[Piece]:
        own = self.fingerprint
        if own is None or not own.has_tokens:
            return []
        return [*filter(own.fits, code.lines_with_checksum(own.checksum))]

    def _follow_tokens(self, old: Piece, code: Code) -> Match | None:
        if (found := old.runs) is None:
            return None
        before, (run,) = found
        after = code.tokens if before is old.code.tokens else code.words
        if not after or not (at := follow(before.texts, Span(run[0] + 1, run.stop), after.texts)):
            return None
        now = range(at.first - 1, at.last)
        if before.key(run) != after.key(now) or before.depths[run[0]] != after.depths[now[0]]:
            return None
        if before.carries_on(run.stop) != after.carries_on(now.stop):
            return None
        piece = code.piece(code.span_between(after.starts[now[0]], after.ends[now[-1]]))
        if piece.key != old.key:
            # It shares its lines now. Unless with its old neighbours, it is part of other code.
            for old_side, side in ((run[0] - 2, now[0] - 2), (run.stop, now.stop)):
                if before.texts[old_side : old_side + 2] != after.texts[side : side + 2]:
                    return None
        return Match(Reference(code.path, piece.span), piece, is_cosmetic=True)
