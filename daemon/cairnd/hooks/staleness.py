"""Knows which of a checkout's sources are stale, and since when, at a cost that follows the edits.

Every source is judged once, in the background. After that, inotify names the cited files that have
changed, and only their sources are judged again. Without inotify, each cited file gets a `stat`.

Code that has left its file may have moved to any other. In a large repository that search takes
longer than a hook should, so it is made in the background, and the source waits for its verdict.
"""

import json
import logging
import os
import posixpath
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import anyio
import anyio.to_thread

from cairn_common.inodes import identity_of
from cairnd.code.source import trim_code
from cairnd.feature.daemon import Daemon
from cairnd.hooks.worktrees import SharedCitations, Sources
from cairnd.memory.answers.view import EVIDENCE_SECONDS, View
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.errors import OutOfTime
from cairnd.memory.evidence.git import is_large
from cairnd.memory.evidence.references import read_reference, read_source
from cairnd.memory.files import UNTRUSTED, relative_inside, trusted_signature
from cairnd.memory.index.reads import Index
from cairnd.memory.search.retrieval import Corpus
from cairnd.memory.watching.changes import Inotify, PendingChanges, is_on_shared_disk
from cairnd.memory.watching.folders import Folders

# Hooks wait for a batch to end, so batches are small.
RECORDS_AT_ONCE = 100
SOURCES_AT_ONCE = 25
# A hook waits for new records only this soon after their arrival. A large memory takes longer.
FIRST_LOOK_SECONDS = 0.8
SEARCH_SECONDS = 120
# A full cache of parses takes 40 MB, and what is allocated meanwhile keeps much of that resident.
PARSED_BYTES_KEPT = 64 << 10
# In a large repository, missing code is looked for again no more often than this.
DOUBT_SECONDS = 300
# What was stale when first seen has been so since before any conversation.
ALWAYS = float("-inf")

IN_FORCE = """
    f.status != 'superseded' AND NOT EXISTS (
        SELECT 1 FROM memory_relations r WHERE r.checkout_id = f.checkout_id
        AND target = f.record_id AND predicate = 'supersedes' AND r.record_id != f.record_id)
"""
_CITING_FILES = """
    SELECT id, content_hash FROM memory_files f WHERE checkout_id = ?
    AND EXISTS (SELECT 1 FROM memory_citations WHERE file_id = f.id)
"""

OUT_OF_TIME = NotKnownYet.of(OutOfTime())

log = logging.getLogger(__name__)

# By file id: when the last of the record's sources turned stale.
StaleFiles = dict[int, float]


@dataclass(frozen=True)
class _HurriedView(View):
    """It searches no other files, and takes such verdicts from the watch."""

    searched: Mapping[Citation, CitationVerdict] = field(default_factory=dict)

    async def judge(
        self, cited: Iterable[Citation], seconds: float = EVIDENCE_SECONDS, thoroughly: bool = False
    ) -> dict[Citation, CitationVerdict]:
        wanted = {*cited}
        verdicts = {each: self.searched[each] for each in wanted if each in self.searched}
        for citation, verdict in (await super().judge(wanted - {*verdicts}, seconds)).items():
            verdicts[citation] = OUT_OF_TIME if isinstance(verdict, NotKnownYet) else verdict
        return verdicts


