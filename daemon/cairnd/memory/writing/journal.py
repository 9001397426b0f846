"""Saves a write's record files exactly once, and all of them or none.

Files and the database share no transaction, so a save goes in four stages:

1. Hidden drafts of each file's new and old content are put beside it.
2. A row in `record_saves` lists them. If the disk is full, it ends here with no file changed.
3. The drafts are renamed into place, and indexed.
4. One commit deletes the row and stores the idempotency receipt.

A failure in 3 or 4 puts the old files back. A kill leaves the row, and `settle` then works out from
the files how far the save had come.
"""

import hashlib
import json
import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import Any

import anyio
from anyio.to_thread import run_sync

from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.idempotency import Attempt, receipt_for
from cairnd.memory.answers.view import complete_view
from cairnd.memory.outside import nowhere
from cairnd.memory.watching.checkout import Checkout
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing import saving
from cairnd.memory.writing.saving import Revision, Step
from cairnd.rpc.errors import RpcError, StorageFailed
from cairnd.storage.connection import Transaction
from cairnd.storage.database import Database
from cairnd.storage.errors import StorageError

# A checkout on a disk that hangs must not keep the daemon from serving the others.
START_WAIT_SECONDS = 5

log = logging.getLogger(__name__)


async def save(
    call: Call, checkout: Checkout, revisions: Sequence[Revision], answer: object
) -> None:
    """The caller holds `checkout.editing`. `answer` is the result that a retry will get."""
    database = call.daemon.database
    steps = await run_sync(saving.stage, revisions, _draft_prefix(database))
    row = {
        "checkout_id": checkout.id,
        "steps": json.dumps([*map(astuple, steps)]),
        "key_hash": call.attempt and call.attempt.key_hash,
        "request_hash": call.attempt and call.attempt.request_hash,
        "result": receipt_for(answer),
    }
    row_id = None
    try:
        row_id = await database.write(lambda tx: tx.insert("record_saves", **row))
        await run_sync(saving.carry_out, steps)
        await complete_view(call, checkout.root)
        await database.write(partial(_close, row | {"id": row_id}, True))
        call.committed = True
    except Exception:  # Not a cancellation: the daemon is stopping, and its next start settles.
        if row_id is not None:
            await run_sync(saving.undo, steps)
            with suppress(StorageError):
                await database.write(partial(_close, row | {"id": row_id}, False))
        await run_sync(saving.discard_drafts, steps)
        raise
    await run_sync(saving.discard_drafts, steps)


async def settle(database: Database, checkout: Checkout) -> None:
    """Finish each interrupted save that had changed a file, and drop the others."""
    sql = "SELECT * FROM record_saves WHERE checkout_id = ? ORDER BY id"
    for row in await database.read(lambda db: db.all(sql, (checkout.id,))):
        steps = [Step(*step) for step in json.loads(row["steps"])]
        is_saved = await run_sync(_finish, steps)
        try:
            await database.write(partial(_close, row, is_saved))
        except StorageError:
            if not is_saved:
                raise
            raise StorageFailed(
                f"an interrupted write has changed {steps[0].file}, and the database cannot note"
                " that; check its disk and space, then retry"
            ) from None
        await run_sync(saving.discard_drafts, steps)


async def recover(daemon: Daemon) -> None:
    """At the daemon's start: settle saves before any question, and then clear drafts away."""
    database, settled = daemon.database, anyio.Event()
    prefix, began = _draft_prefix(database), time.time()
    checkouts = [*daemon.service(Registry).checkouts.values()]
    interrupted = await database.read(lambda db: db.column("SELECT checkout_id FROM record_saves"))

    async def tidy(checkout: Checkout) -> None:
        async with checkout.editing:
            try:
                await settle(database, checkout)
                await run_sync(saving.sweep_drafts, checkout.root, prefix)
            except Exception as error:  # The next write in that checkout tries again.
                log.error("settling %s failed with %s", checkout.root, type(error).__name__)

    async def tidy_all() -> None:
        for checkout in sorted(checkouts, key=lambda checkout: checkout.id not in interrupted):
            if checkout.id not in interrupted:
                settled.set()
            await tidy(checkout)
        settled.set()
        # Checkouts share the user's own folders, so a draft there may belong to any save.
        with suppress(OSError, StorageError):
            if not await database.read(lambda db: db.value("SELECT 1 FROM record_saves")):
                await run_sync(saving.remove_drafts, nowhere(daemon.places), prefix, began)

    daemon.tasks.start_soon(tidy_all)
    with anyio.move_on_after(START_WAIT_SECONDS):
        await settled.wait()


def _finish(steps: list[Step]) -> bool:
    if not any(step.is_done() for step in steps):
        return False
    try:
        saving.carry_out([step for step in steps if not step.is_done()])
    except RpcError:  # Someone has edited one of the remaining files since.
        saving.undo(steps)
        return False
    return True


def _close(row: dict[str, Any], is_saved: bool, tx: Transaction) -> None:
    tx.execute("DELETE FROM record_saves WHERE id = ?", (row["id"],))
    if is_saved and row["key_hash"] is not None:
        Attempt(row["key_hash"], row["request_hash"]).remember(tx, row["result"])


def _draft_prefix(database: Database) -> str:
    """It names this daemon, since one with another data folder may write to the same checkout."""
    return f".cairn-{hashlib.sha256(os.fsencode(database.path)).hexdigest()[:8]}-"
