"""What the readers of agents' session files share: a place to resume at, and the agent's work."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby
from typing import IO, Any, ClassVar

from cairnd.transcripts import json_lines
from cairnd.transcripts.long_text import plain
from cairnd.transcripts.model import Details, NeedsStart, Part, Skipped, Step, Transcript
from cairnd.transcripts.values import text_or_none

_HOOK_TEXT = re.compile(r"<(cairn-memory|hook_context)>.*?</\1>", re.DOTALL)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_PATH_KEYS = ("file_path", "notebook_path", "absolute_path")
# Any other argument may hold a file's contents.
_TELLING_KEYS = ("command", "cmd", "pattern", "query", "url", "skill", "description")
_HERE_DOCUMENT = re.compile(
    r"""^(.*\b(?:cat|tee|apply_patch)\b.*?(?<!\$\(cat )<<-?[ ]*['"]?(\w+)['"]?.*\n)"""
    r"(?s:.*?)^(?=\s*\2$)",
    re.MULTILINE,
)


@dataclass
class Bookmark:
    """A place between two lines, with all that a reader must know there. It holds no message."""

    position: int = 0
    line: int = 0
    session_id: str | None = None
    # The session that a fork began in.
    origin_id: str | None = None
    folder: str | None = None
    model: str | None = None
    is_subagent: bool = False
    # Where a subagent's own work begins, after its copy of the parent's. None if that is not told.
    own_work_from: int | None = None
    # Of the last line that had one.
    line_id: str | None = None
    # Whether lines have named the line that they follow.
    is_chained: bool = False
    # Whether the outcome of each command and edit has a line of its own.
    has_outcomes: bool = False
    # In a database, how far each session has been read.
    sessions: dict[str, list[Any]] = field(default_factory=dict)


class SessionReader:
    """Reads one file. When it is followed, `bookmark` moves on as far as nothing is unfinished."""

    source: ClassVar[str]

    def __init__(self, skipped: Skipped, file_stem: str, bookmark: Bookmark | None) -> None:
        self.skipped = skipped
        self.bookmark = bookmark
        self.now = replace(bookmark) if bookmark else Bookmark()
        self.details = Details(folder=self.now.folder, is_resumed=bool(self.now.position))
        self.open_calls: dict[str, list[Step]] = {}
        # The messages that still stand, in order, each with the ids of its versions.
        self.standing: dict[str, list[str]] = {}
        self._file_stem = file_stem

    def take(self, number: int, line: dict[str, Any]) -> Iterable[Part]:
        raise NotImplementedError

    def is_unfinished(self) -> bool:
        return bool(self.open_calls)

    def last_parts(self) -> Iterable[Part]:
        return ()

    def lines(self, text: IO[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        return json_lines.objects(text, self.skipped, self.now.line, bool(self.bookmark))

    def read(self, text: IO[str]) -> Iterator[Transcript]:
        """One transcript for each stretch of a session: a fork may start with its parent's."""
        for (session_id, details), stretch in groupby(self._parts(text), lambda one: one[:2]):
            parts = (part for _, _, part in stretch if part)
            yield Transcript(self.source, session_id, details, parts)

    def _parts(self, text: IO[str]) -> Iterator[tuple[str, Details, Part | None]]:
        now, bookmark = self.now, self.bookmark
        if now.position:
            text.seek(now.position)
        for number, line in self.lines(text):
            for part in self.take(number, line):
                part.folder = now.folder
                self.standing.setdefault(part.id.partition("#v:")[0], []).append(part.id)
                yield now.session_id or self._file_stem, self.details, part
            details = self.details
            if now.session_id and (details.steps or details.title or details.rewound):
                yield now.session_id, details, None
            if bookmark and not self.is_unfinished():
                vars(bookmark).update(vars(now), position=text.tell(), line=number)
        for part in () if bookmark else self.last_parts():
            part.folder = now.folder
            yield now.session_id or self._file_stem, self.details, part

    def work_in(self, folder: object, revision: object = None) -> None:
        self.now.folder = text_or_none(folder) or self.now.folder
        self.details.folder = self.details.folder or self.now.folder
        if revision and (name := text_or_none(revision)):
            self.details.revisions.setdefault(self.now.folder, name[:200])

    def require_start(self) -> None:
        if self.now.position:
            raise NeedsStart

    def rewind_to(self, message_id: str) -> None:
        """The user took back this message and all after it."""
        while message_id in self.standing:
            self.details.rewound += self.standing.popitem()[1]

    def count_tokens(self, reply_id: str, time: datetime | None, *tokens: int) -> None:
        """`tokens` are all of the input, the part of it that was cached, and the output."""
        step = self._step(reply_id, time, "model_turn")
        step.input_tokens, step.cached_tokens, step.output_tokens = tokens
        self.details.steps[step.source_id] = step

    def open_call(
        self,
        call_id: str,
        time: datetime | None,
        tool: object,
        arguments: dict[str, Any],
        edits: Iterable[str] | None = None,
    ) -> None:
        """`edits` are the files that the call changes. Each gets a step of its own."""
        step = self._step(call_id, time, "tool_call")
        step.tool_name = (text_or_none(tool) or "tool")[:200]
        step.is_edit = edits is not None
        subject = next(filter(None, (plain(arguments.get(key)) for key in _TELLING_KEYS)), "")
        step.subject = _HERE_DOCUMENT.sub(r"\1", subject) if "<<" in subject else subject
        named = [text_or_none(arguments.get(key)) for key in _PATH_KEYS]
        paths = [os.path.join(step.folder or "", one) for one in edits or named if one]
        self.open_calls[call_id] = [
            replace(step, source_id=f"{step.source_id}:{number}", path=os.path.normpath(path))
            for number, path in enumerate(paths)
        ] or [step]

    def close_call(self, call_id: str, status: str, output: str = "") -> None:
        for step in self.open_calls.pop(call_id, ()):
            step.status = status
            step.output = without_hook_text(output) if status == "failed" else ""
            self.details.steps[step.source_id] = step

    def cancel_calls(self) -> None:
        """The conversation went on, so these will never get a result."""
        for call_id in list(self.open_calls):
            self.close_call(call_id, "cancelled")

    def _step(self, own_id: str, time: datetime | None, kind: str) -> Step:
        source_id = f"{self.source}:{text_or_none(own_id[:400])}"
        model = (self.now.model or "unknown")[:200]
        return Step(source_id, kind, time.isoformat() if time else None, model, self.now.folder)


def patched_files(patch: str) -> list[str]:
    """Of a patch in the form that OpenAI's models write, in any agent."""
    return _PATCHED_FILE.findall(patch)


def without_hook_text(text: str) -> str:
    """What a hook adds to a prompt is never the user's."""
    rest, found = _HOOK_TEXT.subn("", text)
    return rest.strip() if found else text
