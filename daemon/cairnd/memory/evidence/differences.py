"""What became of cited code: its text before and after, and the commits that changed it."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from cairn_common.record_view import by_source
from cairnd.code.source import Piece, Span, code_of
from cairnd.memory.evidence.checker import CitationChecker, judge_in, reference_of
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.context import as_cited, can_have_context, shifts
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import Commit
from cairnd.memory.evidence.hunks import Place, Text, hunks_of
from cairnd.memory.evidence.locating import Lines, pieces_in, span_in, text_at
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.records.record import Source
from cairnd.text.secrets import MASK, mask

MOST_COMMITS = 5
MOST_TEXT_BYTES = 200_000
# What marks a secret, such as a private key's header, may stand above the cited lines.
CONTEXT_LINES = 120
# Lines that keep less than this share of the cited lines' words are other code.
LEAST_SHARED = 0.5

_WORD = re.compile(r"\w+")


@dataclass
class _Side:
    name: str
    file: Lines
    span: Span
    # Git ignores a file such as `.env` to keep it private, so none of its text is shown.
    is_ignored: bool = False
    piece: Piece | None = None

    @cached_property
    def lines(self) -> Lines:
        return text_at(self.file, self.span)

    @cached_property
    def shown(self) -> list[str]:
        if self.is_ignored:
            return [MASK] * len(self.lines)
        start = max(self.span.first - 1 - CONTEXT_LINES, 0)
        text = b"\n".join(self.file[start : self.span.last]).decode(errors="replace")
        return mask(text)[0].split("\n")[self.span.first - 1 - start :][: len(self.lines)]

    @property
    def is_binary(self) -> bool:
        return any(b"\0" in line for line in self.lines)

    @property
    def heading(self) -> str:
        return f"{self.name}, hidden because git ignores it" if self.is_ignored else self.name


class Excerpt(NamedTuple):
    first_line: int
    text: str


@dataclass
class Change:
    verdict: CitationVerdict
    # None when git does not have it.
    before: _Side | None = None
    # None when it is gone.
    after: _Side | None = None
    # What governs it, and the constants that a claim states: each that differs, before and after.
    around: list[tuple[_Side | None, _Side | None]] = field(default_factory=list)

    @cached_property
    def diff(self) -> str | None:
        return self._diff_keeping(())

    def diff_for(self, source_id: str, claims: Iterable[Mapping[str, Any]]) -> str | None:
        """Where it is too long, it keeps the lines that bear on these claims."""
        if not self.diff or "left out)" not in self.diff:
            return self.diff
        changes = (each for claim in claims for each in by_source(claim.get("change")))
        lines = (
            line for each in changes if each["source_id"] == source_id for line in each["lines"]
        )
        return self._diff_keeping({(line["side"], line["line"]) for line in lines})

    def _diff_keeping(self, wanted: Collection[Place]) -> str | None:
        if self.before is None:
            return None
        gone, new = (_Side(name, [], Span(1, 0)) for name in ("(gone)", "(not there)"))
        pairs = [(self.before, self.after), *self.around]
        diffs = (_diff(old or new, now or gone, wanted) for old, now in pairs)
        return "\n".join(filter(None, diffs))

    @cached_property
    def old(self) -> Excerpt | None:
        return _excerpt(self.before)

    @cached_property
    def new(self) -> Excerpt | None:
        return _excerpt(self.after)

    @property
    def excerpts_around(self) -> list[tuple[Excerpt | None, Excerpt | None]]:
        return [(_excerpt(old), _excerpt(new)) for old, new in self.around]

    def doubt(self, citation: Citation) -> str:
        """Why only a person can say where the cited code is now. Empty if it can be followed."""
        if (now := self.verdict.now) is None:
            return "which is gone"
        if now.span is None:  # A symbol or a file is found by its name.
            return ""
        why = "which has changed, and git lacks the old text to follow it by"
        if self.before and self.old and self.after and self.new:
            texts = (b"\n".join(side.lines) for side in (self.before, self.after))  # Not masked.
            old, new = (set(_WORD.findall(text.decode(errors="replace"))) for text in texts)
            if len(old & new) >= LEAST_SHARED * len(old or new):
                return ""
            why = "and what stands there now is other code"
        # Lines that were exactly one definition are found by its name too.
        if (symbol := citation.fingerprint and citation.fingerprint.symbol) and self.after:
            definition = code_of(now.path, self.after.file).definition_at(now.span)
            if self.new and definition and definition.symbol == symbol:
                return ""
        return why

    def leaves_same_text(self, other: "Change") -> bool:
        return self._texts_after == other._texts_after

    @property
    def _texts_after(self) -> list[Lines | None]:
        sides = (self.after, *(now for _, now in self.around))
        return [side.lines if side else None for side in sides]


def change_of(
    tree: Worktree, citation: Citation, verdict: CitationVerdict, *, is_shown: bool = True
) -> Change:
    """If there is no time to get the old text, its verdict becomes `NotKnownYet`.

    Unless it `is_shown`, git is not asked whether it ignores the files, and `around` is empty.
    """
    change = Change(verdict)
    try:
        checker, now = CitationChecker(tree, citation), verdict.now
        reference = checker.reference
        ignored = ignored_among(tree, [reference.path, (now or reference).path] if is_shown else [])
        if now:
            code = tree.code_in(now.path, tree.read(now.path)[0] or b"")
            span = span_in(code.lines, now)
            change.after = span and _Side(f"{now} (now)", code.lines, span, now.path in ignored)
            if change.after:
                pieces = pieces_in(code, now)
                only = pieces[0] if len(pieces) == 1 else code.piece(change.after.span)
                change.after.piece = as_cited(only, now)
        if cited := checker.original():
            name = f"{reference} (as cited)"
            span = _span_like(cited, change.after) if reference.span and is_shown else cited.span
            change.before = _Side(name, cited.code.lines, span, reference.path in ignored)
            change.before.piece = as_cited(cited, reference)
            if is_shown and now and can_have_context(now) and not ignored:
                for piece in pieces_in(code, now)[:1]:
                    old, new = as_cited(cited, reference), as_cited(piece, now)
                    pairs = shifts(old, new, citation.said, citation.context)
                    change.around = [(_side(a, "as cited"), _side(b, "now")) for a, b in pairs]
    except Unverifiable:
        pass
    except NoAnswer as cause:
        change.verdict = NotKnownYet.of(cause, verdict)
    return change


def _span_like(cited: Piece, after: _Side | None) -> Span:
    """Lines from `def` on are followed as a whole definition, whose decorators are nothing new."""
    if after and after.piece and (old := cited.code.definition_at(cited.span)):
        new = after.piece.code.definition_at(after.span)
        if new and new.span == after.span:
            return Span(min(old.span.first, cited.span.first), cited.span.last)
    return cited.span


def _side(piece: Piece | None, when: str) -> _Side | None:
    if piece is None:
        return None
    return _Side(f"{piece.code.path}:{piece.span} ({when})", piece.code.lines, piece.span)


def commits_behind(head: GitTree, source: Source, change: Change) -> tuple[list[Commit], bool]:
    """The newest commits that made the source stale, and whether uncommitted edits have a part."""
    citation, commits = Citation.of(source), []
    committed = judge_in(head, citation)
    if committed.state not in STALE:
        return [], committed.state != "unverifiable"
    at_head, now = change_of(head, citation, committed), committed.now
    part: range | str | None = None
    shifted = [side for _, side in at_head.around if side]
    if (
        now
        and shifted
        and at_head.before
        and at_head.after
        and at_head.before.lines == at_head.after.lines
    ):
        part = range(shifted[0].span.first, shifted[0].span.last + 1)
    elif now and (new := at_head.new) and (now.span or now.symbol):
        part = range(new.first_line, new.first_line + new.text.count("\n") + 1)
    elif not now and at_head.old:  # The commit that took its first line away.
        part = at_head.old.text.strip().partition("\n")[0][:200]
    with suppress(Unverifiable, NoAnswer):
        path = (now or reference_of(head.root, citation)).path
        # If a squash or a rebase has dropped the commit, the date must do.
        after = citation.object_name and head.git.resolve(citation.object_name)
        day = (source["retrieved_at"] or "1970-01-02")[:10]
        commits = head.git.commits_changing(path, part, MOST_COMMITS, after=after, day=day)
    masked = [Commit(*(mask(field)[0] for field in commit)) for commit in commits]
    return masked, not at_head.leaves_same_text(change)


def ignored_among(tree: Worktree, paths: list[str]) -> set[str]:
    if not paths or isinstance(tree, GitTree) or tree.git.state is None:
        return set()
    real = {path: tree.real_path(path) for path in paths}
    ignored = tree.git.ignored(set(real.values()))
    return {path for path in paths if real[path] in ignored}


def _excerpt(side: _Side | None) -> Excerpt | None:
    if side is None or side.is_binary:
        return None
    return Excerpt(side.span.first, "\n".join(side.shown)[:MOST_TEXT_BYTES])


def _diff(before: _Side, after: _Side, wanted: Collection[Place]) -> str:
    if before.is_binary or after.is_binary:
        return "(the file is binary)"
    old, new = (Text(side.span.first, side.lines, side.shown) for side in (before, after))
    hunks = hunks_of(old, new, wanted)
    return "\n".join([f"--- {before.heading}", f"+++ {after.heading}", *hunks]) if hunks else ""
