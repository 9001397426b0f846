"""Agent runs, with their steps and owners. The schema's triggers end a run at its limits."""

import json
import os
import sys
import time
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cairn_common.processes import boot_id, start_time_of
from cairnd.feature.call import Call
from cairnd.feature.checkouts import optional_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Masked, Page, Paged, Params, Row, timestamp
from cairnd.feature.owners import PROCESS_REGISTERED, Owner
from cairnd.rpc.errors import Conflict, InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import masked
from cairnd.workbench.deletion import delete_in_slices, withdraw_approvals
from cairnd.workbench.events import announce
from cairnd.workbench.fields import (
    CONTENT_BYTES,
    Content,
    Count,
    Decider,
    Mode,
    Name,
    Note,
    Scope,
    ScopeFilter,
    StepStatus,
    UpdateParams,
    seconds_since,
)
from cairnd.workbench.history.conversations import Conversation, note_deleted
from cairnd.workbench.paging import page_by_id

RunStatus = Literal[
    "running", "completed", "cancelled", "budget_exhausted", "spend_limit_exceeded", "error"
]
MaxTurns = Annotated[
    int | None, Field(ge=1, le=2**53, description="The run ends with this many model turns.")
]
SpendLimit = Annotated[Count | None, Field(description="The run ends once it has spent more.")]
OwnerPid = Annotated[
    int | None, Field(ge=1, lt=2**31, description="If this process dies, the run is an `error`.")
]

StepKind = Literal["model_turn", "tool_call", "approval"]
Measure = Annotated[Count | None, Field(description="Leave it out when unknown; 0 means none.")]

methods = Methods()


class AgentRun(Row):
    table = "visible_agent_runs"
    noun = "agent run"

    id: int
    conversation_id: int | None
    project: str | None
    model: str
    mode: Mode
    status: RunStatus
    started_at: str
    finished_at: str | None
    total_steps: int
    total_turns: int
    max_turns: int | None
    spent_micro_usd: Annotated[int | None, Field(description="Null until a step names a cost.")]
    limit_micro_usd: int | None
    owner_pid: int | None
    final_content: str | None
    error: str | None


class SavedAgentRun(Masked, AgentRun):
    pass


class NewAgentRun(Params):
    model: Name
    mode: Mode = "supervised"
    conversation_id: int | None = None
    root: Scope = None
    max_turns: MaxTurns = None
    limit_micro_usd: SpendLimit = None
    owner_pid: OwnerPid = None


class AgentRunChanges(UpdateParams):
    clearable = ("max_turns", "limit_micro_usd", "owner_pid")

    mode: Mode | None = None
    max_turns: MaxTurns = None
    limit_micro_usd: SpendLimit = None
    owner_pid: OwnerPid = None


class AgentRunEnd(ById):
    status: Literal["completed", "cancelled", "error"] = "completed"
    final_content: Content | None = None
    error: Note | None = None


class AgentRunQuery(Paged):
    root: ScopeFilter = None
    conversation_id: int | None = None
    status: RunStatus | None = None


@methods.write("agent_runs.create")
def create_run(tx: Transaction, params: NewAgentRun) -> SavedAgentRun:
    """Start a run. Without `root`, it belongs to its conversation's project."""
    values, redactions = masked(params.model_dump(exclude={"root"}))
    project = project_for(tx, params.root, params.conversation_id)
    run_id = tx.insert("agent_runs", **values, project=project)
    _name_owner(tx, run_id, params.owner_pid)
    announce(tx, "agent_runs", "created", run_id, status="running")
    return SavedAgentRun.load(tx, run_id, redactions=redactions)


@methods.read("agent_runs.get")
def get_run(db: Snapshot, params: ById) -> AgentRun:
    """Read one run, without its steps."""
    return AgentRun.load(db, params.id)


