"""Long work: a progress bar, and a word when the daemon has stopped answering."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cairn_client import CairnError, Client
from cairn_client.terminal.output import note, one_line
from cairn_common.places import Places

QUIET_SECONDS = 2.0


@contextmanager
def patient_client(*, start: bool = True) -> Iterator[Client]:
    """A client with no timeout. If the daemon falls silent, stderr is told once."""
    finished = threading.Event()
    with Client(timeout=None, start=start) as cairn:
        threading.Thread(target=_report_silence, args=(cairn.places, finished), daemon=True).start()
        try:
            yield cairn
        finally:
            finished.set()


def _report_silence(places: Places, finished: threading.Event) -> None:
    while not finished.wait(QUIET_SECONDS):
        # A daemon that is only busy with long work still answers on a second connection.
        if places.is_locked() and not _answers(places) and not finished.is_set():
            note(f"cairn: still waiting: {places.why_silent()}")
            return


def _answers(places: Places) -> bool:
    try:
        with Client(places.home, start=False, timeout=QUIET_SECONDS) as probe:
            probe.daemon.status()
    except CairnError:
        return not places.is_locked()
    return True


@contextmanager
def progress(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """A bar on stderr, if that is a terminal. Yields `advance(done, total or None)`."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(one_line(label)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
