"""Approvals: an `ask` that one client raises and any client answers, or that expires."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

import anyio
import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Masked, Page, Paged, Row, timestamp
from cairnd.rpc.errors import Conflict, InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import Decider, Mode, ScopeFilter, seconds_from_now, seconds_since
from cairnd.workbench.paging import page_by_id
from cairnd.workbench.permissions.checks import (
    LocatedCall,
    ToolCall,
    group_decision,
    record_decision,
)
from cairnd.workbench.permissions.matching import Decision

ApprovalStatus = Literal["pending", "allowed", "denied"]
AnswerScope = Literal["once", "group"]
ANSWER_WITHIN_SECONDS = 600
# Below the 30 s that clients commonly give a request.
WAIT_SECONDS = 25

Seconds = Annotated[float, Field(gt=0, le=ANSWER_WITHIN_SECONDS)]
# Timers stand still while a laptop sleeps, so the wall clock is read this often.
CLOCK_CHECK_SECONDS = 5.0
# An approval in a run is deleted with the run. One without a run is deleted after this long.
KEPT_WITHOUT_RUN_SECONDS = 30 * 24 * 3600

methods = Methods()


class Approval(Row):
    table = "approvals"
    noun = "approval"

    id: int
    status: ApprovalStatus
    run_id: int | None
    project: str
    root: str
    preset: str
    mode: Mode
    tool: str
    path: str | None
    command: Annotated[str | None, Field(description="Masked: show it, and never execute it.")]
    group_key: str
    scope: Annotated[AnswerScope | None, Field(description="Of a person's answer.")]
    decided_by: Decider | None
    rule_id: Annotated[int | None, Field(description="The rule that asked, or that decided.")]
    reason: str
    created_at: str
    expires_at: str
    decided_at: str | None

    def tool_call(self) -> ToolCall:
        # Not validated again: masking may have lengthened a value beyond its limit.
        return ToolCall.model_construct(**self.model_dump(include=set(ToolCall.model_fields)))


def settle(
    tx: Transaction, approval: Approval, decision: Decision, scope: AnswerScope | None = None
) -> None:
    status = "allowed" if decision.effect == "allow" else "denied"
    tx.update(
        "approvals",
        approval.id,
        status=status,
        scope=scope,
        decided_by=decision.decided_by,
        rule_id=decision.rule_id,
        reason=decision.reason,
        decided_at=timestamp(),
    )
    if approval.run_id is not None:
        waited_ms = max(round(seconds_since(approval.created_at) * 1000), 0)
        with suppress(Conflict):  # Its run was ended behind the daemon's back.
            record_decision(tx, approval.tool_call(), approval.group_key, decision, waited_ms)
    announce(tx, "approvals", "updated", approval.id, status=status)


class SavedApproval(Masked, Approval):
    pass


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
    located = await anyio.to_thread.run_sync(LocatedCall.of, params, call.daemon)

    def raise_approval(tx: Transaction) -> SavedApproval:
        decision = located.decision(tx)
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
            rule_id=decision.rule_id,
            reason=decision.reason,
            expires_at=seconds_from_now(params.timeout_seconds),
        )
        if decision.effect == "ask":
            announce(tx, "approvals", "created", approval_id, status="pending")
        else:
            settle(tx, Approval.load(tx, approval_id), decision)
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
        tx: Transaction, approval: Approval, decision: Decision, scope: AnswerScope | None
    ) -> None:
        decision = replace(decision, rule_id=approval.rule_id)
        with suppress(NotFound):  # The checkout has been removed since.
            by_rules = LocatedCall.of(approval.tool_call(), call.daemon).by_rules(tx)
            if by_rules.effect == "deny":
                decision, scope = by_rules, None
        settle(tx, approval, decision, scope)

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
        apply(tx, approval, Decision(params.effect, "user", "the user answered"), params.scope)
        approval = Approval.load(tx, params.id)
        if approval.scope == "group":
            for other in _pending_in_group(tx, approval.id):
                apply(tx, other, group_decision(approval.id, approval.status), None)
        return approval

    return await call.commit(answer)


def _hidden_syntax_warning(command: str, shown: str) -> str:
    """What passes for a password may be a second command, which the user must hear of."""
    hidden = " ".join(mark for mark in ";|&$`<>" if shown.count(mark) < command.count(mark))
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


async def expire_approvals(daemon: Daemon) -> None:
    """Deny each approval as its time runs out. While none is pending, it sleeps."""
    while True:
        with daemon.hub.next_on("approvals") as changed:
            seconds = await deny_expired(daemon)
            with anyio.move_on_after(
                None if seconds is None else min(seconds, CLOCK_CHECK_SECONDS)
            ):
                await changed.wait()


async def forget_old_approvals(daemon: Daemon) -> None:
    old = "SELECT id FROM approvals WHERE run_id IS NULL AND decided_at < ? LIMIT 500"
    before = (seconds_from_now(-KEPT_WITHOUT_RUN_SECONDS),)
    while await daemon.database.read(lambda db: db.column(old, before)):
        await daemon.database.write(
            lambda tx: tx.execute(f"DELETE FROM approvals WHERE id IN ({old})", before).rowcount,
            "bulk",
        )


async def deny_expired(daemon: Daemon) -> float | None:
    """Return the seconds until the next one expires."""
    soonest = await daemon.database.read(
        lambda db: db.value("SELECT min(expires_at) FROM approvals WHERE status = 'pending'")
    )
    if soonest is None:
        return None
    if soonest > timestamp():
        return max(-seconds_since(soonest), 0.001)

    def deny(tx: Transaction) -> None:
        for row in tx.all(
            "SELECT * FROM approvals WHERE status = 'pending' AND expires_at <= ?", (timestamp(),)
        ):
            decision = Decision("deny", "system", "nobody answered in time", row["rule_id"])
            settle(tx, Approval(**row), decision)

    await daemon.database.write(deny)
    return 0.0
