"""Keeping up with folders of transcripts. The daemon notices changes, and a worker reads them."""

import json
import logging
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import anyio
import anyio.to_thread
from pydantic import Field
from watchfiles import awatch

from cairn_common.characters import UNSTORABLE
from cairn_common.inodes import identity_of
from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.checkouts import require_absolute
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted, NoParams, Params, Result
from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.fields import FilePath, Name, Title
from cairnd.workbench.history import deleted, exclusions
from cairnd.workbench.history.reading import FileProblem, running_reader

# watchfiles polls its own buffer at this pace, whatever the number of files.
STEP_MILLISECONDS = 400
DEBOUNCE_MILLISECONDS = 1000
# Each reading starts a process. While agents keep writing, the pause after it grows to this.
LONGEST_PAUSE_SECONDS = 4
RETRY_SECONDS = 3
LONGEST_RETRY_SECONDS = 300
PROBLEMS_SHOWN = 10
# Raise it when the readers would find more in a file. Each is then read again from its start.
READERS_VERSION = 2
BATCH_FILES = 100
BATCH_BYTES = 2 << 20

# Elsewhere a recursive watch follows links, perhaps through the whole disk.
_WATCHES_TREES = sys.platform == "darwin"
_SUFFIXES = (".jsonl", ".jsonl.zst")

log = logging.getLogger(__name__)
methods = Methods()
internal = Methods(internal=True)


class FolderPath(Params):
    path: Annotated[FilePath, Field(description="An absolute path. It need not exist yet.")]


class NewFolder(FolderPath):
    exclude: Annotated[
        list[FilePath] | None,
        Field(description="Projects to leave out of every import, beside those named before."),
    ] = None


class FollowedFolder(Result):
    path: str
    excluded: list[str]
    files: Annotated[int, Field(description="Those that have been read.")]
    problems: Annotated[list[FileProblem], Field(description="The first few.")]
    starts_at: Annotated[
        str | None,
        Field(description="What was said earlier is left out: it may have been deleted unnoted."),
    ]


class FollowedFolders(Result):
    items: list[FollowedFolder]
    exclusions: list[exclusions.Exclusion]


class AdmissionQuery(Params):
    source: Name
    source_id: Title
    folder: Annotated[str | None, Field(description="Where the agent worked.")] = None


class Workplace(Params):
    folder: str
    revision: str | None
    may_guess: bool


class Admission(Result):
    admitted: bool


@methods.action("imports.follow", writes=True)
async def follow(call: Call, params: NewFolder) -> FollowedFolder:
    """Import a folder's transcripts in the background, and keep up with them from now on."""
    path = _resolved(params.path, "path")
    if os.path.exists(path) and not os.path.isdir(path):
        raise InvalidParams("path", f"{path} is a file; follow the folder that holds it")
    excluded = [_resolved(one, "exclude") for one in params.exclude or ()]

    def store(tx: Transaction) -> FollowedFolder:
        tx.execute("INSERT OR IGNORE INTO followed_folders VALUES (?)", (path,))
        for project in excluded:
            exclusions.exclude(tx, project)
        return _described(tx, path)

    folder = await call.commit(store)
    await call.daemon.service(Follower).resume()  # Another folder's worker may miss an exclusion.
    return folder


@methods.action("imports.unfollow", writes=True)
async def unfollow(call: Call, params: FolderPath) -> Deleted:
    """Stop following a folder. What was imported stays, and so do exclusions."""
    path = _resolved(params.path, "path")

    def remove(tx: Transaction) -> Deleted:
        if not tx.execute("DELETE FROM followed_folders WHERE path = ?", (path,)).rowcount:
            raise NotFound(f"{path} is not followed; `cairn status` lists the folders that are")
        return Deleted()

    removed = await call.commit(remove)
    call.daemon.service(Follower).stop(path)
    return removed


@methods.action("imports.include", writes=True)
async def include(call: Call, params: FolderPath) -> Deleted:
    """Lift an exclusion. Following then imports what it had left out."""

    def lift(tx: Transaction) -> Deleted:
        exclusions.include(tx, _resolved(params.path, "path"))
        tx.execute("DELETE FROM followed_files")
        return Deleted()

    lifted = await call.commit(lift)
    await call.daemon.service(Follower).resume()
    return lifted


