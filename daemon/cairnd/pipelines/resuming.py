"""Reopens a run that has ended: `runs.resume`."""

import json
from typing import Any

from pydantic import Field

from cairn_common.processes import is_alive
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Params, Result
from cairnd.feature.owners import Owner
from cairnd.pipelines import processes
from cairnd.pipelines.plans import Request, current_settings, plan_from, snapshot_of
from cairnd.pipelines.rows import Run, RunProcess, checkpoint_of
from cairnd.pipelines.rules import boundary, entries, resumption
from cairnd.pipelines.rules.definitions import Plan
from cairnd.pipelines.rules.excerpts import listing
from cairnd.pipelines.rules.referee import Position
from cairnd.pipelines.rules.steps import Context, PathChange
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import Conflict, InvalidParams, Refused
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import MASK, first_secret, mask

_LAST_ATTEMPT = "(run_id, phase, attempt) = (:run_id, :name, :attempt)"

methods = Methods()


class CutTurn(Params):
    phase: str
    changes: list[PathChange] = Field(description="All that has changed since the turn began.")


class ResumeRun(ById):
    note: str = Field(default="", max_length=20_000, description="Feedback for the agent.")
    from_phase: str | None = Field(default=None, description="By default, where it failed.")
    request: Request | None = Field(
        default=None, description="The original, needed only if the stored one is masked."
    )
    changed_paths: list[str] = Field(default=[], description="Since the run's base commit.")
    cut_turn: CutTurn | None = Field(
        default=None, description="A turn that ended before it was held to its write boundary."
    )
    keep_outside: bool = Field(
        default=False, description="Else its changes outside are a `conflict`, with `breaches`."
    )
    runner_pid: int | None = None


class ResumedRun(Result):
    id: int
    phase: str = Field(description="Where it goes on.")
    warnings: list[str]


@methods.action("runs.resume", writes=True)
async def resume_run(call: Call, params: ResumeRun) -> ResumedRun:
    """Reopen a run that has ended, and keep its outcome so far. Go on with `runs.begin`.

    It takes the project's named commands and the default timeout as they are now.
    """
    if kind := first_secret(params.note):
        raise Refused(f"the note holds a credential ({kind}), and an agent would read it")
    await call.daemon.database.write(lambda tx: _notice_dead_runner(tx, params.id))
    await processes.end_leftovers(call.daemon)
    return await call.commit(lambda tx: _reopen(tx, params))


def _runners(db: Snapshot, run_id: int) -> list[RunProcess]:
    rows = db.all("SELECT * FROM processes WHERE run_id = ? AND kind = 'runner'", (run_id,))
    return [RunProcess(**row) for row in rows]


def _notice_dead_runner(tx: Transaction, run_id: int) -> None:
    for each in _runners(tx, run_id):
        if not is_alive(each.pid, each.start_time):
            processes.fail_orphaned_run(tx, Owner(run_id, each.pid, each.start_time))


def _reopen(tx: Transaction, params: ResumeRun) -> ResumedRun:
    run = Run.load(tx, params.id)
    _require_resumable(tx, run, params.runner_pid)
    snapshot = snapshot_of(tx, run.id) | current_settings(tx, run.project)
    plan = plan_from(snapshot)
    phases = tx.all("SELECT * FROM phases WHERE run_id = ? ORDER BY seq", (run.id,))
    results = [_result_of(tx, phase) for phase in phases]
    context = _stored_context(tx, run, plan, results)
    _require_request(run, params.request, was_masked=MASK in context.request)
    context.inherited = params.changed_paths
    try:
        ahead = resumption.restart(plan, results, context, params.note, params.from_phase)
    except resumption.CannotResume as reason:
        raise Conflict(f"run {run.id} cannot be resumed: {reason}") from None
    if params.cut_turn:
        _judge_cut_turn(plan, params.cut_turn, ahead, keep_outside=params.keep_outside)
    elif run.status != "rejected":
        resumption.warn_of_unchecked_changes(plan, results, ahead)

    start = phases[ahead.index]["name"]
    stored = resumption.checkpoint(ahead.context, was_masked=MASK in context.request)
    tx.insert(
        "run_resumptions",
        run_id=run.id,
        **run.model_dump(include={"status", "outcome_detail", "ended_at"}),
        phase=start,
        note=params.note,
        context_json=stored,
    )
    attempts = {phase["name"]: phase["attempt"] for phase in phases}
    tx.update(
        "runs",
        run.id,
        status="running",
        outcome_detail=None,
        ended_at=None,
        rulings=0,
        position_json=Position(phase_index=ahead.index, attempts=attempts).model_dump_json(),
        previous_position_json=None,
        # Should the runner die before it begins, the feedback is there for the next resume.
        checkpoint_json=stored,
        snapshot_json=json.dumps(snapshot, ensure_ascii=False),
        stale_records_json="[]",
    )
    trace = Trace(tx, run.id)
    for phase in phases[ahead.index :]:
        trace.record(entries.Requeued(phase["name"]))
    if params.runner_pid is not None:
        runner = processes.RegisterProcess(run_id=run.id, pid=params.runner_pid, kind="runner")
        processes.register(tx, runner, "runner_pid")
    trace.event(None, "log", "run_resume", resumed_from=start, note=params.note)
    trace.announce()
    return ResumedRun(id=run.id, phase=start, warnings=ahead.warnings)


