"""What the referee wants written down. `Trace.record` stores all but a `RunFile`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

EventType = Literal[
    "phase_start",
    "phase_end",
    "agent_start",
    "agent_end",
    "tool_call",
    "handoff",
    "gate_pass",
    "gate_fail",
    "correction",
    "interrupt",
    "log",
    "error",
]
PhaseEnding = Literal["success", "fail", "skipped"]


class GateCheck(BaseModel):
    """One thing that a gate looked at."""

    item: str
    ok: bool
    note: str = ""


@dataclass(frozen=True)
class AttemptStarted:
    phase: str


@dataclass(frozen=True)
class AttemptEnded:
    phase: str
    status: PhaseEnding
    error: str | None = None


@dataclass(frozen=True)
class Requeued:
    """Feedback sent the run back, so this phase's earlier success no longer counts."""

    phase: str


@dataclass(frozen=True)
class EventLogged:
    phase: str
    type: EventType
    name: str
    payload: dict[str, Any] = field(default_factory=dict)
    tokens: int | None = None
    cost_micro_usd: int | None = None


@dataclass(frozen=True)
class EnvelopeRead:
    phase: str
    kind: str
    payload: dict[str, Any]
    fault: str | None = None


@dataclass(frozen=True)
class GateJudged:
    phase: str
    gate: str
    checks: list[GateCheck]

    @property
    def passed(self) -> bool:
        return all(check.ok for check in self.checks)


@dataclass(frozen=True)
class SessionSeen:
    agent: str
    session_id: str | None
    model: str | None
    mode: Literal["rpc", "oneshot"]
    context_tokens: int | None


@dataclass(frozen=True)
class RecordsGiven:
    content_hashes: dict[str, str]


@dataclass(frozen=True)
class RunFile:
    name: str
    text: str


Entry = (
    AttemptStarted
    | AttemptEnded
    | Requeued
    | EventLogged
    | EnvelopeRead
    | GateJudged
    | SessionSeen
    | RecordsGiven
    | RunFile
)
