"""Git's processes, and the one that is kept for reading objects.

A `Reader` belongs to one request at a time. Between requests it waits among the spares, where a
timer ends it. The lock guards only that hand-over.
"""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from cairnd import limits
from cairnd.memory.evidence.errors import OutOfTime, Unverifiable
from cairnd.process.git import GIT, git_environment

MOST_BYTES = 16 << 20
MOST_SPARE_READERS = 8
EMPTY_VARIABLE = "GIT_EMPTY_VALUE"

# When git's own files last changed. None when there is no repository.
State = tuple[int, ...] | None


class GitObject(NamedTuple):
    kind: str
    data: bytes


def start_git(root: str, arguments: Iterable[str], **streams: Any) -> "subprocess.Popen[bytes]":
    # Into a pipe, `git log` would write each commit by itself.
    environment = git_environment() | {EMPTY_VARIABLE: "", "GIT_FLUSH": "0"}
    try:
        return subprocess.Popen([*GIT, *arguments], cwd=root, env=environment, **streams)
    except OSError as error:
        raise Unverifiable(f"no git: the program cannot be run ({error.strerror})") from None


class Reader:
    """A `git cat-file --batch`. It lives on briefly, as starting it costs more than a search."""

    _spare: ClassVar[dict[str, "Reader"]] = {}
    _lock = threading.Lock()

    def __init__(self, root: str, state: State) -> None:
        self._root = root
        self._state = state
        # Unlike a pipe, a socket can time out.
        self._socket, theirs = socket.socketpair()
        with theirs:
            streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.DEVNULL}
            try:
                self._process = start_git(root, ("cat-file", "--batch"), **streams)
            except Unverifiable:
                self._socket.close()
                raise
        self._replies = self._socket.makefile("rb")
        self._is_old = False
        self._timer = threading.Timer(limits.GIT_READER_SECONDS, self._retire)
        self._timer.daemon = True
        self._timer.start()

    @classmethod
    def take(cls, root: str, state: State) -> "Reader":
        """Git caches what it has seen, so a reader from before a fetch or a commit will not do."""
        with cls._lock:
            spare = cls._spare.pop(root, None)
        if spare and spare._state == state and spare._process.poll() is None:
            return spare
        if spare:
            spare.end()
        return cls(root, state)

    def give_back(self) -> None:
        with self._lock:
            has_room = len(self._spare) < MOST_SPARE_READERS
            if has_room and not self._is_old and self._spare.setdefault(self._root, self) is self:
                return
        self.end()

    def read(self, names: Sequence[str], deadline: float) -> list[GitObject | None]:
        """The names must fit into the socket's buffer. Raises ConnectionError if git has ended."""
        try:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            self._socket.sendall(os.fsencode("\n".join(names)) + b"\n")
            return [self._next_reply() for _ in names]
        except TimeoutError:
            raise OutOfTime from None

    def _next_reply(self) -> GitObject | None:
        if header := self._replies.readline().split():
            if not header[-1].isdigit():  # Missing, ambiguous, or a submodule.
                return None
            if (size := int(header[-1])) > MOST_BYTES:
                raise Unverifiable(f"the file was over {MOST_BYTES >> 20} MiB at that revision")
            if len(data := self._replies.read(size + 1)) > size:
                return GitObject(header[1].decode(), data[:-1])
        raise ConnectionError("git has ended")

    def end(self) -> None:
        self._timer.cancel()
        with self._socket, self._replies, self._process:
            self._process.kill()

    def _retire(self) -> None:
        with self._lock:
            self._is_old = True
            if self._spare.get(self._root) is not self:
                return  # Its user ends it.
            del self._spare[self._root]
        self.end()
