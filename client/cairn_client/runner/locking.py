"""Makes Cairn's changes to one repository take turns, and keeps signals from cutting them short."""

import fcntl
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from cairn_client.runner.git import Git
from cairn_client.terminal.output import note

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOCK_FILE = "cairn-flock"
# Git's hooks inherit it, so that a hook which calls Cairn does not wait for its own caller.
_HELD_VARIABLE = "CAIRN_REPOSITORY_LOCK"


@contextmanager
def repository_lock(git: Git | None) -> Iterator[tuple[int, ...]]:
    """One lock for all worktrees. A child that gets its descriptors holds it if we are killed."""
    path = os.path.realpath(git.shared_folder() / _LOCK_FILE) if git else None
    if path is None or os.getenv(_HELD_VARIABLE) == path:
        yield ()
        return
    with open(path, "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note("Waiting for another cairn command in this repository.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        os.environ[_HELD_VARIABLE] = path
        try:
            yield (lock.fileno(),)
        finally:
            del os.environ[_HELD_VARIABLE]
            # Closing is not enough: what a hook left in the background may share the descriptor.
            fcntl.flock(lock, fcntl.LOCK_UN)


def stopping_on_signals() -> AbstractContextManager[None]:
    """SIGTERM and SIGHUP raise `KeyboardInterrupt` too, so that clean-up runs for them."""

    def stop(number: int, _frame: object) -> None:
        # A second Ctrl-C ends the process outright.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise KeyboardInterrupt(signal.Signals(number).name)

    # `nohup` has asked for its signal to be ignored.
    heeded = [
        each
        for each in _STOP_SIGNALS
        if each == signal.SIGINT or signal.getsignal(each) != signal.SIG_IGN
    ]
    return _handled(heeded, stop)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For short work that must not stop half-way. Children inherit the blocked signals."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


@contextmanager
def _handled(
    numbers: list[signal.Signals], handler: Callable[[int, object], None]
) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, each in earlier.items():
            signal.signal(number, each)
