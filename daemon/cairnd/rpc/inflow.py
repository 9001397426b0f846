"""Waits for a client's bytes.

`anyio.wait_readable` registers the socket anew for every wait, which is an eighth of the cost of
a small request. Here it stays registered for as long as its bytes are being taken.
"""

import asyncio
import socket

import anyio.lowlevel

RECEIVE_BYTES = 64 << 10


class Inflow:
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
        # anyio does not cancel a wait that has just ended, as it always has for a busy client.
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
