"""The short-lived process in which the daemon has files parsed. It holds neither lock nor database.

It stores what it reads through the socket, as any client does.
"""

import gc
import hashlib
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

from cairn_common.places import locate
from cairnd.process.interpreter import ALLOCATIONS_PER_COLLECTION, share_among_threads
from cairnd.process.lanes import DaemonGone, Lane
from cairnd.rpc.errors import InvalidParams, Limit, RpcError
from cairnd.transcripts import importer
from cairnd.transcripts.connection import DaemonConnection
from cairnd.transcripts.detection import read_conversations
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.formats import SQLITE_START
from cairnd.transcripts.json_lines import WHOLE_LINE_CHARACTERS
from cairnd.transcripts.model import NeedsStart, Skipped, Transcript
from cairnd.transcripts.sending import Sender
from cairnd.transcripts.sessions import Bookmark
from cairnd.transcripts.values import time_or_none

SMALL_FILE_BYTES = 256 << 10
SAMPLE_BYTES = 4096

# A followed file's `state` and `problem`.
Outcome = dict[str, Any]


class Reading:
    """Its methods are what the daemon can call."""

    def __init__(self, lane: Lane, cairn: DaemonConnection) -> None:
        self._lane, self._cairn, self._sender = lane, cairn, Sender(cairn)

    def leave_out(self, has_exclusions: bool, before: str | None) -> None:
        self._sender.has_exclusions, self._sender.since = has_exclusions, time_or_none(before)

    def import_paths(
        self, inputs: list[tuple[str, str | None]], dry_run: bool, retry_key: str | None
    ) -> dict[str, Any]:
        """Sends its progress before the report. That is also how it learns of a hang-up."""

        def advance(done: int, total: int) -> None:
            self._lane.send({"done": done, "total": total})

        self._sender.is_following, self._sender.dry_run = False, dry_run
        paths = {Path(name or path): Path(path) for path, name in inputs}
        return asdict(importer.import_paths(self._sender, paths, advance, retry_key))

    def follow(self, files: list[tuple[str, int, dict[str, Any]]]) -> dict[str, Outcome]:
        """New small files go in one request: alone, each takes eight and six commits."""
        small, outcomes = {}, {}
        for path, size, state in files:
            if not state and size <= SMALL_FILE_BYTES and path.endswith(".jsonl"):
                with suppress(Exception):  # Reading it alone names the fault.
                    if found := _read_whole(self._sender, Path(path), size):
                        small[path] = found
        with suppress(InvalidParams, Limit):
            new = {"transcripts": [whole for whole, _ in small.values()]}
            stored = self._cairn.call("imports.add_new", new)["stored"] if small else []
            outcomes = {path: small[path][1] for path in compress(small, stored)}
        for path, size, state in files:
            try:
                if path not in outcomes:
                    outcomes[path] = _read_on(self._sender, Path(path), size, state)
            except (RpcError, DaemonGone):
                raise  # The daemon starts another worker soon.
            except Exception as error:  # One file must not hold up all those after it.
                cause = error.strerror if isinstance(error, OSError) else type(error).__name__
                outcomes[path] = {"state": {}, "problem": f"it could not be read ({cause})"}
        return outcomes


def _read_whole(sender: Sender, path: Path, size: int) -> tuple[dict[str, Any], Outcome] | None:
    """None unless the file holds just one short transcript."""
    bookmark, skipped, digest = Bookmark(), Skipped(), _digest(path, size)
    found = read_conversations(InputFile(path, size, named=False, bookmark=bookmark), skipped)
    wholes = [sender.whole(one) if isinstance(one, Transcript) else None for one in found]
    if len(wholes) != 1 or not wholes[0]:
        return None
    return wholes[0], _outcome(size, digest, bookmark, skipped.problem)


def _outcome(size: int, digest: str, bookmark: Bookmark, problem: str | None) -> Outcome:
    state = {"size": size, "digest": digest, "bookmark": vars(bookmark), "problem": problem}
    return {"state": state, "problem": problem}


def _read_on(sender: Sender, path: Path, size: int, state: dict[str, Any]) -> Outcome:
    """A file that was only appended to is read from its bookmark, and any other from its start."""
    has_only_grown = state and state["digest"] == _digest(path, state["size"])
    bookmark = Bookmark(**state["bookmark"]) if has_only_grown else Bookmark()
    digest, report = _digest(path, size), importer.Report(dry_run=False)
    try:
        importer.import_file(sender, InputFile(path, size, named=False, bookmark=bookmark), report)
    except NeedsStart:
        return _read_on(sender, path, size, {})
    if report.errors:
        problem = None if _has_no_whole_line(path) else report.errors[0].message
        return {"state": {}, "problem": problem}
    problem = state["problem"] if has_only_grown else None
    if report.lines_not_understood:
        problem = report.warnings[0].message
    return _outcome(size, digest, bookmark, problem)


def _has_no_whole_line(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.readline(WHOLE_LINE_CHARACTERS)
    return start.startswith(b"{") and not start.endswith(b"\n")


def _digest(path: Path, size: int) -> str:
    """Of both ends of the file's first `size` bytes."""
    length = min(size, SAMPLE_BYTES)
    with path.open("rb") as file:
        if file.read(len(SQLITE_START)) == SQLITE_START:
            return ""  # A database changes anywhere, and its bookmark holds all the same.
        ends = os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, size - length)
    return hashlib.sha256(ends).hexdigest()


if __name__ == "__main__":
    share_among_threads()
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    lane = Lane()
    lane.serve(Reading(lane, DaemonConnection(locate(sys.argv[1]))), passed_on=(RpcError,))
