"""What every reader yields."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


class Unreadable(Exception):
    """The file cannot be imported. The message gives the cause, without the file's name."""


class Unrecognised(Unreadable):
    """The file is in none of the known formats."""


class NeedsStart(Exception):
    """A line refers to lines before the bookmark, so the file must be read from its start."""


@dataclass
class Skipped:
    """The lines, or the entries of a list, that a reader did not understand."""

    count: int = 0
    first: str | None = None
    # Messages that were understood, but were too long to be stored as one.
    split: int = 0

    def add(self, place: str) -> None:
        self.count += 1
        self.first = self.first or place

    @property
    def problem(self) -> str | None:
        others = f" and {self.count - 1:,} more" if self.count > 1 else ""
        return f"did not understand {self.first}{others}" if self.count else None


@dataclass
class Part:
    """Text that someone wrote. Neighbours with one `reply_id` form one message."""

    id: str
    role: str
    text: str
    time: datetime | None
    model: str | None = None
    reply_id: str | None = None
    folder: str | None = None


@dataclass
class Step:
    """A tool call or a model's reply, as `imports.add_activity` takes it."""

    source_id: str
    kind: str
    created_at: str | None
    model: str
    folder: str | None
    tool_name: str | None = None
    subject: str = ""
    path: str | None = None
    is_edit: bool = False
    status: str | None = None
    output: str = ""
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(eq=False)
class Details:
    """A title may stand anywhere in a file, so these are final only once the parts are read."""

    title: str | None = None
    # Those that it had before it was renamed.
    former_titles: list[str] = field(default_factory=list)
    folder: str | None = None
    started: datetime | None = None
    archived: bool = False
    # Its messages may be rewritten, so a part's id ends in its version.
    has_versions: bool = False
    forked_from: str | None = None
    # Its earlier lines were read before.
    is_resumed: bool = False
    # The start of its first message, if the daemon has that or was told to delete it.
    known_opening: str = ""
    steps: dict[str, Step] = field(default_factory=dict)
    # The ids of the parts that the user took back.
    rewound: list[str] = field(default_factory=list)
    # The commit or branch that each folder had, which outlives a removed worktree.
    revisions: dict[str | None, str] = field(default_factory=dict)


@dataclass
class Transcript:
    """A conversation of another tool, which may have grown since it was last imported."""

    source: str
    source_id: str
    details: Details
    parts: Iterator[Part]


@dataclass
class Export:
    """An export, passed on for the daemon to validate. `head` fills as `messages` is read."""

    head: dict[str, Any]
    messages: Iterator[Any] = field(repr=False)
