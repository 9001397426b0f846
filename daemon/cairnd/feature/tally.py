"""Counts of what Cairn did, for `stats.get`. They hold names and numbers, and no user's text.

Counting never waits. A count joins a list in memory, which one task stores a moment later and at
the daemon's stop, so a kill loses at most that moment's counts.
"""

import logging
from typing import Literal, NamedTuple

import anyio

from cairnd.feature.checkouts import find_project
from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.rpc.errors import RpcError
from cairnd.storage.connection import Transaction
from cairnd.storage.errors import StorageError

STORE_AFTER_SECONDS = 5
CALL_SECONDS = 60

log = logging.getLogger(__name__)

What = Literal["given", "stale", "settled", "kept"]


class Count(NamedTuple):
    checkout: str
    at: str
    what: What
    record_id: str
    how: str
    who: str
    amount: int
    tokens: int


# A record is stale from a `stale` row to the next `settled` row. These two keep them alternating.
_LAST = """(SELECT what FROM tallies WHERE checkout = :checkout AND record_id = :record_id
            AND what IN ('stale', 'settled') ORDER BY id DESC LIMIT 1)"""
_INSERT = f"""
    INSERT INTO tallies (project, {", ".join(Count._fields)})
    SELECT :project, {", ".join(f":{name}" for name in Count._fields)}
    WHERE CASE :what WHEN 'stale' THEN {_LAST} IS NOT 'stale'
        WHEN 'settled' THEN {_LAST} IS 'stale' ELSE 1 END
"""


class Tally:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._unstored: list[Count] = []
        self._storing = anyio.Lock()
        # By checkout: the latest agent there, and until when a call to Cairn is taken for its own.
        self._agents: dict[str, tuple[str, float]] = {}

    def add(
        self,
        checkout: str,
        what: What,
        *,
        record_id: str = "",
        how: str = "",
        who: str = "",
        amount: int = 1,
        tokens: int = 0,
    ) -> None:
        if not self._unstored:
            self._daemon.tasks.start_soon(self._store_soon)
        self._unstored.append(
            Count(checkout, timestamp(), what, record_id, how, who, amount, tokens)
        )

    def note_agent(self, checkout: str, agent: str, is_calling_cairn: bool) -> None:
        """Call it at each hook. A command does not say who runs it, but the hook before it does."""
        until = anyio.current_time() + CALL_SECONDS if is_calling_cairn else 0
        self._agents[checkout] = agent, until

    def caller(self, checkout: str, is_agent: bool) -> str:
        agent, until = self._agents.get(checkout, ("an agent", 0))
        return agent if is_agent or anyio.current_time() < until else "user"

    async def store(self) -> None:
        async with self._storing:
            counts, self._unstored = self._unstored, []
            try:
                if counts:
                    await self._daemon.database.write(lambda tx: _insert(tx, counts), "bulk")
            except (RpcError, StorageError) as error:
                log.warning("%d counts were not stored: %s", len(counts), error)

    async def _store_soon(self) -> None:
        try:
            await anyio.sleep(STORE_AFTER_SECONDS)
        finally:
            with anyio.CancelScope(shield=True):
                await self.store()


def _insert(tx: Transaction, counts: list[Count]) -> None:
    projects = {}
    for checkout in {count.checkout for count in counts}:
        try:
            projects[checkout] = find_project(checkout)
        except RpcError:  # It has been removed since.
            projects[checkout] = checkout
    tx.executemany(_INSERT, [c._asdict() | {"project": projects[c.checkout]} for c in counts])
