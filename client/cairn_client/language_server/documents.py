"""What the daemon has said about each open file, and when to ask again."""

from __future__ import annotations

import asyncio
import math
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cairn_client.errors import NotFound
from cairn_common.checkouts import MEMORY_FOLDER, is_home, nearest_checkout
from cairn_common.decoding import decode
from cairn_common.record_view import RecordView, records_in

if TYPE_CHECKING:
    from cairn_client.api import typed
    from cairn_client.client import Client

MOST_RECORDS = 500
SHORTEST_PAUSE_SECONDS = 15.0
LONGEST_PAUSE_SECONDS = 240.0
NOTE_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")
# Wider than the daemon's own list, which decides.
_INSTRUCTIONS = re.compile(
    r"/(?:(?:agents?|claude|gemini|qwen|warp|crush)(?:\.\w+)?\.md|\.\w*rules|\.\w+/.+\.mdc?)$",
    re.IGNORECASE,
)

Stamps = dict[str, tuple[int, int, int] | None]


def stamps_of(files: Iterable[str]) -> Stamps:
    stamps: Stamps = dict.fromkeys(files)
    for file in stamps:
        with suppress(OSError):
            status = os.stat(file)
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


def may_be_instructions(file: str) -> bool:
    """Such a file is checked even in a checkout without a memory."""
    checkout = nearest_checkout(file)
    if checkout is None or is_home(checkout):
        return False
    return _INSTRUCTIONS.search(file.removeprefix(checkout)) is not None


@dataclass(frozen=True)
class Answers:
    """About one file as it is saved."""

    root: str | None = None
    text: str = ""
    # The records that cite the file.
    citing: list[RecordView] = field(default_factory=list)
    # The rest is there when the file is itself a record, a note or the memory's configuration.
    report: typed.MemoryReport | None = None
    record: RecordView | None = None

    def cited_files(self) -> set[str]:
        records = filter(None, [*self.citing, self.record])
        return {source.file for record in records for source in record.sources if source.file}


@dataclass
class Document:
    file: str
    answers: Answers = field(default_factory=Answers)
    # What the answers were made from: the memory after so many changes, and these files.
    changes_seen: int = -1
    stamps: Stamps = field(default_factory=dict)
    expires_at: float = math.inf
    pause: float = SHORTEST_PAUSE_SECONDS
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def ask_again_later(self, is_quiet: bool) -> None:
        """The pause doubles while nothing changes, so an open note costs an idle daemon little."""
        longer = min(2 * self.pause, LONGEST_PAUSE_SECONDS)
        self.pause = longer if is_quiet else SHORTEST_PAUSE_SECONDS
        self.expires_at = time.monotonic() + self.pause

    def is_current(self, changes: int) -> bool:
        if time.monotonic() > self.expires_at:
            return False
        return self.changes_seen == changes and self.stamps == stamps_of(self.stamps)


def answers_about(file: str, cairn: Client) -> Answers:
    text = ""
    with suppress(OSError):
        text = decode(Path(file).read_bytes()).text
    # The folder, since a new file is not on disk yet.
    packet = cairn.memory.for_path(root=os.path.dirname(file), path=file, limit=MOST_RECORDS)
    root = packet["index"]["root"]
    report = record = None
    with suppress(NotFound):
        record = RecordView(cairn.memory.get(root=root, id=file))
    if record or file.lower().endswith((*NOTE_SUFFIXES, "rules")) or f"/{MEMORY_FOLDER}/" in file:
        report = cairn.memory.check(root=root, paths=[file], team_only=False)
    return Answers(root, text, records_in(packet), report, record)
