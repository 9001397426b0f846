"""The impact of a change on a claim: a pure function of the claim and two versions of the code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Literal

from cairnd.code.source import Code, Piece, Span
from cairnd.memory.impact.alignment import Edit, align
from cairnd.memory.impact.contradictions import contradiction_of
from cairnd.memory.impact.statements import NAME, Statement, Token, Version
from cairnd.memory.impact.verdict import CANNOT_TELL, ChangedLine, ClaimImpact, Impact
from cairnd.memory.impact.wording import LineWords, Wording, lines_quoted, words_in

MOST_LINES = 8

_LOOPS = ("for", "while", "loop", "do", "foreach", "until")
_FAILS = re.compile(r"raise|throw|panic|bail|[Ee]rr")
_LOGGERS = frozenset({"log", "logger", "logging", "console", "debug", "trace", "slog", "tracing"})


class Comparison:
    """Two versions of cited code. All the claims about it share the work of comparing them."""

    def __init__(self, old: Piece, new: Piece) -> None:
        self._old = Version(old)
        self._new = Version(new, self._old)
        self._successors, self._edits = align(self._old.statements, self._new.statements)
        self._renames = _renamed_locals(self._edits, self._old, self._new)
        self._line_words = LineWords(self._old)

    def impact_on(self, claim: str, quotes: Sequence[str] = ()) -> ClaimImpact:
        wording = Wording(claim)
        lines = self._lines_showing(wording, quotes)
        if found := contradiction_of(wording, lines, self._edits, self._old, self._new):
            shown = self._told("contradicted", self._with_replacements(found.edits))
            return shown._replace(stated=found.stated, now=found.now)
        anchors = [s for s in self._old.statements if not s.lines.isdisjoint(lines)]
        edits = [edit for edit in self._edits if not self._is_harmless(edit, wording)]
        if not anchors:
            return self._told("touched", edits or self._edits)
        edits = [
            e for e in edits if (quotes and e.old_lines & lines) or not _is_rewording(e, wording)
        ]
        if touched := [edit for edit in edits if edit.old_lines & lines]:
            return self._told("touched", self._with_replacements(touched))
        if retyped := self._retyped(anchors, wording):
            return self._told("touched", retyped)
        near = {*self._near(anchors, lines, edits, wording)}
        if near or self._is_governed_anew(anchors):
            return self._told("near", [edit for edit in edits if edit in near] or edits)
        if self._outer_change:
            return ClaimImpact("near", self._outer_change)
        # The source has changed in some way that is not seen here.
        return ClaimImpact("elsewhere" if self._has_visible_change else "touched")

    def _lines_showing(self, wording: Wording, quotes: Sequence[str]) -> set[int]:
        old = self._old
        numbers = [n for each in old.passages for n in sorted(each.lines)] if quotes else []
        numbered = [(n, old.code.lines[n - 1]) for n in numbers]
        quoted = [lines_quoted(quote, numbered) for quote in quotes]
        inferred = set() if quoted and all(quoted) else self._line_words.showing(wording)
        lines = inferred.union(*quoted)
        # A constant shows nothing without the lines that use it.
        for _ in range(2):
            lines |= old.lines_using(lines)
        return lines

    def _is_harmless(self, edit: Edit, wording: Wording) -> bool:
        """Added logging, or a new name for a local, unless the claim speaks of it."""
        if edit.old is None and edit.new:
            is_logging = edit.new.first_word.lower().strip("_") in _LOGGERS
            return is_logging and not wording.words & {"log", "print", "warn", "silent", "noth"}
        return edit.new is not None and all(
            [self._renames.get(token.text) for token in gone] == [token.text for token in come]
            and not any(value.text == token.text for token in gone for value in wording.values)
            for gone, come in edit.swaps
        )

    def _near(
        self, anchors: list[Statement], lines: set[int], edits: list[Edit], wording: Wording
    ) -> Iterator[Edit]:
        """The edits to what governs the anchors, feeds them, or follows from them."""
        signatures = self._old.signatures.keys() | self._new.signatures.keys()
        positions = self._old.positions
        own = {*anchors, *filter(None, map(self._successors.get, anchors))}
        governors = {each for anchor in own for each in anchor.governors()} - signatures
        used = {name for each in anchors for name in each.names_on(lines)}
        used.update(name for each in governors for name in each.names)
        given = {name for each in own for name in each.assigned}
        # What an anchored signature says is not changed by its body, unless nothing else shows it.
        is_one_part = any(t.line not in lines for each in anchors for t in each.running)
        headers = own - signatures or (set() if is_one_part else own)
        parameters = used if own <= signatures else set()
        changed = {name for edit in edits for each in edit.sides for name in each.affected}
        defined_at = self._last_definitions(anchors, used & changed) if used & changed else {}
        loops = {each for each in governors if each.first_word in _LOOPS}
        last = max(positions[each] for each in anchors)
        unused = given - self._names_after(last) - self._renames.keys()
        for edit in edits:
            if (said := wording.words & _words_of(edit.tokens)) and said & self._words_in_one:
                yield edit
            # What the anchors work out may no longer be used.
            is_later = edit.old and positions[edit.old] > last
            if edit.old and is_later and unused & edit.old.names:
                yield edit
            is_added = edit.old is None and wording.is_sweeping
            if is_added and len(wording.words & _words_of(edit.tokens)) > 1:
                yield edit
            for each in edit.sides:
                position = positions[edit.old] if edit.old else edit.hunk
                is_before = position <= last or not loops.isdisjoint(each.governors())
                if each in signatures:
                    is_near = bool(used & _parameters_changed(edit, each))
                    is_near |= each in own and wording.is_sweeping
                else:
                    # To set one field leaves the others as they were.
                    owners = each.owners & used if each.assigned else set()
                    affected = each.affected - _never_whole(owners, own | governors)
                    live = {name for name in used & affected if position >= defined_at.get(name, 0)}
                    is_near = (
                        (each in own and (wording.is_sweeping or _changes_head(edit)))
                        or each in governors
                        or (each.parent in headers and not _changes_only_a_message(edit))
                        or any(token.text in parameters for token in edit.tokens)
                        or bool(affected & (live if is_before else given))
                        or (is_before and _changes_an_exit(edit, each, wording))
                        or (each.is_branch and _is_beside_a_branch(each, own | governors))
                    )
                if is_near:
                    yield edit

    def _names_after(self, position: int) -> set[str]:
        """Those that the new version has, after the successor of this old statement."""
        successor = self._successors.get(self._old.statements[position])
        later = self._new.statements[self._new.positions[successor] + 1 if successor else 0 :]
        return {name for each in later for name in each.names}

    def _last_definitions(self, anchors: list[Statement], used: set[str]) -> dict[str, int]:
        """For each name, where it surely gets a fresh value before the anchors use it."""
        positions, first_readers = self._old.positions, dict[str, Statement]()
        readers = {each for anchor in anchors for each in (anchor, *anchor.governors())}
        for reader in sorted(readers, key=positions.__getitem__, reverse=True):
            first_readers |= dict.fromkeys(reader.names & used, reader)
        return {
            name: position
            for position, each in enumerate(self._old.statements)
            for name in each.defined
            if (first := first_readers.get(name)) and position <= positions[first]
            if each.parent in (None, *first.governors())
        }

    def _is_governed_anew(self, anchors: list[Statement]) -> bool:
        """Also when only their indentation has changed."""
        for anchor in anchors:
            if successor := self._successors.get(anchor):
                before = [s for s in anchor.governors() if s not in self._old.signatures]
                after = [s for s in successor.governors() if s not in self._new.signatures]
                if [*map(self._successors.get, before)] != after:
                    return True
        return False

    @cached_property
    def _words_in_one(self) -> set[str]:
        return _words_of(self._old.tokens) ^ _words_of(self._new.tokens)

    def _retyped(self, anchors: list[Statement], wording: Wording) -> list[Edit]:
        """An annotation counts where it shows a claim, which names a type that came or went."""
        edits = []
        for old in anchors:
            if (new := self._successors.get(old)) and new is not old:
                gone, come = ([t for t in each.tokens if t.is_type] for each in (old, new))
                differing = ({t.text for t in gone} ^ {t.text for t in come}) - {"None", "any"}
                if differing & wording.names or (differing and "type" in wording.words):
                    edits.append(Edit(old, new, self._old.positions[old], [(gone, come)]))
        return edits

    @cached_property
    def _has_visible_change(self) -> bool:
        return [t.key for t in self._old.tokens] != [t.key for t in self._new.tokens]

    @cached_property
    def _outer_change(self) -> tuple[ChangedLine, ...]:
        """The guards around the cited code, such as an `if`, that came or went."""
        old, new = (
            {guard.key: guard.piece.span.first for guard in side.guards}
            for side in (self._old, self._new)
        )
        gone = [_line("old", self._old, old[key], []) for key in old if key not in new]
        come = [_line("new", self._new, new[key], []) for key in new if key not in old]
        return (*gone, *come)

    def _with_replacements(self, edits: list[Edit]) -> list[Edit]:
        """A removed statement is shown with what was added in its place."""
        hunks = {edit.hunk for edit in edits if not edit.new}
        return [e for e in self._edits if e in edits or (not e.old and e.hunk in hunks)]

    def _told(self, impact: Impact, edits: list[Edit]) -> ClaimImpact:
        lines: list[ChangedLine] = []
        for edit in edits:
            gone, come = ([t for swap in edit.swaps for t in swap[side]] for side in (0, 1))
            old_lines = _lines_differing(gone, come)
            new_lines = _lines_differing(come, gone)
            if edit.old and edit.new:  # One line that only gained or lost is shown both ways.
                old_lines = old_lines or _only_line(edit.old)
                new_lines = new_lines or _only_line(edit.new) or _beside(edit.new, edit.old, gone)
            lines += (_line("old", self._old, number, gone) for number in sorted(old_lines))
            lines += (_line("new", self._new, number, come) for number in sorted(new_lines))
        # Much that is removed must not crowd out all that replaced it.
        old, new = ([each for each in lines if each.side == side] for side in ("old", "new"))
        old = old[: max(MOST_LINES // 2, MOST_LINES - len(new))]
        kept = old + new[: MOST_LINES - len(old)]
        shown = tuple(each for each in lines if each in kept)
        return ClaimImpact(impact, shown or self._outer_change, len(lines) - len(shown))


def impact_by_quotes(claim: str, quotes: Sequence[str], new: Piece) -> ClaimImpact:
    """Git lacks code that was cited before it was committed. The quotes are all that is left."""
    lines = "\n".join(quotes).encode().splitlines()
    if not lines:
        return CANNOT_TELL
    quoted = Code(new.code.path, b"\n".join(lines), lines).piece(Span(1, len(lines)))
    found = Comparison(quoted, new).impact_on(claim, quotes)
    if not (found.stated and found.now):
        return CANNOT_TELL
    return found._replace(lines=tuple(line for line in found.lines if line.side == "new"))


def _words_of(tokens: list[Token]) -> set[str]:
    return {word for token in tokens if not token.is_sentence for word in words_in(token.text)}


def _never_whole(names: set[str], statements: set[Statement]) -> set[str]:
    """Those of which the statements use only fields."""
    return {name for name in names if all(name in s.owners for s in statements if name in s.names)}


def _is_rewording(edit: Edit, wording: Wording) -> bool:
    """Only a message's text has changed, and in no word of the claim."""
    if len(edit.sides) == 1 or not all(token.is_sentence for token in edit.tokens):
        return False
    gone, come = (
        Counter(word for swap in edit.swaps for token in swap[side] for word in token.text.split())
        for side in (0, 1)
    )
    differing = (gone - come) + (come - gone)
    return all(wording.words.isdisjoint(words_in(word)) for word in differing)


