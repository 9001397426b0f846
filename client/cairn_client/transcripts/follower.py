"""The short-lived process in which the daemon has followed transcripts read.

It takes the files on stdin, imports what is new through the socket as any client does, and prints
a line for each file once that is stored.
"""

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from cairn_client import CairnError, Client
from cairn_client.transcripts.files import InputFile
from cairn_client.transcripts.importer import Report, import_file
from cairn_client.transcripts.sending import Sender
from cairn_client.transcripts.sessions import Bookmark

SAMPLE_BYTES = 4096


def read_on(cairn: Client, path: Path, size: int, state: dict[str, Any]) -> dict[str, Any]:
    """A file that was only appended to is read from its bookmark, and any other from its start."""
    has_only_grown = state and state["digest"] == _digest(path, state["size"])
    bookmark = Bookmark(**state["bookmark"]) if has_only_grown else Bookmark()
    digest = _digest(path, size)
    report = Report(dry_run=False)
    sender = Sender(cairn, dry_run=False, on_progress=lambda: None, is_following=True)
    import_file(sender, InputFile(path, size, named=False, bookmark=bookmark), report)
    problems = [remark.message for remark in report.errors + report.warnings]
    earlier = state["problem"] if has_only_grown else None
    problem = problems[0] if report.errors or report.lines_not_understood else earlier
    state = {"size": size, "digest": digest, "bookmark": vars(bookmark), "problem": problem}
    return {"state": {} if report.errors else state, "problem": problem}


def _digest(path: Path, size: int) -> str:
    """Of both ends of the file's first `size` bytes."""
    length = min(size, SAMPLE_BYTES)
    with path.open("rb") as file:
        ends = os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, size - length)
    return hashlib.sha256(ends).hexdigest()


def _serve(home: str) -> None:
    with Client(Path(home), start=False, timeout=None) as cairn:
        for path, size, state in json.load(sys.stdin):
            try:
                outcome = read_on(cairn, Path(path), size, state)
            except CairnError:
                raise  # The daemon starts another worker soon.
            except Exception as error:  # One file must not hold up all those after it.
                cause = error.strerror if isinstance(error, OSError) else type(error).__name__
                outcome = {"state": {}, "problem": f"it could not be read ({cause})"}
            print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
