"""A checkout's verdicts, remembered for as long as the files that they rest on stay the same.

Several threads may judge at once. At worst two reach the same verdict, so only changes of the table
take the lock.
"""

import math
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cairnd.memory.evidence.checker import CitationChecker
from cairnd.memory.evidence.citation import Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.worktree import Seen, Worktree

# Enough for every source of 10,000 records, since each check and review asks for them all.
MOST_CACHED = 20_000
MOST_DIGESTS = 1000
# Missing code can turn up in any file, and no signature covers them all.
MISSING_SECONDS = 60


Verdicts = dict[Citation, CitationVerdict]


class _CachedVerdict(NamedTuple):
    verdict: CitationVerdict
    seen: list[Seen]
    needs_git_state: bool
    git_state: tuple[int, ...] | None
    expires_at: float | None


class VerdictCache:
    def __init__(self, root: str) -> None:
        self._root = root
        self._known: OrderedDict[Citation, _CachedVerdict] = OrderedDict()
        # These make room first. They are quick to reach again, and a check of a large memory
        # would otherwise push out the few verdicts that took long.
        self._unchanged: OrderedDict[Citation, None] = OrderedDict()
        # A commit's files never change, so git need not be asked twice for the same one.
        self._digests: dict[tuple[str, str], bytes] = {}
        # Claims are judged right after their sources, and need not start git for the same files.
        self.last_read: dict[tuple[str, str], bytes] = {}
        self._lock = threading.Lock()

    def judge(
        self,
        citations: Iterable[Citation],
        seconds: float,
        *,
        thoroughly: bool = False,
        may_list: bool = True,
    ) -> Verdicts:
        """Blocks on files and on git, so call it on a thread."""
        tree = Worktree(self._root, seconds, may_list=may_list)
        tree.digests = self._digests
        verdicts: Verdicts = {}
        searches: list[CitationChecker] = []
        with tree:
            # Citations of one file go together, while its parse is at hand.
            for citation in sorted(set(citations), key=lambda each: each.reference):
                found = self._recall(tree, citation, thoroughly) or self._checker(tree, citation)
                if not isinstance(found, CitationChecker):
                    verdicts[citation] = found
                    continue
                verdicts[citation] = found.first_verdict()
                if found.wants_search:
                    searches.append(found)
                else:
                    self._keep(found, verdicts[citation])
            # A search may use up the time, so none starts before every source has a verdict.
            searches.reverse()
            while searches:
                checker = searches.pop()
                better = checker.search(verdicts[checker.citation])
                verdicts[checker.citation] = self._keep(checker, better)
        if any(verdict.state == "changed" for verdict in verdicts.values()):
            self.last_read = tree.last_read or self.last_read
        if len(self._digests) > MOST_DIGESTS:
            self._digests.clear()
        return verdicts

    def take_unchanged(self, citations: Iterable[Citation]) -> dict[Citation, bytes]:
        """Forget those that rest on their file alone and are unchanged, and give its digest."""
        digests = {}
        with self._lock:
            self._digests.clear()
            for citation in citations:
                known = self._known.get(citation)
                if known and known.verdict.state == "unchanged" and not known.needs_git_state:
                    del self._known[citation], self._unchanged[citation]
                    if len(known.seen) == 1 and (digest := known.seen[0].digest):
                        digests[citation] = digest
        return digests

    def outdated(self, citations: Iterable[Citation]) -> list[Citation]:
        """Those whose verdict rests on a file that has changed since. It blocks on files."""
        tree = Worktree(self._root, math.inf)
        return [
            citation
            for citation in citations
            if (known := self._known.get(citation))
            and not all(tree.seen_again(seen, True) for seen in known.seen)
        ]

    def moved_into(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """The cited paths whose code was last seen to have moved to a wanted path."""
        with self._lock:
            known = [*self._known.values()]
        return {k.seen[0].path for k in known if k.verdict.now and is_wanted(k.verdict.now.path)}

    def at_hand(self, citations: Iterable[Citation]) -> Verdicts | None:
        """The verdicts, if a `stat` of each file is enough to vouch for them or to reach them."""
        tree, verdicts = Worktree(self._root, math.inf), {}
        for citation in citations:
            found = self._recall(tree, citation, may_read=False) or self._checker(tree, citation)
            if isinstance(found, CitationChecker):
                if tree.git.state or os.path.exists(os.path.join(self._root, found.reference.path)):
                    return None
                first = found.first_verdict()
                if found.wants_search:
                    return None
                found = self._keep(found, first)
            verdicts[citation] = found
        return verdicts

    def _recall(
        self, tree: Worktree, citation: Citation, thoroughly: bool = False, may_read: bool = True
    ) -> CitationVerdict | None:
        if (known := self._known.get(citation)) is None:
            return None
        if thoroughly and known.verdict.state in ("missing", "unverifiable"):
            return None
        if known.expires_at and (thoroughly or time.monotonic() > known.expires_at):
            return None
        if known.needs_git_state and known.git_state != tree.git.state_for(citation.object_name):
            return None
        for index, seen in enumerate(known.seen):
            if (again := tree.seen_again(seen, may_read)) is None:
                return None
            known.seen[index] = again
        return known.verdict

    def _checker(self, tree: Worktree, citation: Citation) -> CitationChecker | CitationVerdict:
        """A source that names no file has its verdict at once."""
        try:
            checker = CitationChecker(tree, citation)
        except Unverifiable as reason:
            never = CitationVerdict("unverifiable", str(reason))
            return self._remember(citation, _CachedVerdict(never, [], False, None, None))
        # Read before git is asked, so that a fetch meanwhile shows.
        tree.git.state_for(citation.object_name)
        return checker

    def _keep(self, checker: CitationChecker, verdict: CitationVerdict) -> CitationVerdict:
        if isinstance(verdict, NotKnownYet) or checker.git_failure or not checker.seen:
            return verdict
        expires_at = time.monotonic() + MISSING_SECONDS if checker.is_open_ended else None
        git = checker.needs_git_state, checker.tree.git.state_for(checker.citation.object_name)
        return self._remember(
            checker.citation, _CachedVerdict(verdict, checker.seen, *git, expires_at)
        )

    def _remember(self, citation: Citation, known: _CachedVerdict) -> CitationVerdict:
        with self._lock:
            self._known[citation] = known
            if known.verdict.state == "unchanged":
                self._unchanged[citation] = None
            else:
                self._unchanged.pop(citation, None)
            if len(self._known) > MOST_CACHED:
                oldest = next(iter(self._unchanged or self._known))
                del self._known[oldest]
                self._unchanged.pop(oldest, None)
        return known.verdict
