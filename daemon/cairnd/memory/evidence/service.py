"""One checkout's evidence. Search, check, review and hooks all ask it, each with a deadline.

`judge` gives verdicts on any citations. Sources can also be followed, and then it is known at all
times which of them are stale, and since when, at a cost that follows the edits.

A followed source is in doubt from when it is new or its file changes, until it has a verdict.
Meanwhile it waits in a queue:

- `_changed` is emptied by `refresh`, while a hook waits.
- `_new` is emptied by `catch_up`, in the background.
- `_to_search` takes from those two what had no quick verdict: in a large repository, code that has
  left its file. A task searches for it, and is the only one to judge without the lock.

All of this runs on the event loop. A source leaves its queue only with its verdict, so a caller
may be cancelled at any point.
"""

import logging
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import islice
from typing import ClassVar
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from cairnd.code.source import trim_code
from cairnd.feature.daemon import Daemon
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.git import is_large
from cairnd.memory.evidence.references import Reference
from cairnd.memory.evidence.verdicts import VerdictCache, Verdicts
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.files import relative_inside
from cairnd.memory.watched_files import WatchedFiles

SECONDS = 4.0
SEARCH_SECONDS = 120
# Up to this many verdicts are looked up on the event loop, which is quicker than using a thread.
MOST_INLINE = 100
# Hooks wait for a batch to end, so batches are small.
SOURCES_AT_ONCE = 25
# A full cache of parses takes 40 MB, and what is allocated meanwhile keeps much of that resident.
PARSED_BYTES_KEPT = 64 << 10
# After edits more stay, since the claims' impacts need both versions of each file again.
EDITED_BYTES_KEPT = 256 << 10
# With more stale sources than this, looking for them all again would take too long.
MOST_DOUBTED = 100
# In a large repository, missing code is looked for again no more often than this.
DOUBT_SECONDS = 300
# What was stale when first seen has been so since before any conversation.
ALWAYS = float("-inf")

log = logging.getLogger(__name__)


@dataclass(slots=True, weakref_slot=True)
class Followed:
    """A repository's worktrees have the same sources, so they share one of these for each."""

    citation: Citation
    path: str
    # The digest of a file in which it was found unchanged.
    intact_in: bytes | None = None


