"""What became of cited code: its text before and after, and the commits that changed it."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

from cairnd.memory.evidence.checker import CitationChecker, reference_of
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict
from cairnd.memory.evidence.differences import trace_change
from cairnd.memory.evidence.git import GitUnavailable, OutOfTime
from cairnd.memory.evidence.locating import Lines, lines_of, span_in, text_at
from cairnd.memory.evidence.references import Reference, Span
from cairnd.memory.evidence.verdicts import OUT_OF_TIME
from cairnd.memory.evidence.worktree import Seen, Unverifiable, Worktree
from cairnd.memory.index.reads import Json
from cairnd.memory.records.record import Source
from cairnd.text.secrets import mask

MOST_COMMITS = 5
MOST_TEXT_BYTES = 200_000

# `git log` is no plumbing, so whatever could start another program is switched off.
_LOG = ("log", "--no-patch", "--no-textconv", "--no-ext-diff", "--no-show-signature", "--no-notes")
_FORMAT = "--format=%x00%H%x1f%an%x1f%aI%x1f%s"


class GitTree(Worktree):
    """The files of a commit or of a git tree, in place of the working tree's."""

    def __init__(self, root: str, seconds: float, name: str) -> None:
        super().__init__(root, seconds)
        self.name = name
        self._files: dict[str, list[str]] = {}

    def read(self, path: str) -> tuple[bytes | None, Seen]:
        data = self.read_at(self.name, path)
        return data, Seen(path, digest=None if data is None else hashlib.sha256(data).digest())

    def files_added_since(self, name: str | None) -> list[str]:
        before = set(self._files_of(name)) if name else set()
        return [path for path in self._files_of(self.name) if path not in before]

    def _files_of(self, name: str) -> list[str]:
        if name not in self._files:
            self._files[name] = self.git.paths("ls-tree", "-r", "-z", "--name-only", name)
        return self._files[name]


def judge_in(tree: Worktree, citation: Citation) -> CitationVerdict:
    """The verdict in this tree, without the checkout's cache."""
    try:
        tree.git.check_time()
        return CitationChecker(tree, citation, reference_of(tree.root, citation)).verdict()
    except (Unverifiable, GitUnavailable) as reason:
        return CitationVerdict("unverifiable", str(reason))
    except OutOfTime:
        return OUT_OF_TIME


def ran_out_of_time(reason: str | None) -> bool:
    return reason == OUT_OF_TIME.reason


class Excerpt(NamedTuple):
    first_line: int
    text: str


class Change(NamedTuple):
    verdict: CitationVerdict
    diff: str | None
    # None when git does not have it.
    old: Excerpt | None
    # None when it is gone.
    new: Excerpt | None


def change_of(tree: Worktree, citation: Citation, verdict: CitationVerdict) -> Change:
    verdict, diff = trace_change(tree, citation, verdict)
    old = new = None
    with suppress(Unverifiable, OutOfTime, GitUnavailable):
        if verdict.now:
            lines = lines_of(tree.read(verdict.now.path)[0] or b"")
            new = _excerpt(lines, span_in(lines, verdict.now))
        checker = CitationChecker(tree, citation, reference_of(tree.root, citation))
        if cited := checker.original():
            old = _excerpt(cited.code.lines, cited.span)
    return Change(verdict, diff, old, new)


def _excerpt(lines: Lines, span: Span | None) -> Excerpt | None:
    if span is None or b"\0" in (data := b"\n".join(text_at(lines, span))):
        return None
    return Excerpt(span.first, mask(data.decode(errors="replace"))[0][:MOST_TEXT_BYTES])


def commits_behind(head: GitTree, source: Source, change: Change) -> Json:
    """The newest commits that made the source stale, and whether uncommitted edits have a part."""
    citation = Citation.of(source)
    committed = judge_in(head, citation)
    if committed.state not in STALE:
        return {"commits": [], "uncommitted": committed.state != "unverifiable"}
    at_head = change_of(head, citation, committed)
    texts = [side.new and side.new.text for side in (at_head, change)]
    found: Json = {"commits": [], "uncommitted": texts[0] != texts[1]}
    with suppress(Unverifiable, OutOfTime, GitUnavailable):
        name = citation.object_name
        if name and head.git.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
            since = f"^{name}"
        else:  # A squash or a rebase has dropped the commit, so the date must do.
            since = f"--since={(source['retrieved_at'] or '1970-01-02')[:10]} 00:00"
        which = _touching(reference_of(head.root, citation), at_head)
        log = head.git.run(*_LOG, _FORMAT, f"-{MOST_COMMITS}", since, "HEAD", *which)
        for entry in log.decode(errors="replace").split("\0")[1:]:
            fields = mask(entry.partition("\n")[0])[0].split("\x1f", 3)
            found["commits"].append(
                dict(zip(("id", "author", "date", "subject"), fields, strict=True))
            )
    return found


def _touching(cited: Reference, change: Change) -> list[str]:
    """The options of `git log` that keep only the commits which touched the cited code."""
    now = change.verdict.now
    if now and change.new and (now.span or now.symbol):
        return [f"-L{change.new.first_line},+{change.new.text.count(chr(10)) + 1}:{now.path}"]
    if not now and change.old and change.old.text.strip():
        # The commit that took its first line away.
        line = change.old.text.strip().partition("\n")[0]
        return [f"-S{line[:200]}", "--", cited.path]
    return ["--", (now or cited).path]
