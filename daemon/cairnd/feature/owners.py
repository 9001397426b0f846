"""The sweep that ends a run, of an agent or of a pipeline, when the process that owns it dies."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import anyio

from cairn_common.processes import is_alive
from cairnd.feature.daemon import Daemon
from cairnd.storage.connection import Snapshot, Transaction

SWEEP_SECONDS = 0.5
# The sweep stops only by failing, as on a full disk.
RESTART_SECONDS = 5
# Published to wake the sweep. Clients cannot subscribe to it.
PROCESS_REGISTERED = "process_registered"


class Owner(NamedTuple):
    run_id: int
    pid: int
    start_time: str


def start_sweep(
    daemon: Daemon,
    owners: Callable[[Snapshot], list[Owner]],
    end_run: Callable[[Transaction, Owner], None],
    clean_up: Callable[[Daemon], Awaitable[bool]] | None = None,
) -> None:
    """Look twice a second while there are owners, and cost nothing otherwise.

    `clean_up` runs after each look, and returns whether it needs another.
    """

    def dead(db: Snapshot) -> list[Owner]:
        return [owner for owner in owners(db) if not is_alive(owner.pid, owner.start_time)]

    def end_runs(tx: Transaction) -> None:
        # Read again: an owner may have finished its run, or handed it on, since the look.
        for owner in dead(tx):
            end_run(tx, owner)

    async def sweep_dead_owners(daemon: Daemon) -> None:
        while True:
            with daemon.hub.next_on(PROCESS_REGISTERED) as registered:
                watched = await daemon.database.read(owners)
                if watched and await daemon.database.read(dead):
                    await daemon.database.write(end_runs)
                unfinished = clean_up is not None and await clean_up(daemon)
                await (anyio.sleep(SWEEP_SECONDS) if watched or unfinished else registered.wait())

    daemon.every(RESTART_SECONDS, sweep_dead_owners)
