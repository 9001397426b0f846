"""Setting up, syncing and forgetting checkouts."""

import os
from functools import partial
from pathlib import Path

import anyio.to_thread
from pydantic import Field

from cairn_common.checkouts import is_home
from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_checkout
from cairnd.feature.declare import Methods
from cairnd.feature.models import NoParams, Params, Result
from cairnd.memory.answers.models import InCheckout
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.index.reads import Corpus, Index, Json
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import RECORDS
from cairnd.memory.notes.discovery import FoundNotes, adopt_notes, adopted_includes, note_adoption
from cairnd.memory.watching.checkout import Checkout
from cairnd.memory.watching.finding import find_memory
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing.saving import records_folder
from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Snapshot

methods = Methods()


class InitMemory(Params):
    root: str = Field(description="Any absolute path inside a checkout, or a folder to make one.")
    find_notes: bool = Field(
        default=False,
        description="Look for instruction files, rules and ADRs, and include them in a new"
        " cairn.toml. One that exists is never changed.",
    )


class Initialised(Result):
    root: str
    records_folder: str
    created: bool
    notes: list[FoundNotes]
    config_created: bool


class SyncMemory(InCheckout):
    rebuild: bool = Field(default=False, description="Drop the index and read every file again.")
    vectors: bool = Field(default=False, description="With meaning on, wait for the vectors too.")


class Synced(Result):
    root: str
    records: int
    added: int
    changed: int
    removed: int
    problems: int
    records_folder: bool


class WatchedRoot(Result):
    root: str
    records: int
    complete: bool
    files: int = Field(description="How many files the pass that is under way has to read.")
    files_left: int
    last_used_at: str


class WatchedRoots(Result):
    items: list[WatchedRoot]
    next_cursor: None = None


class Edits(Result):
    count: int = Field(description="Compare it with the last one from the same daemon.")


class Unwatched(Result):
    root: str
    unwatched: bool = Field(description="False when it was not being watched.")


@methods.action("memory.init", writes=True)
async def init(call: Call, params: InitMemory) -> Initialised:
    """Create the records folder, and start watching the checkout."""
    try:
        root = find_checkout(params.root)
    except NotFound:
        root = Path(params.root).resolve()
    # A home folder under git, or with a memory of its own, is not the project below it.
    if is_home(str(root)):
        root = Path(params.root).resolve()
    if not root.is_dir():
        raise InvalidParams("root", f"{params.root} is not a folder")
    existed = (root / RECORDS).is_dir()
    folder = records_folder(str(root))
    notes: list[FoundNotes] = []
    config_created = False
    checkout = await call.daemon.service(Registry).open(str(root))
    if params.find_notes:
        adopt = partial(adopt_notes, str(root))
        notes, config_created = await anyio.to_thread.run_sync(adopt, abandon_on_cancel=True)
        await call.daemon.database.write(partial(note_adoption, str(root), notes))
        adopted = await call.daemon.database.read(partial(adopted_includes, str(root)))
        implied = await anyio.to_thread.run_sync(_implied_includes, checkout, adopted)
        for each in notes:
            each.included |= each.include in implied
    checkout.catch_up(sweep=True)
    return Initialised(
        root=str(root),
        records_folder=folder,
        created=not existed,
        notes=notes,
        config_created=config_created,
    )


def _implied_includes(checkout: Checkout, adopted: list[str]) -> list[str]:
    checkout.mentions.instructions.list_files(afresh=True)
    return checkout.mentions.instructions.implied_includes(Scope(checkout.root), adopted)


@methods.action("memory.sync", writes=False)
async def sync(call: Call, params: SyncMemory) -> Synced:
    """Compare every file with the index, and return when it is current. Searches do not need it.

    The counts are of what the index has taken in since the last call about this checkout.
    """
    view = await complete_view(call, params.root, sweep=True, rebuild=params.rebuild)
    if params.vectors:
        await view.checkout.vectors.catch_up(view.checkout.id)
    return await view.read(
        lambda index: Synced(
            root=index.root,
            records=index.corpus.records,
            problems=index.count_problems(),
            records_folder=view.checkout.tracker.has_records_folder,
            **{name: view.news.get(name, 0) for name in ("added", "changed", "removed")},
        )
    )


@methods.action("memory.roots", writes=False)
async def roots(call: Call, params: NoParams) -> WatchedRoots:
    """List the watched checkouts."""

    def read(db: Snapshot) -> list[Json]:
        rows = db.all("SELECT id, root, last_used_at FROM checkouts ORDER BY root")
        return [row | Corpus.of(db, row["id"])._asdict() for row in rows]

    watched = call.daemon.service(Registry).checkouts
    items = []
    for row in await call.daemon.database.read(read):
        running = watched[row["root"]].running if row["root"] in watched else None
        files, files_left = (running.files, running.files_left) if running else (0, 0)
        items.append(WatchedRoot(**row, files=files, files_left=files_left))
    return WatchedRoots(items=items)


@methods.action("memory.edits", writes=False)
async def edits(call: Call, params: InCheckout) -> Edits:
    """Count the edits to cited files, of which no event tells. It is cheap enough to poll.

    Ask before `memory.review`, and review again when the count differs or a record changes.
    """
    checkout = await call.daemon.service(Registry).open(params.root)
    # The index as it is, since without inotify catching up means looking at every record.
    paths = await View(call.daemon.database, checkout, None).read(_cited_files)
    return Edits(count=await checkout.edits.count(paths))


def _cited_files(index: Index) -> frozenset[str]:
    def inside() -> frozenset[str]:
        return frozenset(path for path in index.cited_paths() if not path.startswith(("/", "../")))

    return index.remembered("cited files", inside)


@methods.action("memory.unwatch", writes=True)
async def unwatch(call: Call, params: InCheckout) -> Unwatched:
    """Stop watching a checkout and delete its index. Its files are not touched."""
    registry = call.daemon.service(Registry)
    root = os.path.realpath(params.root.replace("\0", ""))
    if not (os.path.isabs(params.root) and root in registry.checkouts):  # It may be gone from disk.
        root = find_memory(params.root)
    return Unwatched(root=root, unwatched=await registry.forget(root))