@methods.read("agent_runs.list")
def list_runs(db: Snapshot, params: AgentRunQuery) -> Page[AgentRun]:
    """List runs, newest first. Imported ones are listed only by their `conversation_id`."""
    filters = {
        "project = ?": project_or_folder(params.root),
        "conversation_id = ?": params.conversation_id,
        "status = ?": params.status,
        "NOT is_imported": params.conversation_id is None,
    }
    return page_by_id(db, params, AgentRun, filters, newest_first=True)


@methods.write("agent_runs.update")
def update_run(tx: Transaction, params: AgentRunChanges) -> AgentRun:
    """Change a running run's mode, limits or owner. A limit that it has passed ends it."""
    require_running(tx, params.id)
    tx.update("agent_runs", params.id, **params.changes())
    _name_owner(tx, params.id, params.owner_pid)
    return run_changed(tx, params.id)


@methods.write("agent_runs.finish")
def finish_run(tx: Transaction, params: AgentRunEnd) -> SavedAgentRun:
    """End a run, and deny its pending approvals."""
    run = require_running(tx, params.id)
    values, redactions = masked(params.model_dump(exclude={"id"}))
    tx.update("agent_runs", run.id, **values, finished_at=max(timestamp(), run.started_at))
    run_changed(tx, run.id)
    return SavedAgentRun.load(tx, run.id, redactions=redactions)


@methods.action("agent_runs.delete", writes=True)
async def delete_run(call: Call, params: ById) -> Deleted:
    """Delete a run with its steps and approvals. Tasks that point to it stay."""

    def release(tx: Transaction) -> None:
        run = AgentRun.load(tx, params.id)
        withdraw_approvals(tx, "id", run.id)
        if tx.value("SELECT is_imported FROM agent_runs WHERE id = ?", (run.id,)):
            steps = tx.column("SELECT source_id FROM agent_steps WHERE run_id = ?", (run.id,))
            note_deleted(tx, run.conversation_id, steps)

    await delete_in_slices(call.daemon, "agent_run", params.id, release)
    return Deleted()


def project_for(db: Snapshot, root: str | None, conversation_id: int | None) -> str | None:
    conversation = None if conversation_id is None else Conversation.load(db, conversation_id)
    return optional_project(root) or (conversation.workspace_root if conversation else None)


def require_running(db: Snapshot, run_id: int) -> AgentRun:
    run = AgentRun.load(db, run_id)
    if run.status != "running":
        raise Conflict(
            f"agent run {run_id} has ended ({run.status}); start a new one", status=run.status
        )
    return run


def run_changed(tx: Transaction, run_id: int) -> AgentRun:
    run = AgentRun.load(tx, run_id)
    if run.status != "running":
        withdraw_approvals(tx, "id", run_id)
    announce(tx, "agent_runs", "updated", run_id, status=run.status)
    return run


class AgentStep(Row):
    table = "agent_steps"
    noun = "agent step"

    id: int
    run_id: int
    seq: int
    kind: StepKind
    tool_name: str | None
    arguments: str | None
    observation: str | None
    status: StepStatus | None
    duration_ms: int
    rule_id: int | None
    group_key: str | None
    decided_by: Decider | None
    input_tokens: int | None
    output_tokens: int | None
    cost_micro_usd: int | None
    created_at: str


class SavedAgentStep(AgentStep):
    call_fields = ("redactions", "run_status", "run_spent_micro_usd")

    redactions: int
    run_status: Annotated[RunStatus, Field(description="Stop unless it is `running`.")]
    run_spent_micro_usd: int | None


class NewAgentStep(Params):
    run_id: int
    kind: StepKind
    seq: Annotated[Count | None, Field(description="If given, it must be the next one.")] = None
    tool_name: Name | None = None
    arguments: Annotated[str | None, Field(description="The provider's raw JSON text.")] = None
    observation: str | None = None
    status: StepStatus | None = None
    duration_ms: Count = 0
    rule_id: int | None = None
    group_key: str | None = None
    decided_by: Decider | None = None
    input_tokens: Measure = None
    output_tokens: Measure = None
    cost_micro_usd: Measure = None

    @model_validator(mode="after")
    def _fits_a_frame(self) -> Self:
        if len(json.dumps([self.arguments, self.observation, self.group_key])) > CONTENT_BYTES:
            raise ValueError(f"a step may take {CONTENT_BYTES >> 20} MiB as JSON; shorten its text")
        return self


