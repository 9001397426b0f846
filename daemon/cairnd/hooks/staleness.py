"""Knows which of a checkout's sources are stale, and since when, at a cost that follows the edits.

Every source is judged once, in the background. After that, inotify names the cited files that have
changed, and only their sources are judged again. Without inotify, each cited file gets a `stat`.
"""

import json
import logging
import os
import posixpath
import time
from collections.abc import Collection, Iterable, Set
from contextlib import suppress
from functools import partial
from itertools import islice

import anyio
import anyio.to_thread

from cairnd.feature.daemon import Daemon
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.references import read_reference, read_source
from cairnd.memory.files import UNTRUSTED, relative_inside, trusted_signature
from cairnd.memory.index.reads import Index
from cairnd.memory.search.retrieval import Corpus
from cairnd.memory.watching.changes import Inotify, PendingChanges, is_on_shared_disk

# Hooks wait for a batch to end, so batches are small.
RECORDS_AT_ONCE = 100
SOURCES_AT_ONCE = 25
# A hook waits for new records only this soon after their arrival. A large memory takes longer.
FIRST_LOOK_SECONDS = 0.8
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

log = logging.getLogger(__name__)

# By file id: when the last of the record's sources turned stale.
StaleFiles = dict[int, float]


class StaleWatch:
    def __init__(self, daemon: Daemon, inotify: Inotify, root: str) -> None:
        self.root = root
        self.used_at = time.monotonic()
        self._daemon = daemon
        self._inotify = inotify
        self._pending = PendingChanges(needs_sweep=False)
        self._is_heard = inotify.is_open and not is_on_shared_disk(root)
        self._lock = anyio.Lock()
        self._corpus: Corpus | None = None
        self._root_inode: int | None = None
        # By file id: the record's hash and its sources.
        self._records: dict[int, tuple[str, list[Citation]]] = {}
        self._owners: dict[Citation, list[int]] = {}
        self._unread: dict[int, str] = {}
        self._unjudged: set[Citation] = set()
        # With when the change was noticed, which may be long before it is judged.
        self._outdated: dict[Citation, float] = {}
        self._stale_since: dict[Citation, float] = {}
        self._by_path: dict[str, set[Citation]] = {}
        self._signatures: dict[str, str] = {}
        self._folders: set[str] = set()
        self._caught_up = anyio.Event()
        self._caught_up.set()
        self._behind_since = 0.0

    @property
    def is_complete(self) -> bool:
        return not (self._unread or self._unjudged)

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
        if not self.is_complete:
            with anyio.move_on_after(self._behind_since + FIRST_LOOK_SECONDS - time.monotonic()):
                await self._caught_up.wait()

    async def wait_until_complete(self) -> None:
        await self._caught_up.wait()

    def doubt_the_stale(self, most: int) -> None:
        """Missing code may have turned up in a file that nothing cites, and so nothing watches."""
        if len(self._stale_since) <= most:
            self._outdated = self._stale_since | self._outdated

    def stale_files(self, after: float | None = None, paths: Collection[str] = ()) -> StaleFiles:
        """Records with a stale source: any, or one that turned stale `after` and cites `paths`."""
        stale = {c for c, since in self._stale_since.items() if after is None or since > after}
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
                self._owners[citation].remove(file_id)
        self._unread = {each: new for each, new in hashes.items() if each not in self._records}

    def _forget(self, citations: set[Citation]) -> None:
        self._unjudged -= citations
        for citation in citations:
            del self._owners[citation]
            self._outdated.pop(citation, None)
            self._stale_since.pop(citation, None)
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
            self._records[file_id] = content_hash, [*own]
            for citation, path in own.items():
                if citation not in self._owners:
                    self._by_path[path].add(citation)
                    self._unjudged.add(citation)
                self._owners.setdefault(citation, []).append(file_id)

    async def _judge(self, view: View, waiting: Set[Citation]) -> None:
        # The sources of one file go together, so that it is read and parsed once.
        batch: dict[Citation, None] = {}
        for citation in waiting:
            path = self._cited_path(citation)
            batch |= dict.fromkeys([citation, *(self._by_path.get(path, set()) & waiting)])
            if len(batch) >= SOURCES_AT_ONCE:
                break
        verdicts = await view.judge(islice(batch, 4 * SOURCES_AT_ONCE), thoroughly=True)
        places = {citation: self._places(verdict) for citation, verdict in verdicts.items()}
        await self._watch({path for paths in places.values() for path in paths})
        for citation, verdict in verdicts.items():
            if view.described(verdict)["stale"]:
                since = ALWAYS if citation in self._unjudged else self._outdated[citation]
                self._stale_since.setdefault(citation, since)
            elif verdict.state != "unverifiable":
                self._stale_since.pop(citation, None)
            for path in places[citation]:
                self._by_path[path].add(citation)
            self._unjudged.discard(citation)
            self._outdated.pop(citation, None)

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
        if new := paths - self._by_path.keys():
            folders = {folder for path in new for folder in _folders_above(path)} - self._folders
            self._signatures |= await anyio.to_thread.run_sync(self._look_at, folders, new)
            self._folders |= folders
            self._by_path |= {path: set() for path in new}

    async def _notice_edits(self) -> None:
        self._inotify.deliver()
        pending = self._pending
        paths, needs_sweep = pending.paths, pending.needs_sweep
        pending.paths, pending.needs_sweep = set(), False
        # No event tells that a folder above the root was swapped for another.
        inode, self._root_inode = self._root_inode, _inode(self.root)
        needs_sweep |= inode != self._root_inode or not self._folders.isdisjoint(paths)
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


def _signature(file: str) -> str:
    try:
        return trusted_signature(os.stat(file))
    except (OSError, ValueError):
        return "absent"


def _inode(folder: str) -> int | None:
    with suppress(OSError):
        return os.stat(folder).st_ino
    return None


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
