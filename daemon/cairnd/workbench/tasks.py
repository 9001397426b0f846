"""Tasks, their steps and their locks. A lock's token proves who holds it; its name is a label."""

import hmac
import secrets
from typing import Annotated, Any, Literal

from pydantic import Field

from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import (
    ById,
    Deleted,
    Fields,
    Masked,
    Page,
    Paged,
    Params,
    Result,
    Row,
    timestamp,
)
from cairnd.rpc.errors import Conflict, InvalidParams, Limit, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.workbench.agent_runs import AgentRun, project_for
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import Change, announce
from cairnd.workbench.fields import (
    Count,
    Name,
    Note,
    Scope,
    ScopeFilter,
    Title,
    UpdateParams,
    seconds_from_now,
)
from cairnd.workbench.paging import page_by_id

MAX_STEPS = 25
DEFAULT_TTL_SECONDS = 120

TaskStatus = Literal["pending", "running", "completed", "failed", "cancelled"]
MaxSteps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Token = Annotated[Name | None, Field(description="The lock's token; needed while it is live.")]
TimeToLive = Annotated[int, Field(ge=1, le=600)]

methods = Methods()


class AgentTaskStep(Result):
    seq: int
    title: str
    status: Literal["pending", "running", "completed", "failed", "skipped", "cancelled"]
    result: str | None
    run_id: int | None


class TaskLockHolder(Result):
    holder: str
    expires_at: str


class AgentTask(Row):
    table = "agent_tasks"
    noun = "task"

    id: int
    project: str | None
    conversation_id: int | None
    run_id: int | None
    title: str
    description: str | None
    status: TaskStatus
    max_steps: int
    current_step: Annotated[int, Field(description="The last step started; 0 before the first.")]
    total_steps: int
    report: str | None
    created_at: str
    updated_at: str
    steps: list[AgentTaskStep]
    lock: Annotated[TaskLockHolder | None, Field(description="Null unless a lock is live.")]

    @classmethod
    def complete(cls, db: Snapshot, row: Fields) -> Fields:
        steps = db.all(
            "SELECT * FROM agent_task_steps WHERE task_id = ? ORDER BY seq", (row["id"],)
        )
        live = "SELECT * FROM task_locks WHERE task_id = ? AND expires_at > ?"
        return row | {"steps": steps, "lock": db.one(live, (row["id"], timestamp()))}


class SavedAgentTask(Masked, AgentTask):
    pass


class NewTask(Params):
    title: Title
    steps: list[Title] = Field(default=[], max_length=MAX_STEPS, description="Their titles.")
    description: Note | None = None
    max_steps: MaxSteps = MAX_STEPS
    root: Scope = None
    conversation_id: int | None = None
    run_id: int | None = None


class TaskEdit(ById):
    token: Token = None


class TaskChanges(UpdateParams):
    clearable = ("description", "report", "run_id")

    token: Token = None
    title: Title | None = None
    description: Note | None = None
    max_steps: MaxSteps | None = None
    report: Note | None = None
    run_id: int | None = None


class TaskQuery(Paged):
    root: ScopeFilter = None
    conversation_id: int | None = None
    status: TaskStatus | None = None


@methods.write("tasks.create")
def create_task(tx: Transaction, params: NewTask) -> SavedAgentTask:
    """Create a task and its steps in one transaction."""
    if len(params.steps) > params.max_steps:
        raise InvalidParams("steps", f"there are more than max_steps ({params.max_steps})")
    _require_run(tx, params.run_id)
    values, redactions = masked(params.model_dump(exclude={"root", "steps"}))
    project = project_for(tx, params.root, params.conversation_id)
    task_id = tx.insert("agent_tasks", **values, project=project)
    for seq, title in enumerate(params.steps, 1):
        redactions += _insert_step(tx, task_id, seq, title)
    return _saved(tx, task_id, redactions, "created")


@methods.read("tasks.get")
def get_task(db: Snapshot, params: ById) -> AgentTask:
    """Read one task with its steps, and who holds its lock."""
    return AgentTask.load(db, params.id)


@methods.read("tasks.list")
def list_tasks(db: Snapshot, params: TaskQuery) -> Page[AgentTask]:
    """List tasks with their steps, newest first."""
    filters = {
        "project = ?": project_or_folder(params.root),
        "conversation_id = ?": params.conversation_id,
        "status = ?": params.status,
    }
    return page_by_id(db, params, AgentTask, filters, newest_first=True)


@methods.write("tasks.update")
def update_task(tx: Transaction, params: TaskChanges) -> SavedAgentTask:
    """Change a task's text, report, step limit or run. Its status follows from its steps."""
    task = _editable(tx, params.id, params.token)
    if params.max_steps is not None and params.max_steps < task.total_steps:
        raise InvalidParams("max_steps", f"the task already has {task.total_steps} steps")
    _require_run(tx, params.run_id)
    values, redactions = masked(params.changes())
    tx.update("agent_tasks", task.id, **values)
    return _saved(tx, task.id, redactions)