class AgentStepQuery(Paged):
    run_id: int
    kind: StepKind | None = None


@methods.write("agent_steps.append")
def append_step(tx: Transaction, params: NewAgentStep) -> SavedAgentStep:
    """Add a step, and its cost to the run's spend, in one transaction.

    If the spend passes the run's limit, or the model turns reach `max_turns`, the step is kept,
    the run ends, and `run_status` says so.
    """
    seq = require_running(tx, params.run_id).total_steps + 1
    if params.seq not in (None, seq):
        raise Conflict(f"the next step of agent run {params.run_id} is {seq}", seq=seq)
    rule_exists = "SELECT 1 FROM permission_rules WHERE id = ?"
    if params.rule_id is not None and not tx.value(rule_exists, (params.rule_id,)):
        raise NotFound(f"there is no permission rule {params.rule_id}")
    values, redactions = masked(params.model_dump() | {"seq": seq})
    step_id = tx.insert("agent_steps", **values)
    run = run_changed(tx, params.run_id)
    return SavedAgentStep.load(
        tx,
        step_id,
        redactions=redactions,
        run_status=run.status,
        run_spent_micro_usd=run.spent_micro_usd,
    )


@methods.read("agent_steps.get")
def get_step(db: Snapshot, params: ById) -> AgentStep:
    """Read one step."""
    return AgentStep.load(db, params.id)


@methods.read("agent_steps.list")
def list_steps(db: Snapshot, params: AgentStepQuery) -> Page[AgentStep]:
    """List a run's steps in order. A step's `seq`, as text, is a cursor for those after it."""
    AgentRun.load(db, params.run_id)
    filters = {"run_id = ?": params.run_id, "kind = ?": params.kind}
    return page_by_id(db, params, AgentStep, filters, column="seq")


def _name_owner(tx: Transaction, run_id: int, pid: int | None) -> None:
    if pid is not None:
        started = start_time_of(pid)
        if started is None:
            raise InvalidParams("owner_pid", f"no process {pid} runs on the daemon's machine")
        tx.update("agent_runs", run_id, owner_start_time=started)
        tx.publish(PROCESS_REGISTERED)


def owners(db: Snapshot) -> list[Owner]:
    runs = db.all(
        "SELECT id, owner_pid, owner_start_time FROM visible_agent_runs"
        " WHERE status = 'running' AND owner_pid IS NOT NULL"
    )
    return [
        Owner(run["id"], run["owner_pid"], run["owner_start_time"] or _old_start(db, run["id"]))
        for run in runs
    ]


def fail_orphaned_run(tx: Transaction, owner: Owner) -> None:
    error = f"its owner, process {owner.pid}, died without finishing it"
    finish_run(tx, AgentRunEnd(id=owner.run_id, status="error", error=error))


def _old_start(db: Snapshot, run_id: int) -> str:
    """The start time of an owner that an earlier version stored, as seconds in `owner_started`.

    On Linux they count from a boot that is not named. It is this one if the run was active in it.
    """
    seconds, active_at = db.execute(
        """SELECT ifnull(owner_started, 0), ifnull(
               (SELECT created_at FROM agent_steps WHERE run_id = ?1 ORDER BY seq DESC), started_at)
           FROM agent_runs WHERE id = ?1""",
        (run_id,),
    ).fetchone()
    if sys.platform != "linux":
        return str(seconds)
    in_this_boot = seconds_since(active_at) <= time.clock_gettime(time.CLOCK_BOOTTIME)
    return f"{boot_id() if in_this_boot else 'earlier'}:{round(seconds * os.sysconf('SC_CLK_TCK'))}"
