"""Dealings with whatever started the daemon: a client, a shell, a service or an older self."""

import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

WANTED_DESCRIPTORS = 4096
FIRST_INHERITED_DESCRIPTOR = 3
# What a daemon tells the version that replaces it, so its form is fixed: the descriptors of the
# lock and of the socket, and 1 if the socket's file is the daemon's own.
HANDOVER_VARIABLE = "CAIRN_HANDOVER"
# A client inside a git hook has these set, and they would send every later git call to its
# repository.
GIT_LOCATIONS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)


class Parent:
    def __init__(self) -> None:
        """Take what the parent passed on, so that the daemon's own children do not see it."""
        self._notify_address = os.environ.pop("NOTIFY_SOCKET", None)
        self._is_launchd = os.environ.pop("CAIRN_SERVICE", None) == "launchd"
        self._was_ready = False
        self._waiting: int | None = None
        self.listener: socket.socket | None = None
        self.owns_listener = False
        self.lock: int | None = None
        passed = os.environ.pop("LISTEN_PID", None), os.environ.pop("LISTEN_FDS", None)
        if passed == (str(os.getpid()), "1"):
            self.listener = socket.socket(fileno=FIRST_INHERITED_DESCRIPTOR)
            self.listener.set_inheritable(False)
        if handover := os.environ.pop(HANDOVER_VARIABLE, None):
            self._take_over(*map(int, handover.split()))
        _reset_inherited_state()

    def _take_over(self, lock: int, listener: int, is_own: int) -> None:
        self.lock, self.listener = lock, socket.socket(fileno=listener)
        self.owns_listener = bool(is_own)
        for descriptor in (lock, listener):
            os.set_inheritable(descriptor, False)
        with suppress(ChildProcessError):  # The predecessor's children ended with their pipes.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def become_successor(self) -> NoReturn:
        """Run the installed version in this very process, with its lock and its socket.

        So a service manager keeps its service, no rival starts, and clients wait at the socket.
        """
        assert self.lock is not None and self.listener is not None
        descriptors = self.lock, self.listener.fileno()
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        passed = {HANDOVER_VARIABLE: " ".join(map(str, [*descriptors, int(self.owns_listener)]))}
        if self._notify_address:
            passed["NOTIFY_SOCKET"] = self._notify_address
        if self._is_launchd:
            passed["CAIRN_SERVICE"] = "launchd"
        os.execve(sys.executable, [sys.executable, "-P", "-m", "cairnd"], os.environ | passed)

    def detach(self) -> None:
        """Go on in a child. This process exits with 0 once that serves, or with its status."""
        self._notify_address = None  # It belongs to a service that the client runs in.
        waiting, self._waiting = os.pipe()
        if child := os.fork():
            os.close(self._waiting)
            is_serving = os.read(waiting, 1)
            os._exit(0 if is_serving else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os.close(waiting)
        os.setsid()
        os.chdir("/")

    def tell_ready(self) -> None:
        self._was_ready = True
        self._notify(b"READY=1")
        if self._waiting is not None:
            nowhere = os.open(os.devnull, os.O_RDWR)
            for standard in (0, 1, 2):
                os.dup2(nowhere, standard)
            with suppress(BrokenPipeError):
                os.write(self._waiting, b"!")
            os.close(nowhere)
            os.close(self._waiting)
            self._waiting = None

    def tell_stopping(self) -> None:
        self._notify(b"STOPPING=1")

    def status_for_failure(self, status: int) -> int:
        """launchd restarts a job every 10 s until it exits with 0, which mends no failed start."""
        return 0 if self._is_launchd and not self._was_ready else status

    def _notify(self, state: bytes) -> None:
        if address := self._notify_address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.setblocking(False)
                manager.sendto(state, f"\0{address[1:]}" if address[0] == "@" else address)


def _reset_inherited_state() -> None:
    """Behave the same whoever happened to start the daemon."""
    os.umask(0o077)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for name in GIT_LOCATIONS:
        os.environ.pop(name, None)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < WANTED_DESCRIPTORS:
        wanted = WANTED_DESCRIPTORS if hard < 0 else min(hard, WANTED_DESCRIPTORS)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
