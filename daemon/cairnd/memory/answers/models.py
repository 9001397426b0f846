"""The parts of a packet."""

from typing import Literal

from pydantic import Field

from cairnd.feature.checkouts import Root
from cairnd.feature.models import Params, Result
from cairnd.memory.evidence.citation import State
from cairnd.memory.impact.verdict import Impact
from cairnd.memory.notes.mentions import MentionKind
from cairnd.memory.outside import Audience

Flag = Literal["stale", "superseded", "disputed"]
Meaning = Literal["off", "used", "behind", "unavailable"]


class InCheckout(Params):
    root: Root


class Reading(InCheckout):
    team_only: bool = Field(default=False, description="As if there were no personal memory.")


class ForOthers(Reading):
    team_only: bool = Field(default=True, description="If false, the personal memory counts too.")


class OneRecord(InCheckout):
    id: str = Field(description="The record's id, a prefix that only it has, or its path.")


class RecordProblem(Result):
    path: str = Field(description="Relative to `.agent-memory/`.")
    file: str = Field(description="The absolute path.")
    line: int | None
    reason: str
    fix: str


class EvidenceCheck(Result):
    state: State
    stale: bool = Field(description="The state is `changed` or `missing`.")
    cosmetic: bool = Field(default=False, description="Only layout, quotes or comments differ.")
    reason: str | None = None
    now: str | None = Field(default=None, description="A reference to where the text is now.")
    file: str | None = Field(default=None, description="The cited file now, as an absolute path.")
    first_line: int | None = None
    last_line: int | None = None
    diff: str | None = Field(default=None, description="From `memory.get`, when git has the text.")


class ChangedLine(Result):
    side: Literal["old", "new"] = Field(description="As it was cited, or as it is now.")
    line: int = Field(description="Its number in that version of the file.")
    text: str = Field(description="With secrets masked.")
    marks: list[tuple[int, int]] = Field(description="The start and end of each part that differs.")


class SourceChange(Result):
    source_id: str
    reference: str
    impact: Impact
    lines: list[ChangedLine] = Field(description="Those that bear on the claim, as in a diff.")
    more_lines: int = Field(description="How many more of those are left out.")


class ClaimChange(SourceChange):
    """In the source that bears most on the claim."""

    others: list[SourceChange] = Field(description="In further sources that bear on it.")
    stated: str | None = Field(description="If contradicted: the claim's value, which is gone.")
    now: str | None = Field(description="What the code has in its place, if anything.")


class Claim(Result):
    record_id: str
    ordinal: int
    classification: str | None = Field(description="Fact, Summary or Inference.")
    text: str
    confidence: int | None
    primary_source_id: str | None
    retrieval_id: str | None
    line: int
    quotes: list[str] = Field(default=[], description="The cited code that shows it.")
    overruled: str | None = Field(
        default=None, description="Why it was reaffirmed although the code contradicted it."
    )
    impact: Impact | None = Field(
        default=None, description="How the change bears on it. Null unless its source is stale."
    )
    change: ClaimChange | None = Field(default=None, description="Given with `impact`.")


class PrimarySource(Result):
    record_id: str
    id: str
    type: str
    reference: str
    retrieved_at: str | None
    freshness: str | None
    revision: str | None
    content_hash: str | None
    fingerprint: str | None = Field(default=None, description="Of the cited code's tokens.")
    context: str | None = Field(default=None, description="Of what governs it, and its constants.")
    execution: dict[str, str | int]
    line: int
    check: EvidenceCheck | None = None


class RecordRetrieval(Result):
    record_id: str
    id: str
    mode: str
    query: str | None
    retrieved_at: str | None
    record_ids: list[str]
    relation_ids: list[str]
    freshness: str | None
    limitations: str | None


class Relation(Result):
    id: str
    record_id: str = Field(description="The record that states the relation.")
    predicate: str
    target: str


class RecordConflict(Result):
    kind: Literal["contradiction", "supersession", "dispute"]
    relation_id: str | None
    reason: str
    record_ids: list[str]
    rivals: bool = Field(
        default=False, description="The first record has several active successors: the others."
    )


class DeadMention(Result):
    record_id: str
    path: str = Field(description="The note's, relative to `.agent-memory/`.")
    file: str = Field(description="The note's absolute path.")
    line: int
    kind: MentionKind
    mention: str = Field(description="As it is written.")
    text: str = Field(description="The part of it that is dead: `serve` in `npm run serve`.")
    column: int = Field(description="Where `text` starts in the line, in characters from 1.")
    end_column: int = Field(description="The first character after it.")
    reason: str = Field(
        description="`deleted`, `renamed`, `moved`, `changed`, `misspelled`, `loads nothing`,"
        " `does not exist`, or that the file ends sooner."
    )
    commit: str | None = Field(description="The one that removed it, once that is committed.")
    now: str | None = Field(description="Its name now. A path is relative to the checkout.")
    fix: str | None = Field(description="What to write in place of `text`, if that is certain.")


class NoteSection(Result):
    heading: str
    line: int
    last_line: int = Field(description="Its subsections are part of it.")


