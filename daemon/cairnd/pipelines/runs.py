"""The life of a run: starting, ending, marking and deleting it."""

import json
import logging
import shutil
from functools import partial

import anyio
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_checkout, find_project
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods, Topic
from cairnd.feature.models import ById, Deleted, Masked
from cairnd.pipelines import processes, run_files
from cairnd.pipelines.plans import PipelineChoice, plan_from, take_snapshot
from cairnd.pipelines.rows import Run, checkpoint_of, running_run
from cairnd.pipelines.rules.steps import StaleEvidence
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Transaction
from cairnd.text.secrets import mask

EVENTS_DELETED_AT_ONCE = 2000

log = logging.getLogger(__name__)
methods = Methods()

RUNS_TOPIC = Topic("runs", "A run's row, when it starts, asks a question, is marked or ends.")


class StartRun(PipelineChoice):
    runner_pid: int | None = Field(
        default=None, description="If this process dies first, the run is settled as `failed`."
    )


class StartedRun(Masked, Run):
    pass


class FinishRun(ById):
    error: str | None = Field(default=None, description="A fault of the machinery.")


class KillRun(ById):
    reason: str = Field(default="killed on request", min_length=1)


class UpdateRun(ById):
    worktree: str | None = None
    branch: str | None = None
    base_ref: str | None = None
    base_commit: str | None = None
    merged: bool | None = None
    discarded: bool | None = None
    archived: bool | None = Field(default=None, description="Hides the run from `runs.list`.")
    stale_records: list[StaleEvidence] | None = Field(
        default=None, description="What is stale in its working directory, since its base commit."
    )


@methods.action("runs.start", writes=True)
async def start_run(call: Call, params: StartRun) -> StartedRun:
    """Open a run, with its phases queued. The daemon itself runs nothing.

    Go on with `runs.begin` to have Cairn referee it, or record your own engine's work with
    `phases.start`, `events.append` and `runs.finish`.
    """
    project, checkout = find_project(params.root), str(find_checkout(params.root))
    snapshot, _ = await call.daemon.database.read(lambda db: take_snapshot(db, params))
    pipeline = plan_from(snapshot).pipeline
    request, redactions = mask(params.request)

    def insert(tx: Transaction) -> StartedRun:
        run_id = tx.insert(
            "runs",
            project=project,
            project_hash=run_files.project_hash(project),
            checkout=checkout,
            pipeline_id=pipeline.id,
            request=request,
            snapshot_json=json.dumps(snapshot, ensure_ascii=False),
        )
        for seq, phase in enumerate(pipeline.phases):
            fields = {"name": phase.name, "kind": phase.kind, "owner": phase.owner}
            tx.insert("phases", run_id=run_id, seq=seq, status="queued", **fields)
        if params.runner_pid is not None:
            runner = processes.RegisterProcess(run_id=run_id, pid=params.runner_pid, kind="runner")
            processes.register(tx, runner, "runner_pid")
        run_files.start_folder(run_files.folder_of(call.daemon, tx, run_id), request)
        Trace(tx, run_id).announce()
        return StartedRun.load(tx, run_id, redactions=redactions)

    return await call.commit(insert)


@methods.write("runs.finish")
def finish_run(tx: Transaction, params: FinishRun) -> Run:
    """Settle a run by its acceptance rule, or as `failed` when `error` is given."""
    running_run(tx, params.id)
    trace = Trace(tx, params.id)
    if params.error is None:
        trace.judge()
    else:
        trace.settle("failed", params.error)
    return Run.load(tx, params.id)


@methods.action("runs.kill", writes=True)
async def kill_run(call: Call, params: KillRun) -> Run:
    """Settle a run as `killed`, and return once its processes are gone.

    A run that has already ended keeps its status.
    """

    def kill(tx: Transaction) -> Run:
        if Run.load(tx, params.id).status == "running":
            trace = Trace(tx, params.id)
            trace.event(None, "interrupt", "kill")
            trace.settle("killed", params.reason)
        return Run.load(tx, params.id)

    run = await call.commit(kill)
    await processes.end_leftovers(call.daemon)
    return run


@methods.write("runs.update")
def update_run(tx: Transaction, params: UpdateRun) -> Run:
    """Record a run's worktree and what became of it, or archive the run. It calls no git."""
    run = Run.load(tx, params.id)
    if run.status == "running" and (params.merged or params.discarded or params.archived):
        raise _still_running(run)
    values = params.model_dump(exclude={"id", "stale_records"}, exclude_none=True)
    if params.stale_records is not None:
        context = checkpoint_of(tx, run.id)
        stale = context.own_part(params.stale_records) if context else params.stale_records
        values["stale_records_json"] = mask(json.dumps([each.model_dump() for each in stale]))[0]
    tx.update("runs", run.id, **values)
    return Trace(tx, run.id).announce()


@methods.action("runs.delete", writes=True)
async def delete_run(call: Call, params: ById) -> Deleted:
    """Delete a run that has ended, with its trace and its files. Its worktree is left alone."""

    def hide(tx: Transaction) -> Deleted:
        run = Run.load(tx, params.id)
        if run.status == "running":
            raise _still_running(run)
        tx.update("runs", run.id, deleting=True)
        return Deleted()

    deleted = await call.commit(hide)
    await processes.end_leftovers(call.daemon)
    await _purge(call.daemon, params.id)
    return deleted


async def finish_deletions(daemon: Daemon) -> None:
    """Complete what a stop in the middle of `runs.delete` left."""
    try:
        query = "SELECT id FROM runs WHERE deleting"
        for run_id in await daemon.database.read(lambda db: db.column(query)):
            await _purge(daemon, run_id)
    except Exception:
        log.exception("could not finish deleting a run")


async def _purge(daemon: Daemon, run_id: int) -> None:
    folder = await daemon.database.read(lambda db: run_files.folder_of(daemon, db, run_id))
    if folder.exists():
        await anyio.to_thread.run_sync(shutil.rmtree, folder)
    while await daemon.database.write(partial(_delete_slice, run_id), "bulk"):
        pass


def _delete_slice(run_id: int, tx: Transaction) -> bool:
    # Newest first, so that no event outlives its parent.
    deleted = tx.execute(
        "DELETE FROM events WHERE id IN"
        " (SELECT id FROM events WHERE run_id = ? ORDER BY id DESC LIMIT ?)",
        (run_id, EVENTS_DELETED_AT_ONCE),
    ).rowcount
    if not deleted:
        tx.execute("DELETE FROM runs WHERE id = ?", (run_id,))
    return deleted > 0


def _still_running(run: Run) -> Conflict:
    return Conflict(f"run {run.id} is still running; wait for it, or `cairn runs kill {run.id}`")