def _judge_cut_turn(
    plan: Plan, turn: CutTurn, ahead: resumption.Restart, *, keep_outside: bool
) -> None:
    """The user may have edited the worktree since, so it is they who decide what stays."""
    agents = {each.name: each.agent for each in plan.pipeline.phases if each.kind == "agent"}
    if turn.phase not in agents:
        raise InvalidParams("cut_turn", f"the run has no agent phase {turn.phase!r}")
    agent, fates = plan.agents[agents[turn.phase]], ahead.context.record_changes
    if paths := boundary.breaches(agent.writes, turn.changes, fates):
        fault = (
            f"a turn of {agent.name} was cut short, and since it began these have changed"
            f" outside its boundary: {listing(paths)}"
        )
        if not keep_outside:
            raise Conflict(fault, breaches=paths)
        ahead.warnings.append(fault)
    boundary.keep_record_fates(fates, turn.changes)


def _require_resumable(db: Snapshot, run: Run, runner_pid: int | None) -> None:
    if run.status == "running":
        raise Conflict(f"run {run.id} is still running")
    if run.merged or run.discarded:
        raise Conflict(f"run {run.id} is already {'merged' if run.merged else 'discarded'}")
    # A runner that is still alive would go on with the reopened run, beside the new one.
    for each in _runners(db, run.id):
        if each.pid != runner_pid and is_alive(each.pid, each.start_time):
            raise Conflict(
                f"the last runner of run {run.id} (pid {each.pid}) has not ended yet", pid=each.pid
            )


def _require_request(run: Run, given: str | None, *, was_masked: bool) -> None:
    if was_masked and given in (None, run.request):
        raise InvalidParams(
            "request", "it held a credential, which was not stored; give the original again"
        )
    if given is not None and mask(given)[0] != run.request:
        raise InvalidParams("request", f"differs from that of run {run.id}; put news in the note")


def _result_of(db: Snapshot, phase: dict[str, Any]) -> resumption.PhaseResult:
    if phase["status"] == "queued":
        return resumption.PhaseResult("queued", None, None, [])
    envelope = db.value(
        f"SELECT payload_json FROM envelopes WHERE {_LAST_ATTEMPT} AND valid ORDER BY id DESC",
        phase,
    )
    if phase["kind"] == "code" and phase["status"] == "fail":
        envelope = db.value(
            "SELECT json_object('summary', json_extract(payload_json, '$.output')) FROM events"
            f" WHERE {_LAST_ATTEMPT} AND type = 'tool_call' ORDER BY id DESC",
            phase,
        )
    gates = db.all(f"SELECT gate, checks_json FROM gate_results WHERE {_LAST_ATTEMPT}", phase)
    faults = [
        f"{gate['gate']}: {check['item']}: {check['note']}"
        for gate in gates
        for check in json.loads(gate["checks_json"])
        if not check["ok"]
    ]
    return resumption.PhaseResult(
        phase["status"], phase["error"], envelope and json.loads(envelope), faults
    )


def _stored_context(
    db: Snapshot, run: Run, plan: Plan, results: list[resumption.PhaseResult]
) -> Context:
    if stored := checkpoint_of(db, run.id):
        return stored
    # A run of an earlier Cairn, or one that never began, has only its trace.
    envelopes = {
        phase.name: result.envelope
        for phase, result in zip(plan.pipeline.phases, results, strict=True)
        if result.has_passed and result.envelope
    }
    return Context(
        run_id=str(run.id),
        request=run.request,
        directory="",
        handoff_dir="",
        isolated=plan.pipeline.isolation,
        envelopes=envelopes,
    )
