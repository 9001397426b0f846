"""What a Markdown file is read into."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict, get_args

from cairn_common.wording import shortened

Kind = Literal["fact", "decision", "handoff", "research"]
Status = Literal["active", "superseded", "disputed"]
Predicate = Literal["supports", "contradicts", "supersedes", "implements", "depends-on"]
SourceType = Literal["repository", "test", "command", "url"]
Classification = Literal["Fact", "Summary", "Inference"]
# How a note points somewhere. The first three mention code.
Role = Literal[
    "code",
    "link",
    "import",
    "wikilink",
    "glob",
    "always",
    "instruction",
    "supersedes",
    "superseded-by",
]
ExecutionKey = Literal["command", "cwd", "inputs", "exit_status", "result"]

KINDS: tuple[str, ...] = get_args(Kind)
STATUSES: tuple[str, ...] = get_args(Status)
PREDICATES: tuple[str, ...] = get_args(Predicate)
SOURCE_TYPES: tuple[str, ...] = get_args(SourceType)
CLASSIFICATIONS: tuple[str, ...] = get_args(Classification)
EXECUTION_KEYS: tuple[str, ...] = get_args(ExecutionKey)
RETRIEVAL_MODES = ("direct", "full-text", "vector", "graph")
NOT_APPLICABLE = "N/A"
NO_RETRIEVAL = "none"


class Unreadable(Exception):
    """Nothing of the file can be indexed."""

    def __init__(self, reason: str, fix: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.problem = Problem(line, reason, fix)


class Problem(NamedTuple):
    line: int | None
    reason: str
    fix: str


class Passage(NamedTuple):
    line: int
    text: str


class Claim(TypedDict):
    ordinal: int
    classification: str | None
    text: str
    confidence: int | None
    primary_source_id: str | None
    retrieval_id: str | None
    quotes: list[str]
    overruled: str | None
    line: int
    last_line: int


class Source(TypedDict):
    id: str
    type: str
    reference: str
    retrieved_at: str | None
    freshness: str | None
    revision: str | None
    content_hash: str | None
    fingerprint: str | None
    context: str | None
    # The text of the record's claims, for the checker. Answers leave it out.
    said: str
    execution: dict[str, str | int]
    line: int


class Retrieval(TypedDict):
    id: str
    mode: str
    query: str | None
    retrieved_at: str | None
    record_ids: list[str]
    relation_ids: list[str]
    freshness: str | None
    limitations: str | None


class Relation(NamedTuple):
    id: str
    predicate: str
    target: str
    line: int


class Pointer(NamedTuple):
    role: Role
    # A path within the checkout, a glob or a wikilink's name. An ADR's successor or predecessor
    # is a path, `[[name]]` or `#number`.
    target: str
    line: int
    written: str


class Instruction(TypedDict):
    text: str
    paths: list[str]
    waiting: bool
    kept_by: str | None
    replaces: str | None


class Section(NamedTuple):
    heading: str
    line: int
    last_line: int


@dataclass(slots=True)
class Record:
    id: str
    id_line: int = 1
    title: str = ""
    title_line: int = 1
    kind: str = "note"
    status: str = "active"
    confidence: int | None = None
    created: str | None = None
    updated: str | None = None
    tags: list[str] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    retrievals: list[Retrieval] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    instruction: Instruction | None = None
    branch: str | None = None
    # For a global record: the project whose files it cites.
    project: str | None = None
    # Only plain notes have these four.
    is_adr: bool = False
    stated_status: str | None = None
    pointers: list[Pointer] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    # What is searched: the body without the template's words, and the front matter's prose.
    body: list[Passage] = field(default_factory=list)
    metadata: list[Passage] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def report(self, line: int | None, reason: str, fix: str) -> None:
        self.problems.append(Problem(line, reason, fix))


def quoted(value: object) -> str:
    """A value as a problem shows it."""
    return repr(shortened(str(value), 80))
