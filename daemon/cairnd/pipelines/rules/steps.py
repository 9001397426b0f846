"""The talk between referee and runner: a step says what to do, a report says what happened."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cairnd.pipelines.rules.definitions import ReasoningEffort

Amount = Annotated[int, Field(ge=0, le=10**12)]

RecordFate = Literal["added", "reaffirmed", "superseded", "linked", "edited", "deleted"]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class PhaseStep(Message):
    phase: str
    attempt: int
    timeout_ms: int | None


class RecallStep(PhaseStep):
    """Call `memory.search` in the user's checkout."""

    kind: Literal["recall"] = "recall"
    query: str
    limit: int
    max_tokens: int


class TurnStep(PhaseStep):
    """Write the handoff files, then give the agent its prompt."""

    kind: Literal["turn"] = "turn"
    agent: str
    model: str | None
    reasoning_effort: ReasoningEffort | None
    tools: list[str]
    disabled_tools: list[str]
    read_only: bool
    handoff: dict[str, str]
    prompt: str
    resume: str | None = Field(description="The conversation to go on with, if the command can.")
    follow_up: str = Field(description="What a resumed conversation gets in place of `prompt`.")


class RevertStep(PhaseStep):
    """Put these paths back as they were before the last turn."""

    kind: Literal["revert"] = "revert"
    paths: list[str]


class GateCommand(Message):
    argv: list[str]
    timeout_ms: int | None


class InspectStep(PhaseStep):
    """Gather the facts that the gates need."""

    kind: Literal["inspect"] = "inspect"
    paths: list[str]
    commands: list[GateCommand]
    stale_records: bool = Field(default=False, description="Find those that the run made stale.")


class CommandStep(PhaseStep):
    """Write the handoff files, then run a command."""

    kind: Literal["command"] = "command"
    argv: list[str]
    handoff: dict[str, str]
    watch_changes: bool = Field(description="A commit will need the paths that it changes.")


class CommitStep(PhaseStep):
    """Commit these paths, or everything when `paths` is null."""

    kind: Literal["commit"] = "commit"
    message: str
    paths: list[str] | None


class AskStep(PhaseStep):
    """Wait until some client has called `runs.answer`."""

    kind: Literal["ask"] = "ask"
    question: str


Step = Annotated[
    RecallStep | TurnStep | RevertStep | InspectStep | CommandStep | CommitStep | AskStep,
    Field(discriminator="kind"),
]


class PathChange(Message):
    """A path's content before and after, as opaque fingerprints; null where it did not exist."""

    path: str
    before: str | None
    after: str | None
    record: RecordFate | None = Field(default=None, description="Set for a memory record's file.")


class StaleEvidence(Message):
    """A source of a memory record, whose cited code has changed or is gone."""

    record_id: str
    reference: str
    state: str
    file: str | None = Field(default=None, description="Relative to the working directory.")


class FileFacts(Message):
    path: str
    state: Literal["file", "folder", "missing", "outside"]
    size: int = Field(default=0, description="Bytes of a file, or entries of a folder.")
    json_error: str | None = None


class CommandExit(Message):
    code: int
    timed_out: bool = False
    output: str = ""


class Answer(Message):
    approved: bool
    note: str = ""


class RecallReport(Message):
    kind: Literal["recall"] = "recall"
    packet: dict[str, Any]


class TurnReport(Message):
    kind: Literal["turn"] = "turn"
    reply: str = ""
    error: str | None = None
    timed_out: bool = False
    resumed: bool = False
    session_id: str | None = None
    tokens: Amount | None = None
    context_tokens: Amount | None = None
    cost_micro_usd: Amount | None = None
    tool_calls: list[str] = []
    stderr: str = ""
    changes: list[PathChange] = []
    handoff_files: list[str] = []


class RevertReport(Message):
    kind: Literal["revert"] = "revert"
    changes: list[PathChange] = Field(description="What still differs from before the turn.")


class InspectReport(Message):
    kind: Literal["inspect"] = "inspect"
    files: list[FileFacts] = []
    exits: list[CommandExit] = []
    stale_records: list[StaleEvidence] | None = Field(default=None, description="Null if unknown.")
    memory_error: str | None = Field(default=None, description="Why they are unknown.")


class CommandReport(Message):
    """Answers a `command` or a `commit` step."""

    kind: Literal["command"] = "command"
    exit: CommandExit
    changed_paths: list[str] = Field(default=[], description="When the step has `watch_changes`.")


class AskReport(Message):
    kind: Literal["ask"] = "ask"


Report = Annotated[
    RecallReport | TurnReport | RevertReport | InspectReport | CommandReport | AskReport,
    Field(discriminator="kind"),
]


class Context(BaseModel):
    """The half of a run's state that holds the user's text.

    The daemon masks whatever it stores, and masked text must never reach an agent. So the runner
    gets this with each step, and passes it back unchanged with its report.
    """

    run_id: str
    request: str
    directory: str
    handoff_dir: str
    isolated: bool
    memory: str | None = None
    envelopes: dict[str, dict[str, Any]] = {}
    handoff_files: list[str] = []
    sessions: dict[str, str] = {}
    feedback: dict[str, str] = {}
    correction: str = ""
    # The envelope that waits for its gates, and the paths reverted since the last turn.
    candidate: dict[str, Any] = {}
    reverted: list[str] = []
    # By phase: the net changes of its agent's turns, and the paths that its envelopes declared.
    changes: dict[str, dict[str, PathChange]] = {}
    declared: dict[str, list[str]] = {}
    command_changes: list[str] = []
    # By path: what the run's agents did to memory records.
    record_changes: dict[str, RecordFate] = {}
    # Paths that had changed before the run was resumed, including those of a killed turn.
    inherited: list[str] = []

    def changed_paths(self) -> set[str]:
        return {*self.command_changes, *(path for each in self.changes.values() for path in each)}

    def own_part(self, stale: list[StaleEvidence]) -> list[StaleEvidence]:
        """In the user's checkout, their own uncommitted edits make records stale too."""
        if self.isolated:
            return stale
        paths = self.changed_paths()
        return [each for each in stale if each.file in paths]
