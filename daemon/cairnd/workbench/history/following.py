"""Keeping up with folders of transcripts. The daemon notices changes, and a worker reads them.

Each folder has a task on the event loop, and the tasks take turns to run a worker. One may be
cancelled at any point, because a file's bookmark is saved only after its lines.

A file is read on from the last line at which no tool call was open, and a last line without its
end waits. One that was cut, replaced or compressed is read from its start, and adds what is new.
"""

import json
import logging
import os
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Annotated, Any, NamedTuple

import anyio
import anyio.to_thread
from pydantic import Field

from cairn_common.characters import UNSTORABLE
from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.checkouts import require_absolute
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted, NoParams, Params, Result
from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.transcripts.finding import is_transcript, is_worth_a_look, with_companions
from cairnd.watching.service import Subscription
from cairnd.workbench.fields import FilePath, Name, Title
from cairnd.workbench.history import deleted, exclusions
from cairnd.workbench.history.reading import FileProblem, running_reader

# Each reading starts a process. While agents keep writing, the pause between two grows.
SHORTEST_PAUSE_SECONDS = 0.4
LONGEST_PAUSE_SECONDS = 4
LOOK_SECONDS = 3
LONGEST_RETRY_SECONDS = 300
PROBLEMS_SHOWN = 10
# Raise it when the readers would find more in a file. Each is then read again from its start.
READERS_VERSION = 3
BATCH_FILES = 100
BATCH_BYTES = 2 << 20

# A change to an SQLite database is written to this file beside it.
_LOG = "-wal"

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


class _Found(NamedTuple):
    size: int
    signature: str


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
        root, _ = with_companions(folder)

        def wants_file(path: str) -> bool:
            return is_transcript(path.removesuffix(_LOG)) or os.path.islink(f"{root}/{path}")

        changes = self._daemon.watcher.subscribe(root, wants_file)
        sweep_at, pause = 0.0, SHORTEST_PAUSE_SECONDS
        with scope, closing(changes):
            while True:
                paths = changes.take()
                if anyio.current_time() > sweep_at:  # For what no event told of.
                    paths, sweep_at = None, anyio.current_time() + limits.CHORE_SECONDS
                if paths is not None and not paths:
                    pause = SHORTEST_PAUSE_SECONDS
                    # No event tells that the folder itself has appeared, but `take` does.
                    with anyio.move_on_after(LOOK_SECONDS):
                        await changes.wait()
                        await anyio.sleep(pause)
                    continue
                try:
                    await self._catch_up(folder, changes, paths)
                    pause = min(pause + SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
                except Exception as error:
                    log.warning("following %s starts again after %r", folder, error)
                    sweep_at, pause = 0.0, min(2 * max(pause, LOOK_SECONDS), LONGEST_RETRY_SECONDS)
                await anyio.sleep(pause)

    async def _catch_up(self, folder: str, changes: Subscription, paths: set[str] | None) -> None:
        """Read what has changed at or under `paths`, or anywhere in the folder."""
        database, root = self._daemon.database, changes.root
        if not os.path.isdir(root):  # Such as an unmounted disk, whose bookmarks must stay.
            return
        found = await anyio.to_thread.run_sync(_transcripts, folder, changes, paths or {""})
        if paths is None:
            await database.write(partial(_forget_others, folder, list(found)), "bulk")
        elif gone := {f"{root}/{one}" for one in paths if is_transcript(one)} - {*found}:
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


def _transcripts(folder: str, changes: Subscription, paths: set[str]) -> dict[str, _Found]:
    root, names = with_companions(folder)

    def admits(path: str) -> bool:
        is_followed = names is None or path[len(root) :].strip("/").partition("/")[0] in names
        return is_followed and is_worth_a_look(root, path)

    found = {}
    for file in changes.walk({path.removesuffix(_LOG) for path in paths}, admits):
        if is_transcript(file) and not UNSTORABLE.search(file):
            with suppress(OSError):
                if stat.S_ISREG((status := os.stat(file)).st_mode):
                    found[file] = _Found(status.st_size, _signature(file, status))
    return found


def _changed(folder: str, found: dict[str, _Found], db: Snapshot) -> list[tuple[str, int, Any]]:
    """Each file to read, with its size and the state that its last reading left."""
    jobs = []
    for path, file in found.items():
        row = db.one("SELECT * FROM followed_files WHERE folder = ? AND path = ?", (folder, path))
        if not row or row["signature"] != file.signature:
            is_fit = row and row["signature"].startswith(f"v{READERS_VERSION}:")
            jobs.append((path, file.size, json.loads(row["state"]) if row and is_fit else {}))
    return jobs


def _note_read(
    folder: str, found: dict[str, _Found], outcomes: dict[str, Any], tx: Transaction
) -> None:
    sql = "REPLACE INTO followed_files SELECT path, ?, ?, ?, ? FROM followed_folders WHERE path = ?"
    for path, outcome in outcomes.items():
        # A file that could not be imported has no state, and is tried again at the next sweep.
        signature = found[path].signature if outcome["state"] else ""
        tx.execute(sql, (path, signature, json.dumps(outcome["state"]), outcome["problem"], folder))


def _forget(folder: str, paths: set[str], tx: Transaction) -> None:
    rows = [(folder, path) for path in paths if not UNSTORABLE.search(path)]
    tx.executemany("DELETE FROM followed_files WHERE folder = ? AND path = ?", rows)


def _forget_others(folder: str, paths: list[str], tx: Transaction) -> None:
    tx.execute(
        "DELETE FROM followed_files"
        " WHERE folder = ? AND path NOT IN (SELECT value FROM json_each(?))",
        (folder, json.dumps(paths)),
    )


def _signature(file: str, status: os.stat_result) -> str:
    signature = f"v{READERS_VERSION}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
    with suppress(OSError):
        logged = os.stat(file + _LOG)
        return f"{signature}:{logged.st_size}:{logged.st_mtime_ns}"
    return signature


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
