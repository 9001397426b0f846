"""An approval as it is stored, and how its decision is recorded."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.models import Row, timestamp
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Transaction
from cairnd.workbench.events import announce
from cairnd.workbench.fields import seconds_since
from cairnd.workbench.permissions.checks import ToolCall, record_decision
from cairnd.workbench.permissions.matching import Decider, Mode, Verdict

ApprovalStatus = Literal["pending", "allowed", "denied"]
AnswerScope = Literal["once", "group"]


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
    tx: Transaction, approval: Approval, verdict: Verdict, scope: AnswerScope | None = None
) -> None:
    status = "allowed" if verdict.effect == "allow" else "denied"
    tx.update(
        "approvals",
        approval.id,
        status=status,
        scope=scope,
        decided_by=verdict.decided_by,
        rule_id=verdict.rule_id,
        reason=verdict.reason,
        decided_at=timestamp(),
    )
    if approval.run_id is not None:
        waited_ms = max(round(seconds_since(approval.created_at) * 1000), 0)
        with suppress(Conflict):  # Its run was ended behind the daemon's back.
            record_decision(tx, approval.tool_call(), approval.group_key, verdict, waited_ms)
    announce(tx, "approvals", "updated", approval.id, status=status)
