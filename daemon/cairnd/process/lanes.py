"""A worker's end of the sockets to the daemon. `workers.py` has the design, and the other end."""

import pickle
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress

LENGTH = struct.Struct("!I")


class DaemonGone(Exception):
    """Not an OSError, which would be taken for a fault of the file that is being read."""


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


class Lane:
    def __init__(self, number: int = 0) -> None:
        self._socket = socket.socket(fileno=int(sys.argv[-1].split(",")[number]))

    def send(self, message: object) -> None:
        try:
            self._socket.sendall(framed(message))
        except OSError:
            raise DaemonGone from None

    def serve(
        self,
        work: object,
        passed_on: tuple[type[Exception], ...] = (),
        after: Callable[[str], object] = lambda name: None,
    ) -> None:
        """Answer calls of the methods of `work`, until the daemon hangs up."""
        with suppress(DaemonGone, ConnectionError), self._socket.makefile("rb") as calls:
            while header := calls.read(LENGTH.size):
                name, arguments = pickle.loads(calls.read(*LENGTH.unpack(header)))
                try:
                    self.send(getattr(work, name)(*arguments))
                except passed_on as error:
                    self.send(error)
                after(name)