@methods.read("imports.following")
def list_followed(db: Snapshot, params: NoParams) -> FollowedFolders:
    """List the followed folders."""
    return FollowedFolders(
        items=[_described(db, path) for path in _paths(db)], exclusions=exclusions.listed(db)
    )


@methods.read("imports.admits")
def admits(db: Snapshot, params: AdmissionQuery) -> Admission:
    """Say whether following may store this: it was not deleted, nor is its project excluded."""
    source = (params.source, params.source_id)
    is_stored = db.value("SELECT 1 FROM conversations WHERE source = ? AND source_id = ?", source)
    if not is_stored and deleted.among(db, *source, [""]):
        return Admission(admitted=False)
    return Admission(admitted=not exclusions.find(exclusions.listed(db), params.folder))


@internal.action("imports.screen", writes=True)
async def screen(call: Call, params: Workplace) -> Admission:
    """Say whether a folder's history may be imported, and remember it if it is a worktree."""
    known = await call.daemon.database.read(exclusions.listed)
    found = await anyio.to_thread.run_sync(partial(exclusions.find, known, **params.model_dump()))
    if found and found not in known:
        await call.commit(partial(exclusions.remember, found=found))
    return Admission(admitted=not found)


class Follower:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._scopes: dict[str, anyio.CancelScope] = {}
        # Two workers could meet in one conversation, when it has a copy in another folder.
        self._one_worker = anyio.Lock()

    async def resume(self) -> None:
        for folder in await self._daemon.database.read(_paths):
            self.start(folder)

    def start(self, folder: str) -> None:
        self.stop(folder)
        self._scopes[folder] = scope = anyio.CancelScope()
        self._daemon.tasks.start_soon(self._follow, folder, scope)

    def stop(self, folder: str) -> None:
        if scope := self._scopes.pop(folder, None):
            scope.cancel()

    async def _follow(self, folder: str, scope: anyio.CancelScope) -> None:
        pause = RETRY_SECONDS
        with scope:
            while True:
                try:
                    while os.path.isdir(folder):
                        await self._watch(folder)
                        pause = RETRY_SECONDS
                except Exception as error:
                    log.warning("following %s starts again after %r", folder, error)
                    pause = min(2 * pause, LONGEST_RETRY_SECONDS)
                    with suppress(Exception):  # It may be only the watch that cannot be had.
                        await self._catch_up(folder, None)
                await anyio.sleep(pause)

    async def _watch(self, folder: str) -> None:
        """Return when it is time for a sweep, or folders were added or replaced."""
        done = anyio.Event()
        identity, deadline = identity_of(folder), anyio.current_time() + limits.CHORE_SECONDS
        watched = await anyio.to_thread.run_sync(_to_watch, folder)
        batches = awatch(
            *watched,
            recursive=_WATCHES_TREES,
            watch_filter=None,
            step=STEP_MILLISECONDS,
            debounce=DEBOUNCE_MILLISECONDS,
            stop_event=done,
            rust_timeout=DEBOUNCE_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )

        async def stop_when_cancelled() -> None:
            try:
                await done.wait()
            finally:
                done.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_when_cancelled)
            is_first, pause = True, 0.0
            async for batch in batches:
                # Whatever happened before the watch began was missed.
                paths = {path for _, path in batch if not _is_linked_folder(path)}
                if is_first or paths:
                    await self._catch_up(folder, None if is_first else paths)
                has_grown = not _WATCHES_TREES and any(map(os.path.isdir, paths))
                if is_first:
                    has_grown |= watched != await anyio.to_thread.run_sync(_to_watch, folder)
                is_first = False
                await anyio.sleep(pause if paths else 0)
                pause = min(pause + 0.5, LONGEST_PAUSE_SECONDS) if paths else 0
                if has_grown or identity_of(folder) != identity or anyio.current_time() > deadline:
                    done.set()

    async def _catch_up(self, folder: str, paths: set[str] | None) -> None:
        """Read what has changed at or under `paths`, or anywhere in the folder."""
        database = self._daemon.database
        found = await anyio.to_thread.run_sync(lambda: dict(_transcripts(paths or [folder])))
        if paths is None:
            await database.write(partial(_forget_others, folder, list(found)), "bulk")
        elif gone := [one for one in paths if one.endswith(_SUFFIXES) and one not in found]:
            await database.write(partial(_forget, folder, gone), "bulk")
        async with self._one_worker:
            jobs = await database.read(partial(_changed, folder, found))
            if not jobs:
                return
            async with running_reader(self._daemon, is_following=True) as worker:
                for batch in _batches(jobs):
                    read = await worker.call("follow", batch)
                    await database.write(partial(_note_read, folder, found, read), "bulk")


