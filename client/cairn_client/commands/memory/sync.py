"""Wait until the index is current. A search never needs this.

Example:
  cairn sync
  cairn sync --rebuild
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from threading import Event, Thread

from cairn_client import Client
from cairn_client.commands.memory._display import NO_RECORDS_FOLDER
from cairn_client.commands.memory._options import add_place, place
from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import given
from cairn_client.terminal.output import note, show
from cairn_client.terminal.waiting import patient_client, progress
from cairn_common.wording import counted

POLL_SECONDS = 0.3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rebuild", action="store_true", help="read every file again; history is not touched"
    )
    parser.add_argument("--vectors", action="store_true", help="wait for search by meaning too")
    add_place(parser)


def run(args: argparse.Namespace) -> None:
    root = place(args)
    with patient_client() as cairn, _progress_bar() if sys.stderr.isatty() else nullcontext():
        synced = cairn.memory.sync(
            root=root, rebuild=args.rebuild, **given(vectors=args.vectors or None)
        )
    changes = "{added:,} added, {changed:,} changed, {removed:,} removed".format_map(synced)
    summary = f"{counted(synced['records'], 'record')}: {changes}"
    show(args, synced, lambda _: print(summary, flush=True))
    if not synced["records_folder"]:
        note(NO_RECORDS_FOLDER)
    if synced["problems"]:
        note(f"Found {counted(synced['problems'], 'problem')}; `cairn check` has the details.")


@contextmanager
def _progress_bar() -> Iterator[None]:
    finished = Event()

    def follow() -> None:
        if finished.wait(POLL_SECONDS):
            return
        with Client(start=False) as cairn, progress("Indexing") as advance:
            while not finished.wait(POLL_SECONDS):
                with suppress(CairnError):  # The daemon may still be starting.
                    roots = cairn.memory.roots()["items"]
                    total = sum(root["files"] for root in roots)
                    advance(total - sum(root["files_left"] for root in roots), total or None)

    follower = Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
