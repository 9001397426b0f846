"""The listening socket: the daemon's own, or one that a service manager passed on."""

import errno
import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

_SOL_LOCAL, _LOCAL_PEERCRED = 0, 1  # macOS; Python has no names for them.


class Listener:
    """Only the holder of the data folder's lock may bind, since binding replaces a socket."""

    def __init__(self, path: Path, inherited: socket.socket | None = None) -> None:
        self.path = path
        self._is_own = inherited is None
        self.socket = inherited or _bound(path)
        self.socket.setblocking(False)
        # A manager passes its socket on even after that was deleted, and a dead one took its name.
        self._identity = _identity(path) if self._is_own or _is_listened_on(path) else None

    @property
    def is_reachable(self) -> bool:
        return self._identity is not None and _identity(self.path) == self._identity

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
    return int(struct.unpack_from("II", credentials)[1])  # It comes second in both.


def _bound(path: Path) -> socket.socket:
    listening = socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        listening.bind(os.fsencode(path))
        path.chmod(0o600)
        listening.listen(socket.SOMAXCONN)
    except OSError as error:
        listening.close()
        raise OSError(error.errno, error.strerror, str(path)) from None
    return listening


def _is_listened_on(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(os.fsencode(path)) != errno.ECONNREFUSED


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino
