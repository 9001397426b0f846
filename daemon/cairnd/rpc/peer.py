"""One client's socket: what is read from it, and what waits to be sent to it.

Everything here runs on the event loop. `send` never waits, so any task may call it: what the socket
does not take at once is buffered, and one task flushes the buffer until it is empty. The buffer
counts against the `Budget` of all connections, which may tell a peer to `shed` it.
"""

import asyncio
import socket
import struct
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from cairnd import limits
from cairnd.rpc.budget import SMALL_BUFFER_BYTES, Budget
from cairnd.rpc.envelope import error_response
from cairnd.rpc.errors import Busy, Limit, ParseError, RpcError
from cairnd.rpc.framing import Framer

RECEIVE_BYTES = 64 << 10
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS; Python has no names for them.


class Peer:
    def __init__(self, connection: socket.socket, tasks: TaskGroup, budget: Budget) -> None:
        self.framer = Framer()
        self.readers = anyio.Semaphore(limits.READERS, fast_acquire=True)
        # Cancelled when no more requests are to be taken from this client.
        self.receiving = anyio.CancelScope()
        self.was_refused = False
        self._socket = connection
        self._reader = SocketReader(connection)
        self._tasks = tasks
        self._budget = budget
        self._unsent: deque[bytes] = deque()
        self._unsent_bytes = 0
        self._sent_of_first = 0
        self._is_muted = False
        self._flushed: anyio.Event | None = None
        self._subscriptions: dict[str, Callable[[], None]] = {}

    @property
    def is_behind(self) -> bool:
        return self._unsent_bytes > limits.UNSENT_BYTES

    @property
    def is_gone(self) -> bool:
        """Tells a client that has closed from one that has only finished sending."""
        try:
            self._socket.send(b"")
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return False

    @property
    def pid(self) -> int:
        """The client's. 0 if it cannot be told, as for one in another container."""
        with suppress(OSError):
            if sys.platform == "darwin":
                return self._socket.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
            credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack_from("i", credentials)[0])
        return 0

    @property
    def topics(self) -> list[str]:
        return sorted(self._subscriptions)

    async def receive(self) -> bool:
        """Feed the framer. False once the client has stopped sending."""
        self.account()
        data = await (self._rest_of_frame() if self.framer.held else self._reader.receive())
        self.framer.feed(data)
        return bool(data)

    def send(self, body: bytes) -> None:
        if self._is_muted:
            return
        frame = self.framer.wrap(body)
        self._unsent.append(frame)
        self._unsent_bytes += len(frame)
        if self._flushed is None:
            self._send_some()
            if not self._unsent:
                return
            self._flushed = anyio.Event()
            self._tasks.start_soon(self._flush, self._flushed)
        self.account()

    async def flushed(self) -> None:
        if self._flushed is not None:
            await self._flushed.wait()

    def refuse(self, error: RpcError) -> None:
        """Say why, and take nothing more from this client."""
        self.was_refused = True
        self.receiving.cancel()
        self.framer.discard()
        self.account()
        self.send(error_response(None, error))

    async def linger(self) -> None:
        """Let a refused client finish sending, or it would see a broken pipe and not the reason."""
        with anyio.move_on_after(limits.LINGER_SECONDS), suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            while await self._reader.receive():
                pass

    def account(self) -> None:
        self._budget.hold(self, self.framer.held + self._unsent_bytes)

    def shed(self) -> None:
        if self._unsent_bytes > SMALL_BUFFER_BYTES:
            self._drop_replies()
        else:
            size = limits.BUFFERED_BYTES >> 20
            self.refuse(Busy(f"unfinished frames fill the daemon's {size} MiB of buffers; retry"))

    def release(self) -> None:
        self._reader.unregister()
        self._is_muted = True
        self.unsubscribe(self.topics)
        self._budget.hold(self, 0)

    def start(self, work: Callable[[], Awaitable[None]]) -> Callable[[], None]:
        """Run `work` for as long as the connection lasts. Returns the function that ends it."""
        scope = anyio.CancelScope()

        async def until_cancelled() -> None:
            with scope:
                await work()

        self._tasks.start_soon(until_cancelled)
        return scope.cancel

    def subscribe(self, topic: str, stop: Callable[[], None]) -> None:
        """Call `stop` when the client unsubscribes from `topic` or goes away."""
        self.unsubscribe([topic])
        self._subscriptions[topic] = stop

    def unsubscribe(self, topics: list[str]) -> None:
        for topic in topics:
            if stop := self._subscriptions.pop(topic, None):
                stop()

    async def _rest_of_frame(self) -> bytes:
        with anyio.move_on_after(limits.HALF_FRAME_SECONDS):
            return await self._reader.receive()
        # The time may have run out because the daemon was busy, so look once more.
        if (data := self._reader.receive_now()) is None:
            raise ParseError(
                f"the rest of a frame did not come within {limits.HALF_FRAME_SECONDS:g} s;"
                " end it with a line feed, or send as many bytes as its Content-Length"
            )
        return data

    def _send_some(self) -> None:
        try:
            while self._unsent:
                first = self._unsent[0]
                self._sent_of_first += self._socket.send(memoryview(first)[self._sent_of_first :])
                if self._sent_of_first == len(first):
                    self._unsent_bytes -= len(self._unsent.popleft())
                    self._sent_of_first = 0
        except BlockingIOError:
            pass
        except OSError:
            self._keep_unsent(b"")  # The client has gone; its accepted writes still finish.

    async def _flush(self, flushed: anyio.Event) -> None:
        while self._unsent:
            with anyio.move_on_after(limits.UNREAD_SECONDS) as patience:
                await anyio.wait_writable(self._socket)
            before = self._unsent_bytes, self._sent_of_first
            self._send_some()
            if before != (self._unsent_bytes, self._sent_of_first):
                self.account()
            elif patience.cancelled_caught and self._is_muted:
                self._hang_up()
            elif patience.cancelled_caught and self.is_behind:
                self._drop_replies()
        self._flushed = None
        flushed.set()

    def _drop_replies(self) -> None:
        # The reason can be given only after the rest of the frame that is under way.
        rest = memoryview(self._unsent[0])[self._sent_of_first :]
        if len(rest) > SMALL_BUFFER_BYTES // 2:
            self._hang_up()
        else:
            self._keep_unsent(bytes(rest))
            self.refuse(Limit("this connection did not read its replies, so the rest were dropped"))
        self._is_muted = True

    def _hang_up(self) -> None:
        self.receiving.cancel()
        self.framer.discard()
        self._keep_unsent(b"")
        self.account()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _keep_unsent(self, data: bytes) -> None:
        self._unsent = deque([data] if data else [])
        self._unsent_bytes, self._sent_of_first = len(data), 0