def _changes_head(edit: Edit) -> bool:
    """In a statement of many lines, such as a call, the first governs the rest."""
    return bool(edit.old and (edit.old.children or edit.old.tokens[0].line in edit.old_lines))


def _changes_only_a_message(edit: Edit) -> bool:
    """The same error is raised, with other words."""
    if not (edit.old and edit.new and edit.old.first_word in ("raise", "throw")):
        return False
    old, new = ([*takewhile(lambda key: key != b"(", each.key)] for each in edit.sides)
    return old == new and any(token.is_sentence for token in edit.old.tokens)


def _changes_an_exit(edit: Edit, statement: Statement, wording: Wording) -> bool:
    """Whether the code now stops early at other times, and not only with another result."""
    exits = [child for child in statement.children if child.exits]
    if len(edit.sides) == 1:
        return bool(exits) or statement.exits
    # A check that fails for other inputs leaves what happens to the good ones as it was.
    return any(wording.is_sweeping or not _FAILS.search(" ".join(e.names)) for e in exits)


def _lines_differing(tokens: list[Token], others: list[Token]) -> set[int]:
    """Of a string of many lines, such as a script in YAML, those that the other side lacks."""
    kept = {"", *(part.strip() for token in others for part in token.text.split("\n"))}
    lines = set()
    for token in tokens:
        parts = token.text.split("\n")
        new = {n for n, part in enumerate(parts, token.line) if part.strip() not in kept}
        lines |= new or {token.line}
    return lines


