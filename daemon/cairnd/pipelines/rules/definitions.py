"""Pipelines and agents, in the camelCase JSON shape that they are imported and exported in.

Every field has a default, so that validation can go on past a missing one and report the rest.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator
from pydantic.alias_generators import to_camel

EnvelopeKind = Literal["generic", "plan", "build", "scout", "review", "document"]
PhaseKind = Literal["agent", "code", "engineer"]
ReasoningEffort = Literal["off", "low", "medium", "high"]
Argv = Annotated[
    list[Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]], Field(min_length=1)
]
Retries = Annotated[int, Field(ge=0, le=5)]
Timeout = Annotated[int, Field(gt=0, le=365 * 24 * 3600 * 1000)]


class Definition(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", strict=True)


class CustomField(Definition):
    name: str
    type: Literal["string", "number", "boolean", "string[]"]
    required: bool = False
    description: str = ""


class AgentDef(Definition):
    name: str = ""
    purpose: str = ""
    model: str = "inherit"
    reasoning_effort: ReasoningEffort | None = None
    system_prompt: str = ""
    user_prompt: str = ""
    writes: list[str] | None = None
    envelope: EnvelopeKind = "generic"
    custom_fields: list[CustomField] = []
    tools: list[str] = []
    disabled_tools: list[str] = []
    color: str = ""
    emblem: str = ""
    builtin: bool = False

    @property
    def chosen_model(self) -> str | None:
        """None leaves the choice to the agent command."""
        return None if self.model in ("", "inherit", "default") else self.model


class GateConfig(Definition):
    argv: Argv | None = None
    timeout_ms: Timeout | None = None


class GateUse(Definition):
    gate: str
    config: GateConfig = GateConfig()


class PromptSpec(Definition):
    template: str = ""
    inputs: list[str] = ["request"]


class CommandSpec(Definition):
    argv: Argv | None = None
    ref: str | None = None
    builtin: Literal["git_commit", "git_status", "noop"] | None = None
    message_from: str | None = None


class PhaseDef(Definition):
    name: str = ""
    kind: PhaseKind | None = None
    description: str = ""
    timeout_ms: Timeout | None = None

    agent: str = ""
    envelope: EnvelopeKind | None = None
    gates: list[GateUse] = []
    retries: Retries = 0
    prompt: PromptSpec = PromptSpec()

    command: CommandSpec = CommandSpec()
    optional: bool = False
    feedback_to: str = ""
    feedback_retries: Retries = 1

    question: str = ""

    @field_validator("gates", mode="before")
    @classmethod
    def _name_stands_for_gate(cls, gates: Any) -> Any:
        if not isinstance(gates, list):
            return gates
        return [{"gate": gate} if isinstance(gate, str) else gate for gate in gates]

    @property
    def owner(self) -> str:
        return self.agent if self.kind == "agent" else str(self.kind)


class Acceptance(Definition):
    kind: Literal["all_phases_pass", "last_phase_pass", "envelope_status", "phase_flag"]
    phase: str = ""
    flag: Literal["passed", "approved"] | None = None


class PipelineDef(Definition):
    id: str = ""
    name: str = ""
    description: str = ""
    acceptance: Acceptance = Acceptance(kind="all_phases_pass")
    phases: list[PhaseDef] = []
    isolation: bool = True
    builtin: bool = False


def without_nulls(value: Any) -> Any:
    """Drop null members at every depth: in JSON that people and agents write, null means unset."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


class Plan(BaseModel):
    """A pipeline with the agents and project commands that it names, as a run started with."""

    pipeline: PipelineDef
    agents: dict[str, AgentDef] = {}
    commands: dict[str, list[str]] = {}
    default_timeout_ms: int | None = None

    def timeout_ms(self, phase: PhaseDef) -> int | None:
        """The default spares questions, since a person may take days."""
        return phase.timeout_ms or (None if phase.kind == "engineer" else self.default_timeout_ms)

    def index_of(self, phase: str) -> int:
        return [each.name for each in self.pipeline.phases].index(phase)

    def envelope_kind(self, phase: PhaseDef) -> EnvelopeKind:
        return phase.envelope or self.agents[phase.agent].envelope

    def argv(self, phase: PhaseDef) -> list[str]:
        """A code phase's command; empty for `noop`, and for a name that the project lacks."""
        command = phase.command
        if command.builtin == "git_status":
            return ["git", "--no-optional-locks", "status", "--short", "--branch"]
        if command.builtin == "git_commit":
            return ["git", "commit"]
        return command.argv or self.commands.get(command.ref or "", [])