def _batches(jobs: list[tuple[str, int, Any]]) -> Iterator[list[tuple[str, int, Any]]]:
    start = size = 0
    for end, job in enumerate(jobs, 1):
        size += job[1]
        if end - start == BATCH_FILES or size > BATCH_BYTES or end == len(jobs):
            yield jobs[start:end]
            start, size = end, 0


def _to_watch(folder: str) -> list[str]:
    below = () if _WATCHES_TREES else (up for up, _, _ in os.walk(folder))
    return sorted({folder, *(one for one in below if not UNSTORABLE.search(one))})


def _is_linked_folder(path: str) -> bool:
    return os.path.islink(path) and os.path.isdir(path)


def _transcripts(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    for path in paths:
        inside = (f"{up}/{name}" for up, _, names in os.walk(path) for name in sorted(names))
        for file in (path, *inside):
            if file.endswith(_SUFFIXES) and not UNSTORABLE.search(file):
                with suppress(OSError):
                    if stat.S_ISREG((status := os.stat(file)).st_mode):
                        yield file, status


def _changed(
    folder: str, found: dict[str, os.stat_result], db: Snapshot
) -> list[tuple[str, int, Any]]:
    """Each file to read, with its size and the state that its last reading left."""
    jobs = []
    for path, status in found.items():
        row = db.one("SELECT * FROM followed_files WHERE folder = ? AND path = ?", (folder, path))
        if not row or row["signature"] != _signature(status):
            is_fit = row and row["signature"].startswith(f"v{READERS_VERSION}:")
            jobs.append((path, status.st_size, json.loads(row["state"]) if row and is_fit else {}))
    return jobs


def _note_read(
    folder: str, found: dict[str, os.stat_result], outcomes: dict[str, Any], tx: Transaction
) -> None:
    sql = "REPLACE INTO followed_files SELECT path, ?, ?, ?, ? FROM followed_folders WHERE path = ?"
    for path, outcome in outcomes.items():
        # A file that could not be imported has no state, and is tried again at the next sweep.
        signature = _signature(found[path]) if outcome["state"] else ""
        tx.execute(sql, (path, signature, json.dumps(outcome["state"]), outcome["problem"], folder))


def _forget(folder: str, paths: list[str], tx: Transaction) -> None:
    rows = [(folder, path) for path in paths if not UNSTORABLE.search(path)]
    tx.executemany("DELETE FROM followed_files WHERE folder = ? AND path = ?", rows)


def _forget_others(folder: str, paths: list[str], tx: Transaction) -> None:
    tx.execute(
        "DELETE FROM followed_files"
        " WHERE folder = ? AND path NOT IN (SELECT value FROM json_each(?))",
        (folder, json.dumps(paths)),
    )


def _signature(status: os.stat_result) -> str:
    return f"v{READERS_VERSION}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _paths(db: Snapshot) -> list[str]:
    return db.column("SELECT path FROM followed_folders ORDER BY path")


def _described(db: Snapshot, path: str) -> FollowedFolder:
    problems = db.all(
        "SELECT path, problem AS message FROM followed_files"
        " WHERE folder = ? AND problem IS NOT NULL LIMIT ?",
        (path, PROBLEMS_SHOWN),
    )
    return FollowedFolder(
        path=path,
        excluded=[one.path for one in exclusions.listed(db) if one.reason == "named"],
        starts_at=deleted.unrecorded_before(db),
        files=db.value("SELECT count(*) FROM followed_files WHERE folder = ?", (path,)),
        problems=[FileProblem(**row) for row in problems],
    )


def _resolved(path: str, field: str) -> str:
    require_absolute(path, field)
    return os.path.realpath(path)