@methods.write("tasks.cancel")
def cancel_task(tx: Transaction, params: TaskEdit) -> SavedAgentTask:
    """Cancel a task and the steps that have not ended."""
    task = _unfinished(tx, params)
    tx.execute(
        "UPDATE agent_task_steps SET status = 'cancelled'"
        " WHERE task_id = ? AND status IN ('pending', 'running')",
        (task.id,),
    )
    tx.update("agent_tasks", task.id, status="cancelled")
    return _saved(tx, task.id)


@methods.write("tasks.delete")
def delete_task(tx: Transaction, params: TaskEdit) -> Deleted:
    """Delete a task with its steps and its lock."""
    _editable(tx, params.id, params.token)
    tx.execute("DELETE FROM agent_tasks WHERE id = ?", (params.id,))
    announce(tx, "tasks", "deleted", params.id)
    return Deleted()


def _editable(db: Snapshot, task_id: int, token: str | None) -> AgentTask:
    """The task, if its lock admits the caller.

    A token that has been replaced is refused even when no lock is live: its holder was away
    while someone else worked on the task.
    """
    task = AgentTask.load(db, task_id)
    stored = db.value("SELECT token FROM task_locks WHERE task_id = ?", (task_id,))
    if token and stored and hmac.compare_digest(token.encode(), stored.encode()):
        return task
    if task.lock:
        raise Conflict(
            f"task {task_id} is locked by {task.lock.holder!r} until {task.lock.expires_at};"
            " give the lock's token, or wait",
            **task.lock.model_dump(),
        )
    if token:
        raise Conflict(f"that token no longer holds the lock of task {task_id}; lock it again")
    return task


def _unfinished(db: Snapshot, edit: TaskEdit) -> AgentTask:
    task = _editable(db, edit.id, edit.token)
    if task.status not in ("pending", "running"):
        raise Conflict(f"task {task.id} has ended ({task.status})", status=task.status)
    return task


def _require_run(db: Snapshot, run_id: int | None) -> None:
    if run_id is not None:
        AgentRun.load(db, run_id)


def _insert_step(tx: Transaction, task_id: int, seq: int, title: str) -> int:
    """Return the count of redactions."""
    values, redactions = masked({"title": title})
    tx.insert("agent_task_steps", task_id=task_id, seq=seq, **values)
    return redactions


def _saved(
    tx: Transaction, task_id: int, redactions: int = 0, change: Change = "updated"
) -> SavedAgentTask:
    announce(tx, "tasks", change, task_id)
    return SavedAgentTask.load(tx, task_id, redactions=redactions)


class NewTaskStep(TaskEdit):
    title: Title


class PlannedStep(TaskEdit):
    seq: Count


class RenamedStep(PlannedStep):
    title: Title


class StepStart(TaskEdit):
    seq: Annotated[Count | None, Field(description="If given, it must be the step due.")] = None
    run_id: Annotated[int | None, Field(description="The agent run that does the step.")] = None


class StepEnd(StepStart):
    status: Literal["completed", "failed", "skipped"] = "completed"
    result: Note | None = None


@methods.write("tasks.start_step")
def start_step(tx: Transaction, params: StepStart) -> SavedAgentTask:
    """Start the next step. The one before it must have ended."""
    task, step = _step_due(tx, params)
    if step.status == "running":
        raise Conflict(f"step {step.seq} of task {task.id} is running; finish it first")
    _update_step(tx, task.id, step.seq, status="running", run_id=params.run_id)
    return _saved(tx, task.id)


@methods.write("tasks.finish_step")
def finish_step(tx: Transaction, params: StepEnd) -> SavedAgentTask:
    """End the step that is due, started or not.

    A failure skips the rest and fails the task. The last step completes it.
    """
    task, step = _step_due(tx, params)
    values, redactions = masked(params.model_dump(include={"status", "result"}))
    _update_step(tx, task.id, step.seq, **values, run_id=params.run_id or step.run_id)
    _complete_if_done(tx, task.id)
    return _saved(tx, task.id, redactions)


@methods.write("tasks.retry_step")
def retry_step(tx: Transaction, params: TaskEdit) -> SavedAgentTask:
    """Reopen a failed task: its failed step, and those that were skipped for it, are pending again.

    The step keeps the failure as its result until it ends anew.
    """
    task = _editable(tx, params.id, params.token)
    failed = next((step for step in task.steps if step.status == "failed"), None)
    if failed is None:
        raise Conflict(f"task {task.id} has no failed step", status=task.status)
    # A step that has ended keeps its status, so new rows take their places.
    tx.execute("DELETE FROM agent_task_steps WHERE task_id = ? AND seq >= ?", (task.id, failed.seq))
    for step in task.steps[failed.seq - 1 :]:
        fields = step.model_dump(include={"seq", "title", "result"})
        tx.insert("agent_task_steps", task_id=task.id, **fields)
    tx.update("agent_tasks", task.id, status="running")
    return _saved(tx, task.id)


@methods.write("tasks.add_step")
def add_step(tx: Transaction, params: NewTaskStep) -> SavedAgentTask:
    """Add a step at the end, up to `max_steps`."""
    task = _unfinished(tx, params)
    if task.total_steps >= task.max_steps:
        raise Limit(f"task {task.id} has its {task.max_steps} steps; put the rest in a new task")
    return _saved(tx, task.id, _insert_step(tx, task.id, task.total_steps + 1, params.title))


