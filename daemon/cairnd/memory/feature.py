from typing import Any

from cairnd import limits
from cairnd.code.source import forget_code
from cairnd.feature.checkouts import move_rows
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature, Topic
from cairnd.memory import handoffs, roots
from cairnd.memory.answers import (
    checks,
    citations,
    explain,
    graph,
    meaning,
    overview,
    records,
    review,
    search,
)
from cairnd.memory.files import never_open
from cairnd.memory.index.pieces import drop_unused
from cairnd.memory.instructions import listing
from cairnd.memory.instructions.typed import TypedWords
from cairnd.memory.moved_project import move_personal_records
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing import create, journal, moving, successors, update
from cairnd.process.interpreter import WorkMeter, release_free_memory
from cairnd.storage.connection import Transaction

_READING = (search, explain, records, checks, review, citations, graph, overview, listing)
_WRITING = (create, update, moving, successors, handoffs)


async def _start(daemon: Daemon) -> None:
    never_open(str(daemon.database.path))
    registry = Registry(daemon)
    daemon.provide(registry)
    daemon.provide(WorkMeter())
    daemon.provide(TypedWords())
    daemon.every(limits.RELEASE_SECONDS, _release_memory)
    await registry.start()
    await journal.recover(daemon)


async def _release_memory(daemon: Daemon) -> None:
    has_worked = daemon.service(WorkMeter).has_worked()
    if forget_code() or has_worked:
        await daemon.database.drop_caches()
        release_free_memory()


async def _checkout_of(daemon: Daemon, path: str) -> str:
    checkout = await daemon.service(Registry).open(path)
    checkout.catch_up()
    return checkout.root


def _status(daemon: Daemon) -> dict[str, Any]:
    registry = daemon.service(Registry)
    return {"roots": sorted(registry.checkouts), "meaning": registry.vectors.progress()}


def _move_project(tx: Transaction, old: str, new: str) -> int:
    for table in ("adopted_includes", "told_mentions"):
        move_rows(tx, old, new, table, conflict="REPLACE")
    return 0  # These are no items that a user would count.


FEATURE = Feature(
    "memory",
    modules=[module.methods for module in (*_READING, *_WRITING, roots, meaning)],
    topics=[
        Topic(
            "memory",
            "Records were indexed: `{root, added, changed, removed}`, with paths relative to"
            " `.agent-memory/`. `memory:PATH` watches and follows the checkout that holds it.",
            resolve=_checkout_of,
        )
    ],
    start=_start,
    status=_status,
    on_project_move=_move_project,
    move_project_files=move_personal_records,
    before_compaction=drop_unused,
)
