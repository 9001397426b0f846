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
from cairnd.admin.feature import FEATURE as ADMIN
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Features
from cairnd.feature.endpoints import bind
from cairnd.hooks.feature import FEATURE as HOOKS
from cairnd.memory.feature import FEATURE as MEMORY
from cairnd.pipelines.feature import FEATURE as PIPELINES
from cairnd.process.parent import Parent
from cairnd.rpc.dispatch import Dispatcher
from cairnd.rpc.hub import Hub
from cairnd.rpc.server import Listener, Server
from cairnd.storage.database import open_database
from cairnd.workbench.feature import FEATURE as WORKBENCH

FEATURES = (ADMIN, MEMORY, WORKBENCH, PIPELINES, HOOKS)
FILE_CHECK_SECONDS = 1.0

log = logging.getLogger(__name__)


async def run(places: Places, parent: Parent) -> None:
    """Serve until a signal or `daemon.shutdown`."""
    hub, stopping = Hub(), anyio.Event()
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
    # Outermost, so that a second signal cannot cut the closing of the database short.
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, *hangup) as signals:
        async with (
            open_database(places.database, hub.publish, places.backups) as database,
            anyio.create_task_group() as tasks,
        ):
            daemon = Daemon(places, database, hub, tasks, stopping)
            daemon.provide(Features(FEATURES))
            tasks.start_soon(_stop_on, signals, stopping)
            for feature in FEATURES:
                if feature.start:
                    await feature.start(daemon)
            await _serve(daemon, parent)
            tasks.cancel_scope.cancel()
    log.info("stopped")


async def _stop_on(signals: AsyncIterator[int], stopping: anyio.Event) -> None:
    async for _ in signals:
        stopping.set()


async def _serve(daemon: Daemon, parent: Parent) -> None:
    endpoints = [bind(method, daemon) for feature in FEATURES for method in feature.methods]
    async with anyio.create_task_group() as connections:
        server = Server(Dispatcher(endpoints), connections)
        async with anyio.create_task_group() as listening:
            listener = Listener(daemon.places.socket, parent.listener)
            listening.start_soon(_stay_reachable, daemon, server, listener)
            log.info("cairnd %s, pid %d, serves on %s", VERSION, os.getpid(), listener.path)
            parent.tell_ready()
            await daemon.stopping.wait()
            listening.cancel_scope.cancel()
        parent.tell_stopping()
        server.stop()


async def _stay_reachable(daemon: Daemon, server: Server, listener: Listener) -> None:
    """Bind anew when the socket vanishes, and stop when the database does."""
    async with anyio.create_task_group() as accepting:
        accepting.start_soon(server.accept_from, listener)
        while True:
            await anyio.sleep(FILE_CHECK_SECONDS)
            with suppress(OSError, CairnError):  # The next check tries again.
                if daemon.database.guard.is_displaced:
                    log.error("stopping, because the database's files were deleted or replaced")
                    daemon.stopping.set()
                elif not listener.is_reachable:
                    daemon.places.prepare()
                    listener = Listener(listener.path)
                    accepting.start_soon(server.accept_from, listener)
                    log.warning("the socket had vanished, and was bound anew")
