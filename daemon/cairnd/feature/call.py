"""One request, as an async handler sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from cairnd.feature.daemon import Daemon
from cairnd.feature.idempotency import Attempt, receipt_for, result_in
from cairnd.rpc.peer import Peer
from cairnd.storage.connection import Transaction

T = TypeVar("T")


@dataclass(slots=True)
class Call:
    daemon: Daemon
    peer: Peer
    attempt: Attempt | None
    params: object = None
    committed: bool = False

    async def commit(self, work: Callable[[Transaction], T]) -> T:
        """Run the write that yields the method's result, with its idempotency receipt."""
        attempt = self.attempt
        self.committed = True
        if attempt is None:
            return await self.daemon.database.write(work)

        def once(tx: Transaction) -> Any:
            if (receipt := attempt.receipt(tx)) is not None:
                return result_in(receipt, tx)
            result = work(tx)
            attempt.remember(tx, receipt_for(result))
            return result

        result: T = await self.daemon.database.write(once)
        return result