def _only_line(statement: Statement) -> set[int]:
    return statement.lines if len(statement.lines) == 1 else set()


def _beside(new: Statement, old: Statement, gone: list[Token]) -> set[int]:
    """The line that is left of one that lost a part."""
    rest = [token for token in old.running if token not in gone]
    lines = {token.line for token in gone}
    return {now.line for was, now in zip(rest, new.running, strict=False) if was.line in lines}


def _line(
    side: Literal["old", "new"], version: Version, number: int, changed: list[Token]
) -> ChangedLine:
    code = version.code
    line, start = code.lines[number - 1], code.piece(Span(number, number)).extents[0][0]
    marks: list[tuple[int, int]] = []
    for token in (each for each in changed if each.line == number):
        first, last = token.start - start, token.end - start
        if marks and not line[marks[-1][1] : first].strip():
            first = marks.pop()[0]
        marks.append((first, last))
    in_characters = [
        (len(line[:a].decode(errors="replace")), len(line[:b].decode(errors="replace")))
        for a, b in marks[:MOST_LINES]
    ]
    return ChangedLine(side, number, line.decode(errors="replace"), in_characters)


def _parameters_changed(edit: Edit, signature: Statement) -> set[str]:
    """The names in each part between commas that the edit changed."""
    changed = {*edit.tokens}
    parts: list[list[Token]] = [[]]
    for token in signature.running:
        if token.text in (",", "(", ")"):
            parts.append([])
        else:
            parts[-1].append(token)
    names = {token.text for part in parts if changed.intersection(part) for token in part}
    return set(filter(NAME.fullmatch, names))


def _is_beside_a_branch(branch: Statement, statements: set[Statement]) -> bool:
    return branch.earlier_branch in statements or any(
        each.is_branch and each.parent is branch.parent for each in statements
    )


def _renamed_locals(edits: list[Edit], old: Version, new: Version) -> dict[str, str]:
    """Names that the code itself gave a value, each replaced everywhere by one new name."""
    own = {
        name
        for each in (old.statements if old.signatures else ())
        if each not in old.signatures and not old.signatures.keys().isdisjoint(each.governors())
        for a, b in pairwise([each.tokens[0], *each.tokens])
        if (name := b.text) in each.assigned and a.text not in (".", "->")
    }
    if not own:
        return {}
    before, after = (
        {b.text for a, b in pairwise(side.tokens) if a.text not in (".", "->", "?.", "::")}
        for side in (old, new)
    )
    pairs = {
        (was.text, now.text)
        for edit in edits
        for gone, come in edit.swaps
        if len(gone) == len(come)
        for was, now in zip(gone, come, strict=True)
        if was.text in own and was.text not in after and now.text not in before
    }
    olds, news = Counter(was for was, _ in pairs), Counter(now for _, now in pairs)
    return {was: now for was, now in pairs if olds[was] == news[now] == 1}
