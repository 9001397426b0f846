"""Connects the referee to a runner and to the trace: `runs.begin`, `advance` and `answer`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from pydantic import Field, ValidationError

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Result
from cairnd.pipelines import run_files
from cairnd.pipelines.plans import Request, plan_of
from cairnd.pipelines.rows import Run, running_run
from cairnd.pipelines.rules import referee, resumption
from cairnd.pipelines.rules.definitions import Plan
from cairnd.pipelines.rules.entries import RunFile
from cairnd.pipelines.rules.referee import Position
from cairnd.pipelines.rules.steps import Answer, AskStep, Context, Report, Step
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import Conflict, InvalidParams, Refused
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import first_secret

methods = Methods()


class BeginRun(ById):
    request: Request = Field(description="Once more, because the stored one is masked.")
    directory: str = Field(description="Where the phases run.")
    handoff_dir: str


class AdvanceRun(ById):
    step_number: int = Field(ge=1, description="The step that this reports on.")
    context: dict[str, Any] = Field(description="As it came with that step.")
    report: Report


class AnswerQuestion(ById):
    approved: bool
    note: str = Field(default="", max_length=20_000, description="Later phases can read it.")
    phase: str | None = Field(default=None, description="Answer only if this phase is asking.")


class NextStep(Result):
    run: Run
    step: Step | None = Field(default=None, description="Null once the run has ended.")
    step_number: int
    context: dict[str, Any] = Field(
        default={}, description="The run's unmasked texts, which the daemon does not keep. Opaque."
    )
    redactions: int = 0


@dataclass(frozen=True)
class _Progress:
    """The stored state of a run. The previous position lets the last report be ruled again."""

    rulings: int
    position_json: str | None
    previous_position_json: str | None

    @classmethod
    def of(cls, db: Snapshot, run_id: int) -> "_Progress":
        query = "SELECT rulings, position_json, previous_position_json FROM runs WHERE id = ?"
        return cls(*db.execute(query, (run_id,)).fetchall()[0])


@methods.action("runs.begin", writes=True)
async def begin_run(call: Call, params: BeginRun) -> NextStep:
    """Have Cairn referee a started or resumed run, and get its first step. A repeat is harmless."""

    query = "SELECT context_json FROM run_resumptions WHERE run_id = ? ORDER BY id DESC"
    resumed = await call.daemon.database.read(lambda db: db.value(query, (params.id,)))

    def rule(plan: Plan, position: Position) -> referee.Ruling:
        fields = json.loads(resumed or "{}") | params.model_dump(exclude={"id"})
        fields |= {"run_id": str(params.id), "isolated": plan.pipeline.isolation}
        return referee.begin(plan, Context(**fields), position)

    return await _next_step(call, params.id, 0, rule)


@methods.action("runs.advance", writes=True)
async def advance_run(call: Call, params: AdvanceRun) -> NextStep:
    """Report on a step and get the next one. Sending the last report again is harmless.

    Pass the step's `step_number` and `context`. The step is null once the run has ended.
    """
    try:
        context = Context.model_validate(params.context)
    except ValidationError:
        raise InvalidParams("context", "pass it back as it came with the step") from None

    def rule(plan: Plan, position: Position) -> referee.Ruling:
        try:
            return referee.advance(plan, position, context, params.report)
        except referee.OutOfTurn as fault:
            raise Conflict(str(fault)) from None

    return await _next_step(call, params.id, params.step_number, rule)


@methods.write("runs.answer")
def answer_question(tx: Transaction, params: AnswerQuestion) -> Run:
    """Approve or reject the engineer phase that a run waits in. The first answer counts."""
    if running_run(tx, params.id).question is None:
        raise Conflict(f"run {params.id} is not waiting for an answer")
    if kind := first_secret(params.note):
        raise Refused(f"the note holds a credential ({kind}), and later phases would read it")
    position = Position.model_validate_json(_Progress.of(tx, params.id).position_json or "{}")
    phase = plan_of(tx, params.id).pipeline.phases[position.phase_index].name
    if params.phase not in (None, phase):
        raise Conflict(f"run {params.id} has moved on, and now asks in the phase {phase}")
    position.answer = Answer(approved=params.approved, note=params.note)
    tx.update("runs", params.id, position_json=position.model_dump_json(), question=None)
    trace = Trace(tx, params.id)
    trace.event(phase, "interrupt", "answer", approved=params.approved, note=params.note)
    return trace.announce()


async def _next_step(
    call: Call, run_id: int, reported: int, rule: Callable[[Plan, Position], referee.Ruling]
) -> NextStep:
    # No receipt is kept, since it would hold the prompt unmasked. The step number shows a retry.
    call.committed = True
    database = call.daemon.database

    def read(db: Snapshot) -> tuple[Run, Plan, _Progress, Path]:
        run = Run.load(db, run_id)
        folder = run_files.folder_of(call.daemon, db, run_id)
        return run, plan_of(db, run_id), _Progress.of(db, run_id), folder

    # Rule outside the transaction. If an answer or a kill changed the run meanwhile, rule again.
    while True:
        run, plan, progress, folder = await database.read(read)
        if run.status != "running":
            return NextStep(run=run, step_number=progress.rulings)
        is_repeat = reported == progress.rulings - 1
        if not is_repeat and reported != progress.rulings:
            raise Conflict(f"run {run_id} is at step {progress.rulings}, not at step {reported}")
        stored = progress.previous_position_json if is_repeat else progress.position_json
        position = Position.model_validate_json(stored or "{}")
        ruling = await anyio.to_thread.run_sync(rule, plan, position)
        if is_repeat:
            return _reply(run, reported + 1, ruling, 0)
        files = [entry for entry in ruling.entries if isinstance(entry, RunFile)]
        await anyio.to_thread.run_sync(run_files.write, folder, files)
        was_masked = ruling.context.request != run.request
        checkpoint = await anyio.to_thread.run_sync(
            partial(resumption.checkpoint, ruling.context, was_masked=was_masked)
        )
        if reply := await database.write(partial(_apply, run_id, progress, ruling, checkpoint)):
            return reply


def _apply(
    run_id: int, progress: _Progress, ruling: referee.Ruling, checkpoint: str, tx: Transaction
) -> NextStep | None:
    if Run.load(tx, run_id).status != "running" or _Progress.of(tx, run_id) != progress:
        return None
    trace = Trace(tx, run_id)
    for entry in ruling.entries:
        trace.record(entry)
    question = ruling.step.question if isinstance(ruling.step, AskStep) else None
    tx.update(
        "runs",
        run_id,
        rulings=progress.rulings + 1,
        position_json=ruling.position.model_dump_json(),
        previous_position_json=progress.position_json,
        checkpoint_json=checkpoint,
        question=question,
    )
    if ruling.fault:
        trace.settle("failed", ruling.fault)
    elif ruling.step is None:
        trace.judge()
    elif question:
        trace.announce()
    return _reply(Run.load(tx, run_id), progress.rulings + 1, ruling, trace.redactions)


def _reply(run: Run, number: int, ruling: referee.Ruling, redactions: int) -> NextStep:
    context = ruling.context.model_dump()
    return NextStep(
        run=run, step=ruling.step, step_number=number, context=context, redactions=redactions
    )
