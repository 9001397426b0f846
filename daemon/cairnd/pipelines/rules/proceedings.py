"""A ruling in the making: where the run stands, and what is to be written down."""

from typing import Any, TypedDict

from cairnd.pipelines.rules import entries
from cairnd.pipelines.rules.definitions import AgentDef, PhaseDef, Plan
from cairnd.pipelines.rules.state import Context, Position
from cairnd.pipelines.rules.steps import Step


class NewAttempt:
    """The current phase is to start, or to start again."""


# What a phase's rules lead to. None ends the run.
Move = Step | NewAttempt | None


class Place(TypedDict):
    phase: str
    attempt: int
    timeout_ms: int | None


class Proceedings:
    def __init__(self, plan: Plan, position: Position, context: Context) -> None:
        self.plan = plan
        self.position = position.model_copy(deep=True)
        self.context = context.model_copy(deep=True)
        self.entries: list[entries.Entry] = []
        self.fault: str | None = None

    @property
    def phase(self) -> PhaseDef:
        return self.plan.pipeline.phases[self.position.phase_index]

    @property
    def agent(self) -> AgentDef:
        return self.plan.agents[self.phase.agent]

    @property
    def place(self) -> Place:
        name = self.phase.name
        attempt = self.position.attempts[name]
        return {"phase": name, "attempt": attempt, "timeout_ms": self.phase.timeout_ms}

    def note(self, type: entries.EventType, name: str, **payload: Any) -> None:
        self.entries.append(entries.Happened(self.phase.name, type, name, payload))

    def keep_file(self, suffix: str, text: str) -> None:
        if text:
            name = f"{self.phase.name}-{self.place['attempt']}{suffix}"
            self.entries.append(entries.RunFile(name, text))

    def enter(self, index: int) -> Move:
        if index == len(self.plan.pipeline.phases):
            return None
        self.position.phase_index = index
        self.position.retries_used = 0
        self.context.correction = ""
        return NewAttempt()

    def start_attempt(self) -> None:
        name, position = self.phase.name, self.position
        position.attempts[name] = position.attempts.get(name, 0) + 1
        position.invalid_replies = 0
        self.entries.append(entries.AttemptStarted(name))

    def end_attempt(self, status: entries.PhaseEnding, error: str | None = None) -> None:
        self.entries.append(entries.AttemptEnded(self.phase.name, status, error))

    def move_on(
        self, envelope: dict[str, Any], status: entries.PhaseEnding, error: str | None = None
    ) -> Move:
        self.context.envelopes[self.phase.name] = envelope
        self.context.feedback.pop(self.phase.name, None)
        self.end_attempt(status, error)
        return self.enter(self.position.phase_index + 1)