class Instruction(Result):
    text: str
    paths: list[str] = Field(description="Globs. With any, it comes with those files only.")
    waiting: bool = Field(description="No agent is given it until a person confirms it.")
    kept_by: str | None = Field(description="The agent that wrote it, until a person confirms it.")
    replaces: str | None = Field(description="What a waiting one will supersede.")


class RecordSummary(Result):
    id: str
    path: str = Field(description="Relative to `.agent-memory/`.")
    file: str = Field(description="The absolute path.")
    title: str
    kind: str
    status: str
    stated_status: str | None = Field(
        description="A note's own word, such as `accepted`. With `rejected` or `deprecated`, its"
        " `status` is `superseded`."
    )
    adr: bool = Field(description="A note that the filter `kind: decision` also finds.")
    confidence: int | None
    tags: list[str]
    created: str | None
    updated: str | None
    audience: Audience = Field(description="Unless it is `team`, `path` is absolute.")
    owner: str | None = Field(description="The agent in whose own memory this note is.")
    instruction: Instruction | None = Field(description="If it is a standing instruction.")
    branch: str | None = Field(description="The one that a handoff was written on.")
    indexed_at: str
    content_hash: str = Field(description="The file's SHA-256, for `expected_hash`.")
    flags: list[Flag] = Field(description="Reasons not to rely on it, in the order to show them.")
    impact: Impact | None = Field(
        default=None, description="The worst among its claims. Null unless it is stale."
    )


class Candidate(RecordSummary):
    excerpt: str = Field(description="The original text, with matches in `[ ]`.")
    marks: list[tuple[int, int]] = Field(
        description="The offsets of those pairs of brackets, in code points, since the text may"
        " have brackets of its own."
    )
    line: int = Field(description="Where the excerpt is in the file.")
    score: float
    problems: list[RecordProblem]
    evidence: State | None = Field(description="The worst of its sources; null without any.")
    superseded_by: list[str]
    weak: bool = Field(description="It matches a search too little to be relied on as an answer.")
    found_by: list[Literal["words", "meaning"]] = Field(description="Empty if no search found it.")
    section: NoteSection | None = Field(description="In a long note: the one with the excerpt.")
    dead_mentions: list[DeadMention]
    relevance: Literal["citation", "mention", "glob"] | None = Field(
        description="From `memory.for_path`: what ties it to the file."
    )
    loaded_by: list[str] = Field(
        description="From `memory.for_path`: the agents that load this note by themselves when they"
        " work on that file, such as `codex`."
    )
    depth: int | None = Field(default=None, description="In a graph: hops from the start.")
    via: list[Relation] | None = Field(default=None, description="In a graph: the path to it.")


class IndexState(Result):
    root: str
    records: int
    complete: bool = Field(description="False when saves were still waiting to be indexed.")
    pending: int = Field(description="How many files were known to be waiting.")
    method: Literal["journal", "sweep"] = Field(description="How the last save was found.")
    records_folder: bool = Field(description="Whether the records folder exists.")
    synced_at: str | None = Field(description="When the index last changed.")


class Respelling(Result):
    typed: str = Field(description="A word of the query that matched nothing.")
    searched: list[str] = Field(description="The checkout's words that were searched for instead.")


class Coverage(Result):
    tags: list[str] = Field(description="The commonest, among up to 300 records.")
    titles: list[str] = Field(description="Of a few records.")


class Packet(Result):
    """An answer from the memory. It has every key that `query.py` prints, and no conversation."""

    mode: Literal["full-text", "graph", "direct"]
    query: str
    limit: int
    retrieved_at: str
    record_ids: list[str] = Field(description="In rank order.")
    relation_ids: list[str]
    candidate_records: list[Candidate]
    meaning: Meaning = Field(
        description="Whether the search was by meaning too. With `behind`, some records had no"
        " vectors yet. With `unavailable`, the model failed or was too slow. It is also `off` for"
        " `prefix`, FTS5 syntax, names alone, and text that is not English."
    )
    respellings: list[Respelling]
    coverage: Coverage | None = Field(
        description="What the memory is about, when a search has only weak results or none."
    )
    claims: list[Claim] = Field(description="Every claim of those records.")
    primary_sources: list[PrimarySource] = Field(
        description="Their sources, each with the `check` made for this answer."
    )
    record_retrievals: list[RecordRetrieval] = Field(
        description="The earlier look-ups that the records name."
    )
    relations: list[Relation] = Field(description="From or to those records, up to 500.")
    conflicts: list[RecordConflict] = Field(
        description="Their contradictions, supersessions and disputes."
    )
    freshness: str = Field(description="Whether the index had every save, as a sentence.")
    index: IndexState
    access_limits: list[str] = Field(
        description="Which checkout was read, and how many secrets were masked."
    )
    omissions: list[str] = Field(
        description="What a limit, a budget or a filter left out, and words that matched nothing."
    )
    limitations: list[str] = Field(
        description="Sources that are stale, and what could not be checked."
    )
    failures: list[RecordProblem] = Field(
        description="Up to 20 problems with files. `omissions` counts the rest."
    )