class StaleWatch:
    def __init__(
        self, daemon: Daemon, inotify: Inotify, root: str, shared: SharedCitations
    ) -> None:
        self.root = root
        self.used_at = time.monotonic()
        self._daemon = daemon
        self._inotify = inotify
        self._shared = shared
        self._is_large = is_large(root)
        self._pending = PendingChanges(needs_sweep=False)
        self._is_heard = inotify.is_open and not is_on_shared_disk(root)
        self._lock = anyio.Lock()
        self._corpus: Corpus | None = None
        self._root_inode: tuple[int, int] | None = None
        # By file id: the record's hash, and its sources.
        self._records: dict[int, Sources] = {}
        self._owners: dict[Citation, tuple[int, ...]] = {}
        self._unread: dict[int, str] = {}
        self._unjudged: set[Citation] = set()
        # With when the change was noticed, which may be long before it is judged.
        self._outdated: dict[Citation, float] = {}
        self._stale_since: dict[Citation, float] = {}
        # Those that wait for a search, and those that the running one is for, timed likewise.
        self._to_search: dict[Citation, float] = {}
        self._in_search: dict[Citation, float] = {}
        self._searched: dict[Citation, CitationVerdict] = {}
        self._searches_done: anyio.Event | None = None
        self._doubted_at = ALWAYS
        self._by_path: dict[str, set[Citation]] = {}
        self._signatures: dict[str, str] = {}
        self._folders = Folders()
        self._caught_up = anyio.Event()
        self._caught_up.set()
        self._behind_since = 0.0

    @property
    def is_complete(self) -> bool:
        return not (self._unread or self._unjudged)

    @property
    def sources(self) -> Iterable[Sources]:
        return self._records.values()

    def is_searching(self, after: float | None = None, paths: Collection[str] = ()) -> bool:
        """Whether a search may yet add to what `stale_files` answers."""
        waiting = _among(self._in_search | self._to_search, after) - self._stale_since.keys()
        return bool(waiting & self._citations_of(paths) if paths else waiting)

    def for_messages(self, view: View) -> View:
        if not self._is_large:
            return view
        return _HurriedView(**vars(replace(view, may_list=False)), searched=self._searched)

    @property
    def _is_behind(self) -> bool:
        return bool(self._outdated) or not self.is_complete

    async def refresh(self, view: View, first: Collection[str] = ()) -> None:
        """Take in every change so far. Records that cite the `first` paths are not left for later.

        It may be cancelled at any point. What is left is then done in the background.
        """
        self.used_at = time.monotonic()
        try:
            async with self._lock:
                await self._notice_edits()
                await self._notice_records(view)
                if first and not self.is_complete:
                    await self._read(view, await view.read(partial(_citing, first)))
                    urgent = self._unjudged & self._citations_of(first)
                    self._outdated |= dict.fromkeys(urgent, ALWAYS)
                while self._outdated:
                    await self._judge(view, self._outdated.keys())
        finally:
            if self._is_behind and self._caught_up.is_set():
                self._caught_up, self._behind_since = anyio.Event(), time.monotonic()
                self._daemon.tasks.start_soon(self._catch_up, view)
        if not self.is_complete and not view.unfinished:  # Or the hook has waited once already.
            with anyio.move_on_after(self._behind_since + FIRST_LOOK_SECONDS - time.monotonic()):
                await self._caught_up.wait()

    async def wait_until_complete(self) -> None:
        await self._caught_up.wait()
        if self._searches_done:
            await self._searches_done.wait()

    def doubt_the_stale(self, most: int, *, is_due: bool = False) -> None:
        """Missing code may have turned up in a file that nothing cites, and so nothing watches."""
        is_due |= not self._is_large or time.monotonic() > self._doubted_at + DOUBT_SECONDS
        if is_due and len(self._stale_since) <= most:
            self._doubted_at = time.monotonic()
            self._outdated = self._stale_since | self._outdated

    def stale_files(self, after: float | None = None, paths: Collection[str] = ()) -> StaleFiles:
        """Records with a stale source: any, or one that turned stale `after` and cites `paths`."""
        stale = _among(self._stale_since, after)
        if paths:
            stale &= self._citations_of(paths)
        return dict(sorted((each, self._stale_since[c]) for c in stale for each in self._owners[c]))

    def files_citing(self, path: str) -> list[int]:
        """The records whose code is in this file, or was. The stale ones come first."""
        cited = sorted(
            self._citations_of([path]), key=lambda c: (c not in self._stale_since, c[:3])
        )
        return list(dict.fromkeys(each for citation in cited for each in self._owners[citation]))

    def close(self) -> None:
        self._inotify.close(self._pending)

    def _citations_of(self, paths: Iterable[str]) -> set[Citation]:
        return {citation for path in paths for citation in self._by_path.get(path, ())}

    async def _catch_up(self, view: View) -> None:
        try:
            while self._is_behind and not self._pending.is_closed:
                async with self._lock:
                    if self._outdated:
                        await self._judge(view, self._outdated.keys())
                    elif self._unread:
                        await self._read(view, islice(self._unread, RECORDS_AT_ONCE))
                    else:
                        await self._judge(view, self._unjudged)
            # An emptied table keeps its size, and a copy does not.
            self._unread, self._unjudged = {**self._unread}, {*self._unjudged}
        except Exception:  # The next hook tries again.
            log.exception("checking the sources of %s failed", self.root)
        finally:
            self._caught_up.set()

    async def _notice_records(self, view: View) -> None:
        def look(index: Index) -> tuple[Corpus, dict[int, str] | None]:
            corpus = Corpus.of(index.db, index.checkout_id)
            if before and corpus.generation == before.generation:
                return corpus, None
            return corpus, dict(index.db.execute(_CITING_FILES, (index.checkout_id,)))

        before = self._corpus
        self._corpus, hashes = await view.read(look)
        if hashes is None:
            return
        # Sources outlive their record by one change, since a new version of it mostly has them too.
        if before and before.complete and not self._unread:
            self._forget({citation for citation, owners in self._owners.items() if not owners})
        gone = [each for each, (known, _) in self._records.items() if hashes.get(each) != known]
        for file_id in gone:
            for citation in self._records.pop(file_id)[1]:
                self._owners[citation] = tuple(o for o in self._owners[citation] if o != file_id)
        self._unread = {each: new for each, new in hashes.items() if each not in self._records}

    def _forget(self, citations: set[Citation]) -> None:
        self._unjudged -= citations
        for citation in citations:
            del self._owners[citation]
            self._searched.pop(citation, None)
            for times in (self._outdated, self._stale_since, self._to_search, self._in_search):
                times.pop(citation, None)
        for path, own in list(self._by_path.items()) if citations else ():
            if not own.isdisjoint(citations):
                own -= citations
                if not own:
                    del self._by_path[path], self._signatures[path]

    async def _read(self, view: View, file_ids: Iterable[int]) -> None:
        wanted = [each for each in file_ids if each in self._unread]
        cited = await view.read(partial(_cited_by, wanted))
        await self._watch({path for own in cited.values() for path in own.values()})
        for file_id in wanted:
            content_hash = self._unread.pop(file_id)
            # A rebuild may have taken it out, and will bring it back with the same id and hash.
            if (own := cited.get(file_id)) is None:
                continue
            self._records[file_id] = _, citations = self._shared.one_copy(content_hash, own)
            for citation in citations:
                if citation not in self._owners:
                    self._by_path[own[citation]].add(citation)
                    self._unjudged.add(citation)
                self._owners[citation] = (*self._owners.get(citation, ()), file_id)

    async def _judge(self, view: View, waiting: Set[Citation]) -> None:
        # The sources of one file go together, so that it is read and parsed once.
        batch: dict[Citation, None] = {}
        for citation in waiting:
            path = self._cited_path(citation)
            batch |= dict.fromkeys([citation, *(self._by_path.get(path, set()) & waiting)])
            if len(batch) >= SOURCES_AT_ONCE:
                break
        verdicts = await self._verdicts(view, [*islice(batch, 4 * SOURCES_AT_ONCE)])
        await self._follow(verdicts)
        for citation, verdict in verdicts.items():
            since = ALWAYS if citation in self._unjudged else self._outdated[citation]
            # A search that is under way is for an older file, but the change began back then.
            since = self._to_search.pop(citation, self._in_search.pop(citation, since))
            self._unjudged.discard(citation)
            self._outdated.pop(citation, None)
            if self._is_large and isinstance(verdict, NotKnownYet):
                self._to_search[citation] = since
                if citation not in self._stale_since:
                    self._searched[citation] = OUT_OF_TIME
            else:
                self._note(citation, verdict, since)
        if self._to_search and not self._searches_done:
            self._searches_done = anyio.Event()
            self._daemon.tasks.start_soon(self._search, view, self._searches_done)

    async def _verdicts(self, view: View, cited: list[Citation]) -> dict[Citation, CitationVerdict]:
        verdicts: dict[Citation, CitationVerdict] = {}
        if new := [each for each in cited if each in self._unjudged]:
            verdicts = await anyio.to_thread.run_sync(self._shared.unchanged, self.root, new)
        if rest := [each for each in cited if each not in verdicts]:
            verdicts |= await replace(view, may_list=not self._is_large).judge(
                rest, thoroughly=True
            )
            trim_code(PARSED_BYTES_KEPT)
            if new:  # Few of these verdicts will be asked for, and all of them take megabytes.
                self._shared.intact_in |= view.checkout.verdicts.take_unchanged(new)
        return verdicts

    async def _search(self, view: View, done: anyio.Event) -> None:
        try:
            while self._to_search and not self._pending.is_closed:
                async with self._lock:  # So that a hook's sources share one search.
                    self._in_search, self._to_search = self._to_search, {}
                verdicts = await view.judge(self._in_search, SEARCH_SECONDS, thoroughly=True)
                async with self._lock:
                    verdicts = {c: verdicts[c] for c in self._in_search}
                    await self._follow(verdicts)
                    for citation, verdict in verdicts.items():
                        self._note(citation, verdict, self._in_search.pop(citation))
        except Exception:  # The next hook tries again.
            log.exception("searching for the sources of %s failed", self.root)
            self._outdated |= self._in_search
        finally:
            self._searches_done = None
            done.set()

    async def _follow(self, verdicts: dict[Citation, CitationVerdict]) -> None:
        places = {citation: self._places(verdict) for citation, verdict in verdicts.items()}
        await self._watch({path for paths in places.values() for path in paths})
        for citation, paths in places.items():
            for path in paths:
                self._by_path[path].add(citation)

    def _note(self, citation: Citation, verdict: CitationVerdict, since: float) -> None:
        if verdict.state in STALE:
            self._stale_since.setdefault(citation, since)
        elif verdict.state != "unverifiable":
            self._stale_since.pop(citation, None)
        if self._is_large and verdict.state not in ("unchanged", "unverifiable"):
            self._searched[citation] = verdict
        else:
            self._searched.pop(citation, None)

    def _cited_path(self, citation: Citation) -> str:
        reference = read_reference(self.root, citation.reference)
        return reference.path if reference else ""

    def _places(self, verdict: CitationVerdict) -> set[str]:
        """Where the code is now, also behind a link."""
        if (place := verdict.now or verdict.cited) is None:
            return set()
        real = relative_inside(self.root, os.path.realpath(f"{self.root}/{place.path}"))
        return {place.path, real or place.path}

    async def _watch(self, paths: set[str]) -> None:
        if new := {sys.intern(path) for path in paths if path not in self._by_path}:
            folders = {up for path in new for up in _folders_above(path) if up not in self._folders}
            self._signatures |= await anyio.to_thread.run_sync(self._look_at, folders, new)
            for folder in folders:
                self._folders.add(folder)
            self._by_path |= {path: set() for path in new}

    async def _notice_edits(self) -> None:
        self._inotify.deliver()
        pending = self._pending
        paths, needs_sweep = pending.paths, pending.needs_sweep
        pending.paths, pending.needs_sweep = set(), False
        # No event tells that a folder above the root was swapped for another.
        inode, self._root_inode = self._root_inode, identity_of(self.root)
        needs_sweep |= inode != self._root_inode or any(path in self._folders for path in paths)
        if needs_sweep or not self._is_heard:
            with anyio.CancelScope(shield=True):
                now = await anyio.to_thread.run_sync(self._look_at, self._folders, self._by_path)
            paths |= {p for p, new in now.items() if new == UNTRUSTED or new != self._signatures[p]}
            self._signatures = now
        else:
            self._signatures |= dict.fromkeys(paths & self._by_path.keys(), UNTRUSTED)
        self._outdated |= dict.fromkeys(self._citations_of(paths), time.monotonic())

    def _look_at(self, folders: Iterable[str], paths: Iterable[str]) -> dict[str, str]:
        """Watch the folders, and only then take the files' signatures."""
        for folder in sorted(folders) if self._is_heard else ():
            # The folder above tells when a missing one appears.
            if not self._inotify.watch(self._pending, self.root, folder):
                self._is_heard &= not os.path.isdir(f"{self.root}/{folder}")
        return {path: _signature(f"{self.root}/{path}") for path in paths}


