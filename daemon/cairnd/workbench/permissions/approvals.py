"""Approvals: an `ask` that one client raises and any client answers."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

import anyio
import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Page, Paged
from cairnd.rpc.errors import Conflict, InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import seconds_from_now
from cairnd.workbench.paging import page_by_id
from cairnd.workbench.permissions.checks import Located, ToolCall, group_verdict
from cairnd.workbench.permissions.expiry import deny_expired
from cairnd.workbench.permissions.matching import Verdict
from cairnd.workbench.permissions.settlement import AnswerScope, Approval, ApprovalStatus, settle
from cairnd.workbench.projects import ScopeFilter, project_or_folder

ANSWER_WITHIN_SECONDS = 600
# Below the 30 s that clients commonly give a request.
WAIT_SECONDS = 25

methods = Methods()

Seconds = Annotated[float, Field(gt=0, le=ANSWER_WITHIN_SECONDS)]


class SavedApproval(Approval):
    call_fields = ("redactions",)

    redactions: int


class ApprovalRequest(ToolCall):
    timeout_seconds: Annotated[Seconds, Field(description="Unanswered, it is then denied.")] = (
        ANSWER_WITHIN_SECONDS
    )


class ApprovalAnswer(ById):
    effect: Literal["allow", "deny"]
    scope: Annotated[
        AnswerScope, Field(description="`group`: for its `group_key`, for the rest of the run.")
    ] = "once"


class ApprovalWait(ById):
    timeout_seconds: Seconds = WAIT_SECONDS


class ApprovalQuery(Paged):
    status: ApprovalStatus | None = None
    run_id: int | None = None
    root: ScopeFilter = None


@methods.action("approvals.request", writes=True)
async def request_approval(call: Call, params: ApprovalRequest) -> SavedApproval:
    """Check a tool call and, if it has to be asked, put it before the user as `pending`.

    When a rule, the mode or a group answer settles it, it comes back already decided. In a run,
    each decision is stored as an `approval` step.
    """
    located = await anyio.to_thread.run_sync(Located.of, params, call.daemon)

    def raise_approval(tx: Transaction) -> SavedApproval:
        verdict = located.verdict(tx)
        values, redactions = masked(params.model_dump(exclude={"timeout_seconds", "mode"}))
        if params.command:
            values["command"] += _hidden_syntax_warning(params.command, values["command"])
        approval_id = tx.insert(
            "approvals",
            **values,
            mode=located.mode(tx),
            project=located.project,
            group_key=mask(located.group_key)[0],
            group_digest=located.group_digest,
            rule_id=verdict.rule_id,
            reason=verdict.reason,
            expires_at=seconds_from_now(params.timeout_seconds),
        )
        if verdict.effect == "ask":
            announce(tx, "approvals", "created", approval_id, status="pending")
        else:
            settle(tx, Approval.load(tx, approval_id), verdict)
        return SavedApproval.load(tx, approval_id, redactions=redactions)

    return await call.commit(raise_approval)


@methods.read("approvals.get")
def get_approval(db: Snapshot, params: ById) -> Approval:
    """Read one approval."""
    return Approval.load(db, params.id)


@methods.read("approvals.list")
def list_approvals(db: Snapshot, params: ApprovalQuery) -> Page[Approval]:
    """List approvals, oldest first. With `status: "pending"`, those that wait for an answer."""
    filters = {
        "status = ?": params.status,
        "run_id = ?": params.run_id,
        "project = ?": project_or_folder(params.root),
    }
    return page_by_id(db, params, Approval, filters)


@methods.action("approvals.wait", writes=False)
async def wait_for_approval(call: Call, params: ApprovalWait) -> Approval:
    """Return the approval once it is decided, or else still `pending`: then call it again.

    It waits for `timeout_seconds` at most, and not past the start of a shutdown.
    """
    with call.daemon.hub.next_on(f"approvals:{params.id}") as decided:
        approval = await call.daemon.database.read(lambda db: Approval.load(db, params.id))
        if approval.status != "pending":
            return approval
        with anyio.move_on_after(params.timeout_seconds):
            await _first_of(decided, call.daemon.stopping)
    return await call.daemon.database.read(lambda db: Approval.load(db, params.id))


@methods.action("approvals.answer", writes=True)
async def answer_approval(call: Call, params: ApprovalAnswer) -> Approval:
    """Allow or deny a pending approval. A second answer is a `conflict`.

    A group answer also settles the group's other pending approvals. A `deny` rule wins over
    any answer, even one added since the request, so read the returned `status`.
    """
    await deny_expired(call.daemon)

    def apply(
        tx: Transaction, approval: Approval, verdict: Verdict, scope: AnswerScope | None
    ) -> None:
        denial = _denial_by_rule(tx, approval, call.daemon)
        if denial:
            settle(tx, approval, denial)
        else:
            settle(tx, approval, replace(verdict, rule_id=approval.rule_id), scope)

    def answer(tx: Transaction) -> Approval:
        approval = Approval.load(tx, params.id)
        if approval.status != "pending":
            raise Conflict(
                f"approval {approval.id} is already {approval.status}: {approval.reason}",
                status=approval.status,
            )
        if params.scope == "group" and approval.run_id is None:
            raise InvalidParams(
                "scope", "this approval has no run, so it can be answered only once"
            )
        apply(tx, approval, Verdict(params.effect, "user", "the user answered"), params.scope)
        approval = Approval.load(tx, params.id)
        if approval.scope == "group":
            for other in _pending_in_group(tx, approval.id):
                apply(tx, other, group_verdict(approval.id, approval.status), None)
        return approval

    return await call.commit(answer)


def _hidden_syntax_warning(command: str, shown: str) -> str:
    """What passes for a URL's password may be a second command, which the user must hear of."""
    hidden = " ".join(mark for mark in ";|&$" if shown.count(mark) < command.count(mark))
    return hidden and f"\n# Cairn: a masked part holds {hidden} and may run more than is shown."


async def _first_of(*events: anyio.Event) -> None:
    async def end_all(event: anyio.Event) -> None:
        await event.wait()
        waits.cancel_scope.cancel()

    async with anyio.create_task_group() as waits:
        for event in events:
            waits.start_soon(end_all, event)


def _pending_in_group(db: Snapshot, approval_id: int) -> list[Approval]:
    rows = db.all(
        "SELECT * FROM approvals WHERE status = 'pending' AND (run_id, group_digest) ="
        " (SELECT run_id, group_digest FROM approvals WHERE id = ?) ORDER BY id",
        (approval_id,),
    )
    return [Approval(**row) for row in rows]


def _denial_by_rule(db: Snapshot, approval: Approval, daemon: Daemon) -> Verdict | None:
    with suppress(NotFound):  # The checkout has been removed since.
        verdict = Located.of(approval.tool_call(), daemon).by_rules(db)
        if verdict.effect == "deny":
            return verdict
    return None
