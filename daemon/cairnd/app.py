"""Wires the parts together."""

import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio

from cairn_common.errors import CairnError
from cairn_common.places import Places
from cairn_common.version import VERSION
from cairnd.admin import remasking
from cairnd.admin.feature import FEATURE as ADMIN
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Features
from cairnd.feature.endpoints import bind
from cairnd.hooks.feature import FEATURE as HOOKS
from cairnd.inbox.feature import FEATURE as INBOX
from cairnd.memory.feature import FEATURE as MEMORY
from cairnd.pipelines.feature import FEATURE as PIPELINES
from cairnd.process.parent import Parent
from cairnd.rpc.dispatch import Dispatcher
from cairnd.rpc.hub import Hub
from cairnd.rpc.server import Listener, Server
from cairnd.storage.database import open_database
from cairnd.workbench.feature import FEATURE as WORKBENCH

FEATURES = (ADMIN, MEMORY, WORKBENCH, PIPELINES, INBOX, HOOKS)
FILE_CHECK_SECONDS = 1.0

log = logging.getLogger(__name__)


async def run(places: Places, parent: Parent) -> bool:
    """Serve until a signal, `daemon.shutdown` or an upgrade. True if a successor is to follow."""
    hub = Hub()
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
    # Outermost, so that a second signal cannot cut the closing of the database short.
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hangup) as signals:
        async with anyio.create_task_group() as outermost:
            async with (
                open_database(places.database, hub.publish, places.backups) as database,
                anyio.create_task_group() as tasks,
            ):
                daemon = Daemon(places, database, hub, tasks)
                daemon.provide(Features(FEATURES))
                outermost.start_soon(_stop_on, signals, daemon)
                for feature in FEATURES:
                    if feature.start:
                        await feature.start(daemon)
                # Last, so that it also erases an outdated index that a feature has just dropped.
                daemon.every(remasking.RETRY_SECONDS, remasking.mask_again)
                await _serve(daemon, parent)
                tasks.cancel_scope.cancel()
            outermost.cancel_scope.cancel()
    log.info("stopped")
    return daemon.has_successor


async def _stop_on(signals: AsyncIterator[int], daemon: Daemon) -> None:
    async for _ in signals:
        daemon.stop()


async def _serve(daemon: Daemon, parent: Parent) -> None:
    endpoints = [bind(method, daemon) for feature in FEATURES for method in feature.methods]
    async with anyio.create_task_group() as connections:
        server = Server(Dispatcher(endpoints), connections)
        async with anyio.create_task_group() as accepting:
            listener = Listener(daemon.places.socket, parent.listener, parent.owns_listener)
            accepting.start_soon(server.accept_from, listener)
            log.info("cairnd %s, pid %d, serves on %s", VERSION, os.getpid(), listener.path)
            with suppress(OSError):
                daemon.places.ready_note.touch()
            parent.tell_ready()
            while not await _stops_within(FILE_CHECK_SECONDS, daemon):
                if renewed := _check_files(daemon, listener):
                    accepting.start_soon(server.accept_from, listener := renewed)
            if daemon.has_successor:
                parent.listener, parent.owns_listener = listener.hand_over()
            else:
                parent.tell_stopping()
            accepting.cancel_scope.cancel()
        server.stop()


async def _stops_within(seconds: float, daemon: Daemon) -> bool:
    with anyio.move_on_after(seconds):
        await daemon.stopping.wait()
    return daemon.stopping.is_set()


def _check_files(daemon: Daemon, listener: Listener) -> Listener | None:
    """Stop when the database has vanished. When the socket has, return a new one."""
    with suppress(OSError, CairnError):  # The next check tries again.
        if daemon.database.guard.is_displaced:
            log.error("stopping, because the database's files were deleted or replaced")
            daemon.stop()
        elif not listener.is_reachable:
            daemon.places.prepare()
            renewed = Listener(listener.path)
            log.warning("the socket had vanished, and was bound anew")
            return renewed
    return None