def _among(times: dict[Citation, float], after: float | None) -> set[Citation]:
    return {citation for citation, since in times.items() if after is None or since > after}


def _signature(file: str) -> str:
    try:
        return trusted_signature(os.stat(file))
    except (OSError, ValueError):
        return "absent"


def _folders_above(path: str) -> Iterable[str]:
    while path:
        yield (path := posixpath.dirname(path))


def _citing(paths: Collection[str], index: Index) -> list[int]:
    sql = "SELECT file_id FROM memory_citations WHERE checkout_id = ? AND cited_path = ?"
    return [*{each for path in paths for each in index.db.column(sql, (index.checkout_id, path))}]


def _cited_by(file_ids: list[int], index: Index) -> dict[int, dict[Citation, str]]:
    return {
        record.file_id: {
            Citation.of(source): reference.path
            for source in record.sources
            if (reference := read_source(index.root, source))
            and not posixpath.isabs(reference.path)
            and not reference.path.startswith("../")
        }
        for record in index.records(file_ids)
    }


def in_force(file_ids: list[int], index: Index) -> dict[int, str]:
    """These records' ids, without the superseded, whose sources may go stale in peace."""
    sql = "SELECT f.id, f.record_id FROM json_each(?) JOIN memory_files f ON f.id = value"
    return dict(index.db.execute(f"{sql} WHERE {IN_FORCE}", (json.dumps(file_ids),)))
