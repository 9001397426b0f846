"""Denies the approvals that nobody answers, and deletes old ones."""

import anyio
import anyio.to_thread

from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.storage.connection import Transaction
from cairnd.workbench.fields import seconds_from_now, seconds_since
from cairnd.workbench.permissions.matching import Verdict
from cairnd.workbench.permissions.settlement import Approval, settle

# Timers stand still while a laptop sleeps, so the wall clock is read this often.
CLOCK_CHECK_SECONDS = 5.0
# Those of a run go with it. Nothing else would ever delete the rest.
KEPT_WITHOUT_RUN_SECONDS = 30 * 24 * 3600


async def expire_approvals(daemon: Daemon) -> None:
    """Deny each approval as its time runs out. While none is pending, it sleeps."""
    while True:
        with daemon.hub.next_on("approvals") as changed:
            seconds = await deny_expired(daemon)
            with anyio.move_on_after(
                None if seconds is None else min(seconds, CLOCK_CHECK_SECONDS)
            ):
                await changed.wait()


async def forget_old_approvals(daemon: Daemon) -> None:
    old = "SELECT id FROM approvals WHERE run_id IS NULL AND decided_at < ? LIMIT 500"
    before = (seconds_from_now(-KEPT_WITHOUT_RUN_SECONDS),)
    while await daemon.database.read(lambda db: db.column(old, before)):
        await daemon.database.write(
            lambda tx: tx.execute(f"DELETE FROM approvals WHERE id IN ({old})", before).rowcount,
            "bulk",
        )


async def deny_expired(daemon: Daemon) -> float | None:
    """Return the seconds until the next one expires."""
    soonest = await daemon.database.read(
        lambda db: db.value("SELECT min(expires_at) FROM approvals WHERE status = 'pending'")
    )
    if soonest is None:
        return None
    if soonest > timestamp():
        return max(-seconds_since(soonest), 0.001)

    def deny(tx: Transaction) -> None:
        for row in tx.all(
            "SELECT * FROM approvals WHERE status = 'pending' AND expires_at <= ?", (timestamp(),)
        ):
            verdict = Verdict("deny", "system", "nobody answered in time", row["rule_id"])
            settle(tx, Approval(**row), verdict)

    await daemon.database.write(deny)
    return 0.0
