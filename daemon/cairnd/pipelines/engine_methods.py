"""The trace methods for a tool that runs the phases with an engine of its own."""

from typing import Literal

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import Masked, Params
from cairnd.pipelines.plans import plan_of
from cairnd.pipelines.rows import AgentSession, GateResult, RunPhase, StoredEnvelope, running_run
from cairnd.pipelines.rules import entries
from cairnd.pipelines.rules.definitions import EnvelopeKind
from cairnd.pipelines.rules.envelopes import envelope_model, read_envelope
from cairnd.pipelines.rules.steps import Amount
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Transaction

methods = Methods()


class InPhase(Params):
    run_id: int
    phase: str = Field(description="The phase's name.")


class FinishPhase(InPhase):
    status: entries.PhaseEnding
    error: str | None = None


class RecordEnvelope(InPhase):
    reply: str = Field(max_length=4 << 20, description="The agent's reply, prose and all.")


class RecordGate(InPhase):
    gate: str = Field(min_length=1, max_length=200)
    checks: list[entries.GateCheck] = Field(min_length=1)


class RecordSession(Params):
    run_id: int
    agent: str = Field(min_length=1, max_length=200)
    mode: Literal["rpc", "oneshot"] = "oneshot"
    session_id: str | None = Field(default=None, description="The agent's own id, to resume by.")
    model: str | None = None
    context_tokens: Amount | None = None


class RecordedEnvelope(Masked, StoredEnvelope):
    pass


class RecordedGate(Masked, GateResult):
    pass


@methods.write("phases.start")
def start_phase(tx: Transaction, params: InPhase) -> RunPhase:
    """Begin a phase's next attempt."""
    trace = _own_trace(tx, params.run_id)
    if trace.phase(params.phase).status == "running":
        raise Conflict(f"{params.phase} is running; call phases.finish first")
    trace.start_attempt(params.phase)
    return trace.phase(params.phase)


@methods.write("phases.finish")
def finish_phase(tx: Transaction, params: FinishPhase) -> RunPhase:
    """End a phase's attempt."""
    trace = _in_attempt(tx, params)
    trace.end_attempt(params.phase, params.status, params.error)
    return trace.phase(params.phase)


@methods.write("envelopes.record")
def record_envelope(tx: Transaction, params: RecordEnvelope) -> RecordedEnvelope:
    """Find and validate the envelope in a reply, and store it, valid or not."""
    trace, plan = _in_attempt(tx, params), plan_of(tx, params.run_id)
    phase = plan.pipeline.phases[plan.index_of(params.phase)]
    kind: EnvelopeKind = plan.envelope_kind(phase) if phase.kind == "agent" else "generic"
    custom = plan.agents[phase.agent].custom_fields if phase.kind == "agent" else []
    reading = read_envelope(params.reply, envelope_model(kind, custom))
    row_id = trace.envelope(entries.EnvelopeRead(phase.name, kind, reading.payload, reading.fault))
    return RecordedEnvelope.load(tx, row_id, redactions=trace.redactions)


@methods.write("gates.record")
def record_gate(tx: Transaction, params: RecordGate) -> RecordedGate:
    """Store a gate's checks. It has passed when all of them are `ok`."""
    trace = _in_attempt(tx, params)
    row_id = trace.gate(entries.GateJudged(params.phase, params.gate, params.checks))
    return RecordedGate.load(tx, row_id, redactions=trace.redactions)


@methods.write("agent_sessions.record")
def record_session(tx: Transaction, params: RecordSession) -> AgentSession:
    """Store an agent's conversation in a run. Fields that are left out keep their values."""
    seen = entries.SessionSeen(**params.model_dump(exclude={"run_id"}))
    return AgentSession.load(tx, _own_trace(tx, params.run_id).session(seen))


def _own_trace(tx: Transaction, run_id: int) -> Trace:
    running_run(tx, run_id)
    if tx.value("SELECT rulings FROM runs WHERE id = ?", (run_id,)):
        raise Conflict(f"Cairn referees run {run_id}, so only runs.advance moves it on")
    return Trace(tx, run_id)


def _in_attempt(tx: Transaction, params: InPhase) -> Trace:
    trace = _own_trace(tx, params.run_id)
    if trace.phase(params.phase).status != "running":
        raise Conflict(f"{params.phase} is not running; call phases.start first")
    return trace
