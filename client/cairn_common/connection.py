"""One socket to the daemon, with one JSON text per line."""

import _socket  # `socket` would add a tenth to the time of every command.
import errno
import json
import os
import time
from collections.abc import Callable
from typing import Any, Self

from cairn_common.errors import DaemonUnavailable
from cairn_common.places import Places, require_own_folder

IN_A_SANDBOX = (
    "a sandbox refuses the daemon's socket, so the command `cairn` cannot work here. Use Cairn's"
    " MCP tools, such as `search_memory`, `remember`, `reaffirm_memory` and `supersede_memory`"
)


class Connection:
    def __init__(self, connected: _socket.socket) -> None:
        self._socket = connected
        self._buffer = bytearray()

    @classmethod
    def attempt(cls, places: Places) -> Self | None:
        """None when nobody listens."""
        if (folder := os.path.dirname(places.socket_name)) != places.home_name:
            if not os.path.exists(folder):
                return None
            require_own_folder(folder)  # Anybody can make a folder in /tmp.
        connected = None
        try:
            connected = _socket.socket(_socket.AF_UNIX)
            connected.setblocking(False)  # Or a paused daemon with a full backlog would hang this.
            connected.connect(places.socket_name)
        except OSError as error:
            if connected:
                connected.close()
            if error.errno == errno.EPERM:  # A file's mode gives EACCES.
                raise DaemonUnavailable(IN_A_SANDBOX) from None
            if isinstance(error, FileNotFoundError | ConnectionRefusedError | BlockingIOError):
                return None
            raise DaemonUnavailable(f"cannot reach {places.socket}: {error.strerror}") from None
        return cls(connected)

    def ask(
        self, request: object, deadline: float | None, on_event: Callable[[Any], object]
    ) -> Any:
        """Send a request and return its reply. BrokenPipeError means that it never arrived."""
        try:
            self.send(request, deadline)
        except (BrokenPipeError, ConnectionResetError):
            try:
                refusal = self.receive(deadline)  # A daemon that turns a client away says why.
            except OSError:
                refusal = {}
            if "error" in refusal:
                return refusal
            raise BrokenPipeError from None
        while (reply := self.receive(deadline)).get("method") == "event":
            on_event(reply["params"])
        return reply

    def send(self, message: object, deadline: float | None) -> None:
        # A lone surrogate becomes its JSON escape, which the daemon refuses by name.
        text = json.dumps(message, ensure_ascii=False, default=os.fspath)
        text += "\n"  # Python extends a str in place; adding to the bytes would copy them.
        line = text.encode(errors="backslashreplace")
        self._wait_until(deadline)
        self._socket.sendall(line)

    def receive(self, deadline: float | None) -> Any:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            self._wait_until(deadline)
            data = self._socket.recv(64 << 10)
            if not data:
                raise ConnectionResetError("the daemon closed the connection")
            self._buffer += data
        message = json.loads(self._buffer[:end])
        del self._buffer[: end + 1]
        return message

    def close(self) -> None:
        self._socket.close()

    def _wait_until(self, deadline: float | None) -> None:
        self._socket.settimeout(deadline and max(deadline - time.monotonic(), 0.001))
