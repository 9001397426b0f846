"""The rows of a trace as clients see them, and their `*_json` columns."""

from typing import Any, Literal

from pydantic import Field

from cairnd.feature.models import Result, Row
from cairnd.pipelines.rules.definitions import EnvelopeKind, PhaseKind
from cairnd.pipelines.rules.entries import GateCheck
from cairnd.pipelines.rules.steps import Context
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Snapshot

RunStatus = Literal["running", "accepted", "rejected", "failed", "killed"]
PhaseStatus = Literal["queued", "running", "success", "fail", "skipped"]
ProcessKind = Literal["runner", "agent", "command"]


class Run(Row):
    table = "runs"
    noun = "run"

    id: int
    project: str
    checkout: str = Field(description="Where the run was started.")
    pipeline_id: str
    request: str
    status: RunStatus
    outcome_detail: str | None
    question: str | None = Field(description="Set while the run waits for `runs.answer`.")
    worktree: str | None
    branch: str | None
    base_ref: str | None
    base_commit: str | None
    merged: bool
    discarded: bool
    archived: bool
    total_tokens: int
    total_cost_micro_usd: int
    started_at: str
    ended_at: str | None

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        return db.one(f"SELECT {RUN_COLUMNS} FROM runs WHERE id = ? AND NOT deleting", (key,))


RUN_COLUMNS = ", ".join(Run.model_fields)


def running_run(db: Snapshot, run_id: int) -> Run:
    run = Run.load(db, run_id)
    if run.status != "running":
        raise Conflict(f"run {run_id} has already ended as {run.status}")
    return run


def checkpoint_of(db: Snapshot, run_id: int) -> Context | None:
    stored = db.value("SELECT checkpoint_json FROM runs WHERE id = ?", (run_id,))
    return Context.model_validate_json(stored) if stored else None


class RunPhase(Row):
    table = "phases"
    noun = "phase"

    id: int
    run_id: int
    seq: int
    name: str
    kind: PhaseKind
    owner: str
    status: PhaseStatus
    attempt: int
    error: str | None
    started_at: str | None
    ended_at: str | None


class _AttemptRow(Row):
    id: int
    run_id: int
    phase: str
    attempt: int
    created_at: str


class StoredEnvelope(_AttemptRow):
    table = "envelopes"
    noun = "envelope"

    agent: str
    kind: EnvelopeKind
    valid: bool
    error: str | None
    payload: dict[str, Any] = Field(description="`{reply}` when the reply held no JSON object.")


class GateResult(_AttemptRow):
    table = "gate_results"
    noun = "gate result"

    gate: str
    passed: bool
    checks: list[GateCheck]


class AgentSession(Row):
    table = "agent_sessions"
    noun = "agent session"

    id: int
    run_id: int
    agent: str
    session_id: str | None
    model: str | None
    mode: Literal["rpc", "oneshot"]
    context_tokens: int | None


class RunProcess(Row):
    table = "processes"
    noun = "process"

    id: int
    run_id: int
    pid: int
    start_time: str
    kind: ProcessKind
    command: str
    registered_at: str
    ended_at: str | None


class GivenRecord(Result):
    record_id: str
    content_hash: str