class Evidence:
    # An entry goes with the last checkout that follows it.
    _all_followed: ClassVar[WeakValueDictionary[Citation, Followed]] = WeakValueDictionary()

    def __init__(self, daemon: Daemon, root: str) -> None:
        self.root = root
        self.is_closed = False
        self.verdicts = VerdictCache(root)
        # Of followed sources: when the change was noticed that made each stale, or may have.
        self.stale_since: dict[Citation, float] = {}
        self.in_doubt_since: dict[Citation, float] = {}
        # The stale ones that were judged since a hook last weighed them, and since when in doubt.
        self.unweighed: dict[Citation, float] = {}
        self._daemon = daemon
        self._followed: dict[Citation, Followed] = {}
        # By the cited file, and by the file that the code has moved to. Sets take thrice as much.
        self._by_path: dict[str, list[Citation]] = {}
        # The last verdicts on code that is not in its place, which may have taken a search.
        self._displaced: Verdicts = {}
        self._changed: set[Citation] = set()
        self._new: set[Citation] = set()
        self._to_search: Verdicts = {}
        self._search_done: anyio.Event | None = None
        self._doubted_at = ALWAYS
        self._lock = anyio.Lock(fast_acquire=True)

    async def judge(
        self,
        cited: Iterable[Citation],
        seconds: float = SECONDS,
        *,
        thoroughly: bool = False,
        may_list: bool = True,
    ) -> Verdicts:
        """`thoroughly` looks for missing code again. Without time, a verdict is `NotKnownYet`."""
        # The cache keeps each citation, with the text of its claims, so it gets the shared copy.
        citations = [own.citation if (own := self._followed.get(c)) else c for c in cited]
        may_skip_thread = not thoroughly and len(citations) <= MOST_INLINE
        if may_skip_thread and (known := self.verdicts.at_hand(citations)) is not None:
            return known
        judge = partial(
            self.verdicts.judge, citations, seconds, thoroughly=thoroughly, may_list=may_list
        )
        return await anyio.to_thread.run_sync(judge, abandon_on_cancel=True)

    async def judge_for_hook(self, cited: Iterable[Citation]) -> Verdicts:
        """It waits for no search of a large repository, and calls nothing stale before one."""
        if not is_large(self.root):
            return await self.judge(cited)
        wanted = {*cited}
        verdicts = {each: self._displaced[each] for each in wanted if each in self._displaced}
        for citation, found in (await self.judge(wanted - {*verdicts}, may_list=False)).items():
            is_known = not isinstance(found, NotKnownYet)
            verdicts[citation] = found if is_known else NotKnownYet("unverifiable", found.reason)
        return verdicts

    @property
    def has_seen_all(self) -> bool:
        return not self._new

    @property
    def is_behind(self) -> bool:
        return bool(self._changed or self._new)

    def cited_in(self, paths: Iterable[str]) -> set[Citation]:
        """The followed sources whose code is in these files, or was."""
        return {citation for path in paths for citation in self._by_path.get(path, ())}

    async def follow(self, paths: Mapping[Citation, str]) -> dict[Citation, Citation]:
        """Takes each one's file. Returns the copy of each to keep, which all checkouts share."""
        async with self._lock:
            await self._files.add(paths.values())
            for citation, path in paths.items():
                if citation not in self._followed:
                    source = self._all_followed.setdefault(citation, Followed(citation, path))
                    self._followed[source.citation] = source
                    self._by_path.setdefault(path, []).append(source.citation)
                    self._new.add(source.citation)
            return {citation: self._followed[citation].citation for citation in paths}

    async def unfollow(self, citations: set[Citation]) -> None:
        async with self._lock:
            times = self.stale_since, self.in_doubt_since, self.unweighed
            for table in (self._followed, self._displaced, self._to_search, *times):
                for citation in citations:
                    table.pop(citation, None)
            self._changed -= citations
            self._new -= citations
            for cited in self._by_path.values():
                if not citations.isdisjoint(cited):
                    cited[:] = [each for each in cited if each not in citations]
            self._files.discard(path for path, cited in self._by_path.items() if not cited)
            self._by_path = {path: cited for path, cited in self._by_path.items() if cited}

    def doubt_the_stale(self, *, however_slow: bool = False) -> None:
        """Missing code may have turned up in a file that nothing cites, and so nothing watches."""
        is_due = time.monotonic() > self._doubted_at + DOUBT_SECONDS or not is_large(self.root)
        if (is_due or however_slow) and len(self.stale_since) <= MOST_DOUBTED:
            self._doubted_at = time.monotonic()
            self._changed.update(self.stale_since)

    async def refresh(self, first: Collection[str] = ()) -> None:
        """Take in every edit so far. New sources in the `first` files are not left for later."""
        async with self._lock:
            edited = self.cited_in(await self._files.changed()) - self._new
            self.in_doubt_since = dict.fromkeys(edited, time.monotonic()) | self.in_doubt_since
            self._changed |= edited | (self._new & self.cited_in(first))
            while self._changed:
                await self._judge_some(self._changed)

    async def catch_up(self) -> None:
        """Judge the new sources, and what a cancelled `refresh` left. Others get turns between."""
        while self.is_behind:
            async with self._lock:
                await self._judge_some(self._changed or self._new)
        self._new = {*self._new}  # An emptied set keeps its size, and a copy does not.

    async def wait_for_searches(self) -> None:
        if self._search_done:
            await self._search_done.wait()

    async def close(self) -> None:
        self.is_closed = True
        await self.unfollow({*self._followed})
        self._files.close()

    @cached_property
    def _files(self) -> WatchedFiles:
        return WatchedFiles(self._daemon.watcher, self.root)

    async def _judge_some(self, queue: set[Citation]) -> None:
        # The sources of one file go together, so that it is read and parsed once.
        together: dict[Citation, None] = {}
        for citation in queue:
            together |= dict.fromkeys(queue & self.cited_in([self._followed[citation].path]))
            if len(together) >= SOURCES_AT_ONCE:
                break
        batch = {*islice(together, 4 * SOURCES_AT_ONCE)}
        seen = [source for citation in batch if (source := self._followed[citation]).intact_in]
        verdicts = await anyio.to_thread.run_sync(self._intact, seen) if seen else {}
        if rest := batch - {*verdicts}:
            verdicts |= await self.judge(rest, thoroughly=True, may_list=not is_large(self.root))
            trim_code(PARSED_BYTES_KEPT if queue is self._new else EDITED_BYTES_KEPT)
        # Few of the first verdicts will be asked for, and all of them take megabytes.
        if batch & self._new:
            for citation, digest in self.verdicts.take_unchanged(rest & self._new).items():
                self._followed[citation].intact_in = digest
        late = {c: verdict for c, verdict in verdicts.items() if isinstance(verdict, NotKnownYet)}
        await self._settle({c: verdict for c, verdict in verdicts.items() if c not in late})
        self._changed -= batch
        self._new -= batch
        for citation, verdict in late.items():
            self._to_search[citation] = verdict
            if citation not in self.stale_since:
                self.in_doubt_since.setdefault(citation, ALWAYS)
                self._displaced[citation] = NotKnownYet("unverifiable", verdict.reason)
        if self._to_search and not self._search_done:
            self._search_done = anyio.Event()
            self._daemon.tasks.start_soon(self._search, self._search_done)

    def _intact(self, sources: list[Followed]) -> Verdicts:
        """Those whose file has the very bytes in which any worktree found them unchanged."""
        tree, verdicts = Worktree(self.root), {}
        digest_of = cache(lambda path: tree.read(path)[1].digest)
        for each in sources:
            with suppress(Unverifiable):
                if each.intact_in and each.intact_in == digest_of(each.path):
                    verdicts[each.citation] = CitationVerdict(
                        "unchanged", cited=Reference(each.path)
                    )
        return verdicts

    async def _search(self, done: anyio.Event) -> None:
        try:
            while self._to_search:
                async with self._lock:  # So that all of a hook's sources share one search.
                    asked = self._to_search.copy()
                found = await self.judge(asked, SEARCH_SECONDS, thoroughly=True)
                async with self._lock:
                    # For a source that was judged again meanwhile, this search is out of date.
                    current = {c for c in asked if self._to_search.get(c) is asked[c]}
                    await self._settle({c: found[c] for c in current - self._changed})
                    for citation in current & self._changed:
                        del self._to_search[citation]
        except Exception:  # The next hook tries again.
            log.exception("searching for the sources of %s failed", self.root)
            self._changed.update(self._to_search)
        finally:
            self._search_done = None
            done.set()

    async def _settle(self, verdicts: Verdicts) -> None:
        places = {citation: self._places(verdict) for citation, verdict in verdicts.items()}
        await self._files.add(path for paths in places.values() for path in paths)
        # A file that code has moved to was read before its edits counted for that source.
        if moved := [citation for citation, verdict in verdicts.items() if verdict.now]:
            for citation in await anyio.to_thread.run_sync(self.verdicts.outdated, moved):
                self._files.note(places[citation])
        for citation, verdict in verdicts.items():
            for path in places[citation]:
                if citation not in (cited := self._by_path.setdefault(path, [])):
                    cited.append(citation)
            self._to_search.pop(citation, None)
            self._displaced.pop(citation, None)
            since = self.in_doubt_since.pop(citation, ALWAYS)
            if verdict.state in STALE:
                self.stale_since.setdefault(citation, since)
                self.unweighed[citation] = max(since, self.unweighed.get(citation, ALWAYS))
            elif verdict.state != "unverifiable":
                self.stale_since.pop(citation, None)
            if verdict.state in ("moved", *STALE):
                self._displaced[citation] = verdict

    def _places(self, verdict: CitationVerdict) -> set[str]:
        """Where the code is now, also behind a link."""
        if (place := verdict.now or verdict.cited) is None:
            return set()
        real = relative_inside(self.root, os.path.realpath(f"{self.root}/{place.path}"))
        return {place.path, real or place.path}