@methods.write("tasks.rename_step")
def rename_step(tx: Transaction, params: RenamedStep) -> SavedAgentTask:
    """Change the title of a step that has not started."""
    task = _with_pending_step(tx, params)
    values, redactions = masked({"title": params.title})
    _update_step(tx, task.id, params.seq, **values)
    tx.update("agent_tasks", task.id, title=task.title)  # touches updated_at
    return _saved(tx, task.id, redactions)


@methods.write("tasks.remove_step")
def remove_step(tx: Transaction, params: PlannedStep) -> SavedAgentTask:
    """Remove a step that has not started. Those after it move up."""
    task = _with_pending_step(tx, params)
    tx.execute("DELETE FROM agent_task_steps WHERE task_id = ? AND seq = ?", (task.id, params.seq))
    for seq in range(params.seq, task.total_steps):
        _update_step(tx, task.id, seq + 1, seq=seq)
    tx.update("agent_tasks", task.id, total_steps=task.total_steps - 1)
    _complete_if_done(tx, task.id)
    return _saved(tx, task.id)


def _step_due(tx: Transaction, params: StepStart) -> tuple[AgentTask, AgentTaskStep]:
    """The first step that has not ended, which becomes the task's current one."""
    task = _unfinished(tx, params)
    _require_run(tx, params.run_id)
    step = next((step for step in task.steps if step.status in ("pending", "running")), None)
    if step is None:
        raise Conflict(f"task {task.id} has no steps; add one first")
    if params.seq not in (None, step.seq):
        raise Conflict(f"steps advance in order, and step {step.seq} is due", seq=step.seq)
    tx.update("agent_tasks", task.id, status="running", current_step=step.seq)
    return task, step


def _with_pending_step(tx: Transaction, params: PlannedStep) -> AgentTask:
    task = _unfinished(tx, params)
    step = next((step for step in task.steps if step.seq == params.seq), None)
    if step is None:
        raise NotFound(f"task {task.id} has no step {params.seq}")
    if step.status != "pending":
        raise Conflict(f"step {step.seq} of task {task.id} is already {step.status}")
    return task


def _update_step(tx: Transaction, task_id: int, at: int, /, **values: Any) -> None:
    step_id = tx.value(
        "SELECT id FROM agent_task_steps WHERE task_id = ? AND seq = ?", (task_id, at)
    )
    tx.update("agent_task_steps", step_id, **values)


def _complete_if_done(tx: Transaction, task_id: int) -> None:
    tx.execute(
        """UPDATE agent_tasks SET status = 'completed'
           WHERE id = :id AND status = 'running' AND NOT EXISTS (
               SELECT 1 FROM agent_task_steps
               WHERE task_id = :id AND status IN ('pending', 'running'))""",
        {"id": task_id},
    )


class TaskLock(Row):
    table = "task_locks"
    noun = "task lock"
    # Each taking is a new row, so a retried request never gets a later holder's token.
    key_field = "lock_id"

    lock_id: int
    task_id: int
    holder: str
    token: str
    expires_at: str


class LockRequest(ById):
    holder: Annotated[Name, Field(description="Shown to those who find the task locked.")]
    ttl_seconds: TimeToLive = DEFAULT_TTL_SECONDS


class HeldLock(ById):
    token: Name


class LockRenewal(HeldLock):
    ttl_seconds: TimeToLive = DEFAULT_TTL_SECONDS


@methods.write("tasks.lock")
def lock_task(tx: Transaction, params: LockRequest) -> TaskLock:
    """Take a task's lock, if it is free or has expired. Otherwise it is a `conflict`."""
    _editable(tx, params.id, None)
    tx.execute("DELETE FROM task_locks WHERE task_id = ?", (params.id,))
    lock_id = tx.insert(
        "task_locks",
        task_id=params.id,
        holder=mask(params.holder)[0],
        token=secrets.token_hex(16),
        expires_at=seconds_from_now(params.ttl_seconds),
    )
    announce(tx, "tasks", "updated", params.id)
    return TaskLock.load(tx, lock_id)


@methods.write("tasks.renew_lock")
def renew_lock(tx: Transaction, params: LockRenewal) -> TaskLock:
    """Extend a lock to `ttl_seconds` from now. It works until someone else takes the lock."""
    _editable(tx, params.id, params.token)
    lock_id = tx.value(
        "UPDATE task_locks SET expires_at = ? WHERE task_id = ? RETURNING lock_id",
        (seconds_from_now(params.ttl_seconds), params.id),
    )
    announce(tx, "tasks", "updated", params.id)
    return TaskLock.load(tx, lock_id)


@methods.write("tasks.unlock")
def unlock_task(tx: Transaction, params: HeldLock) -> AgentTask:
    """Release a lock."""
    _editable(tx, params.id, params.token)
    tx.execute("DELETE FROM task_locks WHERE task_id = ?", (params.id,))
    announce(tx, "tasks", "updated", params.id)
    return AgentTask.load(tx, params.id)
