"""A checkout's verdicts, remembered for as long as the files that they rest on stay the same."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from cairnd.memory.evidence.checker import CitationChecker, reference_of
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.git import OutOfTime
from cairnd.memory.evidence.worktree import Seen, Unverifiable, Worktree

MOST_CACHED = 5000
# A missing file can turn up under any name, and no signature covers them all.
MISSING_SECONDS = 60

_OUT_OF_TIME = CitationVerdict(
    "unverifiable", "the check ran out of time; `cairn check` takes longer"
)


class _CachedVerdict(NamedTuple):
    verdict: CitationVerdict
    seen: list[Seen]
    needs_git_state: bool
    git_state: tuple[int, ...] | None
    reached_at: float


class VerdictCache:
    def __init__(self, root: str) -> None:
        self._root = root
        self._known: OrderedDict[Citation, _CachedVerdict] = OrderedDict()
        self._lock = threading.Lock()

    def judge(
        self, citations: Iterable[Citation], seconds: float, *, thoroughly: bool = False
    ) -> dict[Citation, CitationVerdict]:
        """Blocks on files and on git, so call it on a thread."""
        tree = Worktree(self._root, seconds)
        with closing(tree.git):
            return {
                citation: self._recall(tree, citation, thoroughly) or self._reach(tree, citation)
                for citation in dict.fromkeys(citations)
            }

    def at_hand(self, citations: Iterable[Citation]) -> dict[Citation, CitationVerdict] | None:
        """The verdicts, if a `stat` of each file is enough to vouch for them all."""
        tree, verdicts = Worktree(self._root, 0), {}
        for citation in citations:
            if (verdict := self._recall(tree, citation, may_read=False)) is None:
                return None
            verdicts[citation] = verdict
        return verdicts

    def _recall(
        self, tree: Worktree, citation: Citation, thoroughly: bool = False, may_read: bool = True
    ) -> CitationVerdict | None:
        if (known := self._known.get(citation)) is None:
            return None
        state, age = known.verdict.state, time.monotonic() - known.reached_at
        if thoroughly and state in ("missing", "unverifiable"):
            return None
        if state == "missing" and known.seen[0].digest is None and age > MISSING_SECONDS:
            return None
        if known.needs_git_state and known.git_state != tree.git_state:
            return None
        for index, seen in enumerate(known.seen):
            if (again := tree.seen_again(seen, may_read)) is None:
                return None
            known.seen[index] = again
        return known.verdict

    def _reach(self, tree: Worktree, citation: Citation) -> CitationVerdict:
        try:
            checker = CitationChecker(tree, citation, reference_of(self._root, citation))
        except Unverifiable as reason:
            never = CitationVerdict("unverifiable", str(reason))
            return self._remember(citation, _CachedVerdict(never, [], False, None, 0))
        try:
            tree.git.check_time()
            git_state = tree.git_state  # Before git is asked, so that a fetch meanwhile shows.
            verdict = checker.verdict()
        except Unverifiable as reason:
            return CitationVerdict("unverifiable", str(reason))
        except OutOfTime:
            return _OUT_OF_TIME
        return self._remember(
            citation,
            _CachedVerdict(
                verdict, checker.seen, checker.needs_git_state, git_state, time.monotonic()
            ),
        )

    def _remember(self, citation: Citation, known: _CachedVerdict) -> CitationVerdict:
        with self._lock:
            self._known[citation] = known
            if len(self._known) > MOST_CACHED:
                self._known.popitem(last=False)
        return known.verdict
