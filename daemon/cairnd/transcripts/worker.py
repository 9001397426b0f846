"""The short-lived process in which the daemon has files parsed. It holds neither lock nor database.

It takes its job on stdin, stores what it reads through the socket as any client does, and replies
in lines of JSON: the outcomes of a few followed files, or an import's progress and then its report.
"""

import hashlib
import json
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cairn_common.places import locate
from cairnd.rpc.errors import RpcError
from cairnd.transcripts.batches import SMALL_FILE_BYTES, Collector, send_together
from cairnd.transcripts.connection import DaemonConnection, DaemonGone
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.importer import Report, import_file, import_paths
from cairnd.transcripts.json_lines import WHOLE_LINE_CHARACTERS
from cairnd.transcripts.model import NeedsStart
from cairnd.transcripts.sending import Sender
from cairnd.transcripts.sessions import Bookmark

PROGRESS_SECONDS = 0.1
BATCH_FILES = 100
BATCH_BYTES = 2 << 20
SAMPLE_BYTES = 4096


def _read_on(sender: Sender, path: Path, size: int, state: dict[str, Any]) -> dict[str, Any]:
    """A file that was only appended to is read from its bookmark, and any other from its start."""
    has_only_grown = state and state["digest"] == _digest(path, state["size"])
    bookmark = Bookmark(**state["bookmark"]) if has_only_grown else Bookmark()
    digest = _digest(path, size)
    report = Report(dry_run=False)
    try:
        import_file(sender, InputFile(path, size, named=False, bookmark=bookmark), report)
    except NeedsStart:
        return _read_on(sender, path, size, {})
    if report.errors and _has_no_whole_line(path):
        return {"state": {}, "problem": None}
    problems = [remark.message for remark in report.errors + report.warnings]
    earlier = state["problem"] if has_only_grown else None
    problem = problems[0] if report.errors or report.lines_not_understood else earlier
    state = {"size": size, "digest": digest, "bookmark": vars(bookmark), "problem": problem}
    return {"state": {} if report.errors else state, "problem": problem}


def _has_no_whole_line(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.readline(WHOLE_LINE_CHARACTERS)
    return start.startswith(b"{") and not start.endswith(b"\n")


def _digest(path: Path, size: int) -> str:
    """Of both ends of the file's first `size` bytes."""
    length = min(size, SAMPLE_BYTES)
    with path.open("rb") as file:
        ends = os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, size - length)
    return hashlib.sha256(ends).hexdigest()


def _follow(cairn: DaemonConnection, files: list[Any]) -> None:
    batch: list[Any] = []
    for number, file in enumerate(files, 1):
        batch.append(file)
        is_full = len(batch) == BATCH_FILES or sum(size for _, size, _ in batch) > BATCH_BYTES
        if is_full or number == len(files):
            _reply(outcomes=_follow_batch(cairn, batch))
            batch = []


def _follow_batch(cairn: DaemonConnection, files: list[Any]) -> list[dict[str, Any]]:
    outcomes, collected = {}, {}
    for path, size, state in files:
        if not state and size <= SMALL_FILE_BYTES and path.endswith(".jsonl"):
            outcome = _outcome(collector := Collector(cairn), path, size, state)
            if outcome["state"] and collector.whole:
                outcomes[path], collected[path] = outcome, collector.whole
    stored = dict(zip(collected, send_together(cairn, [*collected.values()]), strict=True))
    for path, size, state in files:
        if not stored.get(path):
            sender = Sender(cairn, dry_run=False, on_progress=lambda: None, is_following=True)
            outcomes[path] = _outcome(sender, path, size, state)
    return [outcomes[path] for path, _, _ in files]


def _outcome(sender: Sender, path: str, size: int, state: dict[str, Any]) -> dict[str, Any]:
    try:
        return _read_on(sender, Path(path), size, state)
    except (RpcError, DaemonGone):
        raise  # The daemon starts another worker soon.
    except Exception as error:  # One file must not hold up all those after it.
        cause = error.strerror if isinstance(error, OSError) else type(error).__name__
        return {"state": {}, "problem": f"it could not be read ({cause})"}


def _import(
    cairn: DaemonConnection, inputs: list[Any], dry_run: bool, retry_key: str | None
) -> None:
    due = 0.0

    def advance(done: int, total: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + PROGRESS_SECONDS
            _reply(progress={"done": done, "total": total})

    paths = {Path(name or path): Path(path) for path, name in inputs}
    _reply(report=asdict(import_paths(cairn, paths, dry_run, advance, retry_key)))


def _reply(**reply: object) -> None:
    try:
        print(json.dumps(reply), flush=True)
    except BrokenPipeError:
        raise DaemonGone from None


def _serve(home: str) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The daemon's parent may ignore it.
    cairn, job = DaemonConnection(locate(home)), json.load(sys.stdin)
    try:
        if "followed" in job:
            _follow(cairn, job["followed"])
        else:
            _import(cairn, **job)
    except RpcError as error:
        _reply(error={"code": error.code, "message": error.message, "data": error.data})


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, DaemonGone):
        _serve(sys.argv[1])
