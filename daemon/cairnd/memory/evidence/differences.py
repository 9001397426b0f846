"""What became of cited code: its text before and after, and the commits that changed it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff
from functools import cached_property
from typing import NamedTuple

from cairnd.memory.evidence.checker import CitationChecker, judge_in, reference_of
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.git import Commit
from cairnd.memory.evidence.locating import MOST_ALIGNED_LINES, Lines, lines_of, span_in, text_at
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.records.record import Source
from cairnd.text.secrets import mask

MOST_DIFF_LINES = 400
MOST_COMMITS = 5
MOST_TEXT_BYTES = 200_000

_HUNK = re.compile(r"^@@ -(\d+)(\S*) \+(\d+)", re.MULTILINE)


class _Side(NamedTuple):
    name: str
    first: int
    lines: Lines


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

    @cached_property
    def diff(self) -> str | None:
        return self.before and _diff(self.before, self.after or _Side("(gone)", 1, []))

    @cached_property
    def old(self) -> Excerpt | None:
        return _excerpt(self.before)

    @cached_property
    def new(self) -> Excerpt | None:
        return _excerpt(self.after)

    def leaves_same_text(self, other: "Change") -> bool:
        return (self.new and self.new.text) == (other.new and other.new.text)


def change_of(tree: Worktree, citation: Citation, verdict: CitationVerdict) -> Change:
    """If there is no time to get the old text, its verdict becomes `NotKnownYet`."""
    change = Change(verdict)
    try:
        if now := verdict.now:
            lines = lines_of(tree.read(now.path)[0] or b"")
            span = span_in(lines, now)
            change.after = span and _Side(f"{now} (now)", span.first, text_at(lines, span))
        checker = CitationChecker(tree, citation)
        if cited := checker.original():
            old = text_at(cited.code.lines, cited.span)
            change.before = _Side(f"{checker.reference} (as cited)", cited.span.first, old)
    except Unverifiable:
        pass
    except NoAnswer as cause:
        change.verdict = NotKnownYet.of(cause, verdict)
    return change


def commits_behind(head: GitTree, source: Source, change: Change) -> tuple[list[Commit], bool]:
    """The newest commits that made the source stale, and whether uncommitted edits have a part."""
    citation, commits = Citation.of(source), []
    committed = judge_in(head, citation)
    if committed.state not in STALE:
        return [], committed.state != "unverifiable"
    at_head, now = change_of(head, citation, committed), committed.now
    part: range | str | None = None
    if now and (new := at_head.new) and (now.span or now.symbol):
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


def _excerpt(side: _Side | None) -> Excerpt | None:
    if side is None or b"\0" in (data := b"\n".join(side.lines)):
        return None
    return Excerpt(side.first, mask(data.decode(errors="replace"))[0][:MOST_TEXT_BYTES])


def _diff(before: _Side, after: _Side) -> str:
    texts = [b"\n".join(side.lines[:MOST_ALIGNED_LINES]) for side in (before, after)]
    if any(b"\0" in text for text in texts):
        return "(the file is binary)"
    old, new = (mask(text.decode(errors="replace"))[0].splitlines() for text in texts)

    def with_lines_of_the_file(hunk: re.Match[str]) -> str:
        old_line, new_line = int(hunk[1]) + before.first - 1, int(hunk[3]) + after.first - 1
        return f"@@ -{old_line}{hunk[2]} +{new_line}"

    diff = list(unified_diff(old, new, before.name, after.name, lineterm=""))
    if len(diff) > MOST_DIFF_LINES or max(len(before.lines), len(after.lines)) > MOST_ALIGNED_LINES:
        diff[MOST_DIFF_LINES:] = ["(the rest is left out)"]
    return _HUNK.sub(with_lines_of_the_file, "\n".join(diff))
