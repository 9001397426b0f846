"""Shows how cited text has changed."""

import re
from contextlib import suppress
from difflib import unified_diff
from typing import NamedTuple

from cairnd.memory.evidence.checker import CitationChecker, reference_of
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.git import GitUnavailable, OutOfTime
from cairnd.memory.evidence.locating import MOST_ALIGNED_LINES, Lines, lines_of, span_in, text_at
from cairnd.memory.evidence.verdicts import OUT_OF_TIME
from cairnd.memory.evidence.worktree import Unverifiable, Worktree
from cairnd.text.secrets import mask

MOST_DIFF_LINES = 400

_HUNK = re.compile(r"^@@ -(\d+)(\S*) \+(\d+)", re.MULTILINE)


class _Side(NamedTuple):
    name: str
    first: int
    lines: Lines


def trace_change(
    tree: Worktree, citation: Citation, verdict: CitationVerdict
) -> tuple[CitationVerdict, str | None]:
    """The verdict, and a diff if git has the text. Its reason says if the time ran out."""
    with suppress(Unverifiable, OutOfTime, GitUnavailable):
        reference = reference_of(tree.root, citation)
        if cited := CitationChecker(tree, citation, reference).original():
            old, old_span = cited.code.lines, cited.span
            now = verdict.now
            new = lines_of(tree.read(now.path)[0] or b"") if now else []
            new_span = now and span_in(new, now)
            after = text_at(new, new_span) if new_span else []
            return verdict, _diff(
                _Side(f"{reference} (as cited)", old_span.first, text_at(old, old_span)),
                _Side(
                    f"{now} (now)" if now else "(gone)", new_span.first if new_span else 1, after
                ),
            )
    if tree.git.is_out_of_time:
        verdict = verdict._replace(reason=OUT_OF_TIME.reason)
    return verdict, None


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
