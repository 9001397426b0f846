"""Listens on the socket, accepts connections, and turns away those that cannot be served.

Each connection is one task, whose failure ends no other. On a stop, no more requests are read.
Reads that are under way get a short time to finish, and writes a longer one.
"""

import errno
import logging
import os
import resource
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from cairn_common.inodes import identity_of
from cairnd import limits
from cairnd.rpc.budget import Budget
from cairnd.rpc.dispatch import Dispatcher
from cairnd.rpc.envelope import error_response
from cairnd.rpc.errors import Limit, Refused, RpcError
from cairnd.rpc.framing import Framer
from cairnd.rpc.peer import RECEIVE_BYTES, Peer
from cairnd.rpc.scheduler import Scheduler

_SOL_LOCAL, _LOCAL_PEERCRED = 0, 1  # macOS; Python has no names for them.

# The kernel lowers this to its own limit. `socket.SOMAXCONN` is only 128 in some builds of Python.
BACKLOG = 4096
READ_GRACE_SECONDS = 0.5
WRITE_GRACE_SECONDS = 2.5
ACCEPT_RETRY_SECONDS = 0.1
FIRST_BYTES_SECONDS = 0.2
# This many refused clients at a time are waited for, so that they can read the reason.
PATIENT_REFUSALS = 8
# Kept from clients, for the database, watched folders and child processes.
RESERVED_DESCRIPTORS = 64

log = logging.getLogger(__name__)


class Listener:
    """The daemon's own socket, or one that a service manager or a predecessor passed on.

    Only the holder of the data folder's lock may bind, since binding replaces a socket.
    """

    def __init__(
        self, path: Path, inherited: socket.socket | None = None, is_own: bool = False
    ) -> None:
        self.path = path
        self._is_own = is_own or inherited is None
        self.socket = inherited or _bound(path)
        self.socket.setblocking(False)
        # The file at the path may be a dead daemon's socket, and not the inherited one.
        self._identity = identity_of(path) if not inherited or _is_listened_on(path) else None

    @property
    def is_reachable(self) -> bool:
        return self._identity is not None and identity_of(self.path) == self._identity

    def hand_over(self) -> tuple[socket.socket, bool]:
        """A copy that outlives `close`, and whether its holder is to remove the socket's file."""
        was_own, self._is_own = self._is_own, False
        return self.socket.dup(), was_own

    def close(self) -> None:
        if self._is_own and self.is_reachable:
            with suppress(OSError):
                self.path.unlink()
        self.socket.close()


def peer_uid(connection: socket.socket) -> int:
    if sys.platform == "darwin":
        credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, 76)  # struct xucred
    else:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int(struct.unpack_from("II", credentials)[1])  # The uid is each struct's second field.


def _bound(path: Path) -> socket.socket:
    listening = socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        listening.bind(os.fsencode(path))
        _make_private(path)
        listening.listen(BACKLOG)
    except OSError as error:
        listening.close()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return listening


def _make_private(path: Path) -> None:
    try:
        path.chmod(0o600)
    except OSError:
        # A container's bind mount may refuse this for a socket. A private folder is enough.
        if path.parent.stat().st_mode & 0o077:
            raise


def _is_listened_on(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(os.fsencode(path)) != errno.ECONNREFUSED


class Server:
    def __init__(self, dispatcher: Dispatcher, connections: TaskGroup) -> None:
        self._dispatcher = dispatcher
        self._connections = connections
        self._budget = Budget()
        self._schedulers: set[Scheduler] = set()
        self._is_stopping = False
        self._open = 0
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        room = max(descriptors - RESERVED_DESCRIPTORS, descriptors // 4)
        self._capacity = min(limits.CONNECTIONS, room) if descriptors > 0 else limits.CONNECTIONS
        self._spare = _spare_descriptor()

    async def accept_from(self, listener: Listener) -> None:
        """Accept until cancelled, then close the listener."""
        try:
            while True:
                await anyio.wait_readable(listener.socket)
                try:
                    self._admit(listener.socket.accept()[0])
                except OSError as error:
                    is_exhausted = error.errno in (errno.EMFILE, errno.ENFILE)
                    if not (is_exhausted and self._refuse_with_spare(listener.socket)):
                        await anyio.sleep(ACCEPT_RETRY_SECONDS)
        finally:
            listener.close()

    def stop(self) -> None:
        """Take no more requests, and give the accepted ones a moment to finish."""
        self._is_stopping = True
        for scheduler in self._schedulers:
            scheduler.stop()
        self._connections.cancel_scope.deadline = anyio.current_time() + WRITE_GRACE_SECONDS
        self._connections.start_soon(self._abandon_slow_reads)

    async def _abandon_slow_reads(self) -> None:
        with anyio.move_on_after(READ_GRACE_SECONDS):
            while self._schedulers:
                await anyio.sleep(0.005)
        for scheduler in self._schedulers:
            scheduler.abandon_reads()

    def _admit(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        refusal: RpcError | None = None
        if peer_uid(connection) != os.geteuid():
            refusal = Refused("this daemon belongs to another user; start your own")
        elif len(self._schedulers) >= self._capacity:
            refusal = Limit(f"the daemon serves {self._capacity} connections; close some")
        if refusal and self._open >= self._capacity + PATIENT_REFUSALS:
            turn_away(connection, refusal)
        else:
            self._open += 1
            self._connections.start_soon(self._serve, connection, refusal)

    def _refuse_with_spare(self, listening: socket.socket) -> bool:
        """Give up the spare descriptor for a moment, so that the client hears a reason."""
        if self._spare is not None:
            os.close(self._spare)
        try:
            reason = Limit("the daemon is out of file descriptors; close some connections")
            turn_away(listening.accept()[0], reason)
        except OSError:
            return False
        finally:
            self._spare = _spare_descriptor()
        return True

    async def _serve(self, connection: socket.socket, refusal: RpcError | None) -> None:
        try:
            with connection:
                async with anyio.create_task_group() as tasks:
                    peer = Peer(connection, tasks, self._budget)
                    try:
                        await (_refuse(peer, refusal) if refusal else self._converse(peer))
                    finally:
                        peer.release()
                    tasks.cancel_scope.cancel()
        except Exception:
            log.exception("a connection failed")
        finally:
            self._open -= 1

    async def _converse(self, peer: Peer) -> None:
        if self._is_stopping:
            return
        scheduler = Scheduler(peer, self._dispatcher, self._budget)
        self._schedulers.add(scheduler)
        try:
            await scheduler.serve()
        finally:
            self._schedulers.remove(scheduler)


async def _refuse(peer: Peer, refusal: RpcError) -> None:
    with anyio.move_on_after(FIRST_BYTES_SECONDS):  # They show which framing to answer in.
        await peer.receive()
    peer.refuse(refusal)
    await peer.linger()


def turn_away(connection: socket.socket, reason: RpcError) -> None:
    """Refuse without waiting, in the framing of whatever the client has sent so far."""
    framer = Framer()
    with connection, suppress(OSError):
        connection.setblocking(False)
        with suppress(BlockingIOError):
            framer.feed(connection.recv(RECEIVE_BYTES))
        connection.send(framer.wrap(error_response(None, reason)))


def _spare_descriptor() -> int | None:
    try:
        return os.open(os.devnull, os.O_RDONLY)
    except OSError:
        return None