class SocketReader:
    """Waits for a client's bytes, and stays registered with the event loop while they are taken.

    `anyio.wait_readable` registers for every wait, which is an eighth of a small request's cost.
    """

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._loop = asyncio.get_running_loop()
        self._is_registered = False
        self._arrival: asyncio.Future[None] | None = None
        self._arrived: bytes | None = None

    async def receive(self) -> bytes:
        """Empty once the client has stopped sending. A cancelled wait loses nothing."""
        if self._arrived is None:
            if not self._is_registered:
                self._loop.add_reader(self._socket.fileno(), self._on_readable)
                self._is_registered = True
            self._arrival = self._loop.create_future()
            await self._arrival
        # anyio cancels a task only while it waits, and a busy client never makes it wait.
        await anyio.lowlevel.checkpoint_if_cancelled()
        return self.receive_now() or b""

    def receive_now(self) -> bytes | None:
        """None when nothing has come."""
        data, self._arrived = self._arrived, None
        if data is not None:
            return data
        try:
            return self._socket.recv(RECEIVE_BYTES)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def unregister(self) -> None:
        """Call it before the socket is closed."""
        if self._is_registered:
            self._loop.remove_reader(self._socket.fileno())
            self._is_registered = False

    def _on_readable(self) -> None:
        if self._arrival is None or self._arrival.done():
            # Nobody waits, so the bytes stay with the kernel, which slows the client down.
            self.unregister()
        elif (data := self.receive_now()) is not None:
            self._arrived = data
            self._arrival.set_result(None)
