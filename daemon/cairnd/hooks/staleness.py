"""Tells which records turned stale during a tool call, by comparing two times.

The checkout's `Evidence` knows since when each source is stale. This has it follow what the records
cite, and knows which records cite each source. New records are read in the background, in batches
that take turns with the hooks on one lock.

A source that is stale already may be edited again. If it then bears on a claim that it did not, or
contradicts one, it counts as stale since that edit.
"""

import logging
import posixpath
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import anyio

from cairn_common.record_view import by_source
from cairnd import limits
from cairnd.feature.daemon import Daemon
from cairnd.hooks.edits import Edit
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.references import read_source
from cairnd.memory.evidence.service import ALWAYS, SOURCES_AT_ONCE, Evidence
from cairnd.memory.index.reads import Corpus, Index

RECORDS_AT_ONCE = 100
# A hook waits for the impacts of this many stale records. The rest are counted without them.
MOST_WEIGHED = 50

log = logging.getLogger(__name__)


class StaleWatch:
    def __init__(self, daemon: Daemon, evidence: Evidence) -> None:
        self.root = evidence.root
        self._daemon = daemon
        self._evidence = evidence
        self._lock = anyio.Lock()
        # The state of the index that the next two are of.
        self._corpus: Corpus | None = None
        # By file id: the record's hash, and what it cites.
        self._records: dict[int, tuple[str, tuple[Citation, ...]]] = {}
        self._unread: dict[int, str] = {}
        self._owners: dict[Citation, tuple[int, ...]] = {}
        # Of each stale source: the claims that need reading, and whether as contradicted.
        self._alarms: dict[Citation, set[tuple[str, bool]]] = {}
        # While the background is at work.
        self._caught_up: anyio.Event | None = None
        self._behind_since = 0.0

    @property
    def is_complete(self) -> bool:
        return self._evidence.has_seen_all and not self._unread

    def stale_files(
        self, after: float | None = None, paths: Collection[str] = (), but: Iterable[Edit] = ()
    ) -> dict[int, float]:
        """Records with a stale source, and since when: any, or those `after` a time, in `paths`."""
        stale = self._among(self._evidence.stale_since, after, paths)
        for edit in but:
            for citation, since in self._among(stale, edit.began, edit.paths).items():
                if since <= edit.ended:
                    del stale[citation]
        return dict(sorted((each, since) for c, since in stale.items() for each in self._owners[c]))

    def is_searching(self, after: float | None = None, paths: Collection[str] = ()) -> bool:
        """Whether a search may yet add to what `stale_files` answers."""
        in_doubt = self._among(self._evidence.in_doubt_since, after, paths)
        return not in_doubt.keys() <= self._evidence.stale_since.keys()

    def files_citing(self, path: str) -> list[int]:
        """The records whose code is in this file, or was. The stale ones come first."""
        stale = self._evidence.stale_since
        cited = sorted(self._evidence.cited_in([path]), key=lambda c: (c not in stale, c[:3]))
        return list(dict.fromkeys(each for c in cited for each in self._owners[c]))

    async def refresh(self, view: View, first: Collection[str] = ()) -> None:
        """Take in every change so far. Records that cite the `first` paths are not left for later.

        It may be cancelled at any point. What is left is then done in the background.
        """
        try:
            async with self._lock:
                await self._notice_records(view)
                if first and self._unread:
                    await self._read(view, await view.read(lambda index: index.citing(first)))
            await self._evidence.refresh(first)
            edited = (c for c, since in self._evidence.unweighed.items() if since > ALWAYS)
            await self._weigh(view, [*islice(edited, MOST_WEIGHED)])
        finally:
            if self._is_behind and not self._caught_up:
                self._caught_up, self._behind_since = anyio.Event(), time.monotonic()
                self._daemon.tasks.start_soon(self._catch_up, view, self._caught_up)
        if self._caught_up and not self.is_complete and not view.unfinished:  # Or it has waited.
            patience = self._behind_since + limits.HOOK_FIRST_LOOK_SECONDS - time.monotonic()
            with anyio.move_on_after(patience):
                await self._caught_up.wait()

    async def wait_until_complete(self) -> None:
        if self._caught_up:
            await self._caught_up.wait()
        await self._evidence.wait_for_searches()

    @property
    def _is_behind(self) -> bool:
        return bool(self._unread or self._evidence.is_behind or self._evidence.unweighed)

    async def _weigh(self, view: View, citations: list[Citation]) -> None:
        if not citations:
            return
        evidence, wanted = self._evidence, {*citations}
        edited = {each: evidence.unweighed[each] for each in citations}
        file_ids = [*{each for c in citations for each in self._owners.get(c, ())}]
        records = await view.read(lambda index: index.records(file_ids))
        alarms: dict[Citation, set[tuple[str, bool]]] = {each: set() for each in citations}
        checked = await replace(view, is_for_hook=True).checked(records)
        for record, fields in zip(records, checked, strict=True):
            cited = {source["id"]: Citation.of(source) for source in record.sources}
            for claim in fields["claims"]:
                for change in by_source(claim["change"]):
                    citation = cited[change["source_id"]]
                    if citation in wanted and change["impact"] != "elsewhere":
                        is_false = change["impact"] == "contradicted"
                        alarms[citation] |= {(claim["text"], False), (claim["text"], is_false)}
        for citation, since in edited.items():
            has_grown = not alarms[citation] <= self._alarms.get(citation, alarms[citation])
            if has_grown and citation in evidence.stale_since:
                evidence.stale_since[citation] = max(since, evidence.stale_since[citation])
            if evidence.unweighed.get(citation) == since:  # Or else it was edited meanwhile.
                del evidence.unweighed[citation]
        self._alarms = {
            c: a for c, a in (self._alarms | alarms).items() if c in evidence.stale_since
        }

    def _among(
        self, times: Mapping[Citation, float], after: float | None, paths: Collection[str]
    ) -> dict[Citation, float]:
        wanted = self._evidence.cited_in(paths) & times.keys() if paths else times
        return {each: times[each] for each in wanted if after is None or times[each] > after}

    async def _catch_up(self, view: View, done: anyio.Event) -> None:
        try:
            while self._is_behind:
                while self._unread:
                    async with self._lock:
                        await self._read(view, islice(self._unread, RECORDS_AT_ONCE))
                self._unread = {}  # An emptied table keeps its size.
                await self._evidence.catch_up()
                await self._weigh(view, [*islice(self._evidence.unweighed, SOURCES_AT_ONCE)])
        except Exception:  # The next hook tries again.
            log.exception("checking the sources of %s failed", self.root)
        finally:
            self._caught_up = None
            done.set()

    async def _notice_records(self, view: View) -> None:
        def look(index: Index) -> tuple[Corpus, dict[int, str] | None]:
            is_same = before and index.corpus.generation == before.generation
            return index.corpus, None if is_same else index.citing_hashes()

        before = self._corpus
        corpus, hashes = await view.read(look)
        if hashes is None:
            self._corpus = corpus
            return
        # Sources outlive their record by one change, since a new version of it mostly has them too.
        orphans = {citation for citation, owners in self._owners.items() if not owners}
        if orphans and before and before.complete and not self._unread:
            await self._evidence.unfollow(orphans)
            self._owners = {c: owners for c, owners in self._owners.items() if owners}
        gone = [each for each, (known, _) in self._records.items() if hashes.get(each) != known]
        for file_id in gone:
            for citation in self._records.pop(file_id)[1]:
                self._owners[citation] = tuple(o for o in self._owners[citation] if o != file_id)
        self._unread = {each: new for each, new in hashes.items() if each not in self._records}
        self._corpus = corpus

    async def _read(self, view: View, file_ids: Iterable[int]) -> None:
        wanted = [each for each in file_ids if each in self._unread]
        cited = await view.read(partial(_cited_by, wanted))
        shared = await self._evidence.follow(
            {c: p for own in cited.values() for c, p in own.items()}
        )
        for file_id in wanted:
            content_hash = sys.intern(self._unread.pop(file_id))
            # A rebuild may have taken it out, and will bring it back with the same id and hash.
            if file_id in cited:
                citations = tuple(shared[citation] for citation in cited[file_id])
                self._records[file_id] = content_hash, citations
                for citation in citations:
                    self._owners[citation] = (*self._owners.get(citation, ()), file_id)


def _cited_by(file_ids: list[int], index: Index) -> dict[int, dict[Citation, str]]:
    """Each record's sources in files of the checkout, with their paths."""
    return {
        record.file_id: {
            Citation.of(source): sys.intern(reference.path)
            for source in record.sources
            if (reference := read_source(index.root, source))
            and not posixpath.isabs(reference.path)
            and not reference.path.startswith("../")
        }
        for record in index.records(file_ids)
    }
