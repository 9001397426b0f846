from datetime import UTC, datetime, timedelta

from cairnd import limits
from cairnd.feature.checkouts import move_rows
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.feature.models import timestamp
from cairnd.feature.tally import Tally
from cairnd.inbox import offers, own_notes
from cairnd.memory.watching.registry import Registry
from cairnd.storage.connection import Transaction

COUNTS_KEPT_FOR = timedelta(days=400)


async def _start(daemon: Daemon) -> None:
    daemon.provide(Tally(daemon))
    daemon.provide(offers.Listed())
    daemon.provide(notes := own_notes.OwnNotes(daemon))
    await notes.load()
    daemon.service(Registry).agents_folders = notes.folders
    daemon.every(limits.DAY_SECONDS, _forget_old_counts)


async def _forget_old_counts(daemon: Daemon) -> None:
    old = "FROM tallies WHERE at < ?"
    before = (timestamp(datetime.now(UTC) - COUNTS_KEPT_FOR),)
    if await daemon.database.read(lambda db: db.value(f"SELECT 1 {old} LIMIT 1", before)):
        await daemon.database.write(lambda tx: tx.execute(f"DELETE {old}", before).rowcount, "bulk")


def _move_project(tx: Transaction, old: str, new: str) -> int:
    move_rows(tx, old, new, "tallies")
    move_rows(tx, old, new, "tallies", "checkout")
    return move_rows(tx, old, new, "inbox_decisions", conflict="REPLACE")


FEATURE = Feature(
    "inbox",
    modules=[offers.methods, own_notes.methods],
    start=_start,
    on_project_move=_move_project,
)
