"""Rewrites the file, so that no byte of deleted text is left in it or in its log."""

from collections.abc import Callable

from cairnd.storage import search_indexes, wal
from cairnd.storage.connection import Transaction
from cairnd.storage.errors import DatabaseBusy


def compact(tx: Transaction, give_up: Callable[[], bool]) -> None:
    """Runs outside a transaction. Stopping part way loses nothing."""
    with tx.interrupted_when(give_up):
        for index in search_indexes.declared_in(tx):
            search_indexes.merge_into_one(tx, index)
        tx.execute("VACUUM")
    if not wal.truncate(tx, wal.LONG_WAIT_SECONDS, give_up):
        raise DatabaseBusy("a long read or another program still holds the old pages; retry")
