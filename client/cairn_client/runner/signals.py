"""Lets a signal stop a run with its clean-up, and keeps signals from cutting short work in two."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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
