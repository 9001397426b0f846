"""The checkouts that the daemon watches: each from its first use until it is gone or unused.

It runs on the event loop. Adding and forgetting take turns on one lock, and are shielded from
cancelling while they write, so that `checkouts` always agrees with the table.
"""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import anyio

from cairn_common.checkouts import is_checkout
from cairnd import limits
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.index.reads import Corpus
from cairnd.memory.index.schema import orphans, prepare_index
from cairnd.memory.index.sync import WORKERS, clear_index
from cairnd.memory.outside import Folder, checkout_served_by, global_folder, nowhere, own_folders
from cairnd.memory.vectors.service import Vectors
from cairnd.memory.watching.checkout import Checkout
from cairnd.memory.watching.finding import find_memory
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Transaction
from cairnd.storage.errors import StorageError

UNUSED_FOR = timedelta(days=30)
# Of the checkouts with more folders than this, only one is swept each time.
MANY_FOLDERS = 1000


class Registry:
    def __init__(self, daemon: Daemon) -> None:
        self.checkouts: dict[str, Checkout] = {}
        self._daemon = daemon
        self.vectors = Vectors(daemon)
        self._workers = anyio.CapacityLimiter(WORKERS + 1)
        # It is kept until the next chore, for a tool that runs while its checkout is unwatched.
        self._evidence: dict[str, Evidence] = {}
        self._use_noted: dict[str, float] = {}
        self._registering = anyio.Lock()
        self._reconciled = 0
        self.nowhere = nowhere(daemon.places)
        # Given a project: the agents' own memory folders that it may read. It is asked very often.
        self.agents_folders: Callable[[str], list[Folder]] = lambda _project: []

    async def start(self) -> None:
        for row_id, root, is_complete in await self._daemon.database.write(_prepare):
            self._add(row_id, root, bool(is_complete))
        await self.vectors.reload([])
        self._daemon.every(limits.VECTOR_TIDY_SECONDS, self.vectors.tidy)
        self._daemon.every(limits.CHORE_SECONDS, self._reconcile)

    async def open(self, any_path: str) -> Checkout:
        """The checkout that holds the path, which is watched from now on."""
        root = self.root_of(any_path)
        if self._is_use_unnoted(root):
            async with self._registering:
                with anyio.CancelScope(shield=True):
                    await self._register(root)
        return self.checkouts[root]

    def root_of(self, any_path: str) -> str:
        """As `find_memory`. Personal files, and places outside any checkout, have one too."""
        places = self._daemon.places
        if served := checkout_served_by(places, any_path):
            return served
        try:
            return find_memory(any_path)
        except NotFound:
            if os.path.lexists(global_folder(places).path):
                return self.nowhere
            raise

    def outside_folders(self, root: str) -> Callable[[], list[Folder]]:
        own = own_folders(self._daemon.places, root)
        project = project_or_folder(root) or root
        return lambda: own + self.agents_folders(project)

    async def forget(self, root: str) -> bool:
        async with self._registering:
            if (checkout := self.checkouts.get(root)) is None:
                return False
            # The row goes first: if the disk refuses, the checkout stays watched as it was.
            sql, database = "DELETE FROM checkouts WHERE id = ?", self._daemon.database
            with anyio.CancelScope(shield=True):
                await database.write(lambda tx: tx.execute(sql, (checkout.id,)).rowcount)
            del self.checkouts[root]
            self._use_noted.pop(root, None)
        await checkout.close()
        return True

    def _add(self, row_id: int, root: str, is_complete: bool) -> None:
        evidence = self._evidence.setdefault(root, Evidence(self._daemon, root))
        outside = self.outside_folders(root)
        self.checkouts[root] = Checkout(
            self._daemon, self.vectors, self._workers, row_id, evidence, is_complete, outside
        )

    def _is_use_unnoted(self, root: str) -> bool:
        return time.time() - self._use_noted.get(root, 0) > limits.CHORE_SECONDS

    async def _register(self, root: str) -> None:
        sql = (
            "INSERT INTO checkouts (root, last_used_at) VALUES (?1, ?2)"
            " ON CONFLICT (root) DO UPDATE SET last_used_at = ?2 RETURNING id"
        )
        try:
            row_id = await self._daemon.database.write(
                lambda tx: tx.value(sql, (root, timestamp()))
            )
        except StorageError:
            if root in self.checkouts:
                return  # A full disk must not keep a known checkout from answering.
            raise
        if root not in self.checkouts:
            self._add(row_id, root, is_complete=False)
        self._use_noted[root] = time.time()

    async def _reconcile(self, daemon: Daemon) -> None:
        """Sweep one checkout after another, for whatever no event told of."""
        cutoff = timestamp(datetime.now(UTC) - UNUSED_FOR)
        sql = "SELECT root, last_used_at < ? FROM checkouts ORDER BY last_used_at DESC"
        rows = await daemon.database.read(lambda db: db.execute(sql, (cutoff,)).fetchall())
        large = [
            root
            for root, each in self.checkouts.items()
            if len(each.tracker.subscription.folders) > MANY_FOLDERS
        ]
        self._reconciled += 1
        spared = {root for at, root in enumerate(large) if at != self._reconciled % len(large)}
        for root, is_unused in rows:
            is_gone = root != self.nowhere and not is_checkout(root)
            if is_gone or (is_unused and self._is_use_unnoted(root)):
                await self.forget(root)
            elif (checkout := self.checkouts.get(root)) and (
                pending := checkout.running or checkout.catch_up(sweep=root not in spared)
            ):
                await pending.done.wait()
        while unwatched := self._evidence.keys() - self.checkouts.keys():
            await self._evidence.pop(unwatched.pop()).close()
        # Left by a daemon that stopped while it was forgetting a checkout.
        for orphan in await daemon.database.read(orphans):
            await clear_index(daemon.database, orphan)


def _prepare(tx: Transaction) -> list[tuple[int, str, bool]]:
    prepare_index(tx)
    rows = tx.execute("SELECT id, root FROM checkouts").fetchall()
    return [(row_id, root, Corpus.of(tx, row_id).complete) for row_id, root in rows]
