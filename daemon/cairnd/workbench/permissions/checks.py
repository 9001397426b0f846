"""Judging a tool call by the rules, the mode, and the group answers of its run."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_project
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Row
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.text.tool_calls import READ_TOOLS, WRITE_TOOLS, our_tool_name, read_tool_call
from cairnd.workbench.agent_runs import NewAgentStep, append_step, require_running
from cairnd.workbench.credentials import masked
from cairnd.workbench.fields import Decider, FilePath, Mode, Name, Note
from cairnd.workbench.permissions.actions import LocatedUse, locate
from cairnd.workbench.permissions.matching import Decision, Effect, decide
from cairnd.workbench.permissions.rules import rules_for
from cairnd.workbench.permissions.targets import Locator

methods = Methods()


class ToolCall(Params):
    root: Annotated[FilePath, Field(description="Any absolute path inside the checkout.")]
    preset: Name
    mode: Annotated[
        Mode | None,
        Field(description="Required without a run. With one, the stricter mode counts."),
    ] = None
    tool: Annotated[Name, Field(description="Our name for it, or an agent's, such as `Read`.")]
    path: Annotated[
        str | None, Field(max_length=4096, description="Absolute, or from the checkout.")
    ] = None
    command: Annotated[Note | None, Field(description="A shell command line, or a patch.")] = None
    run_id: Annotated[int | None, Field(description="The agent run that makes the call.")] = None


class PermissionDecision(Row):
    noun = "agent step"
    key_field = "step_id"

    effect: Effect
    rule_id: int | None
    decided_by: Annotated[
        Decider, Field(description="`system` is the mode; `user` is a group answer in the run.")
    ]
    reason: str
    group_key: str
    step_id: Annotated[int | None, Field(description="The `approval` step that records it.")]

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        return db.one(
            """SELECT iif(status = 'denied', 'deny', 'allow') AS effect, rule_id, decided_by,
                      observation AS reason, group_key, id AS step_id
               FROM agent_steps WHERE id = ?""",
            (key,),
        )


@dataclass(frozen=True)
class LocatedCall:
    """A tool call with its path looked up on disk."""

    call: ToolCall
    project: str
    use: LocatedUse

    @classmethod
    def of(cls, call: ToolCall, daemon: Daemon) -> "LocatedCall":
        project = find_project(call.root)
        use = read_tool_call(call.tool, {"path": call.path, "command": call.command})
        return cls(call, project, locate(use, Locator(call.root, daemon.places)))

    @property
    def group_key(self) -> str:
        """What an answer "for the rest of the run" covers."""
        call, targets = self.call, self.use.targets
        covered = targets[0].directory if targets else ""
        # An editing tool's command, such as `str_replace`, says nothing of what it touches.
        if call.command is not None and our_tool_name(call.tool) not in READ_TOOLS | WRITE_TOOLS:
            covered = call.command
        return f"{call.preset}:{call.tool}:{covered}".encode(errors="backslashreplace").decode()

    @property
    def group_digest(self) -> str:
        """An answer holds for one project, and for no path that can also be read as another."""
        folders = sorted({(target.directory, target.protected) for target in self.use.targets})
        identity = [self.project, self.call.tool, self.group_key, self.call.command, folders]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()

    def mode(self, db: Snapshot) -> Mode:
        run = None if self.call.run_id is None else require_running(db, self.call.run_id)
        strictest_first: tuple[Mode, ...] = get_args(Mode)
        for mode in strictest_first:
            if mode in (self.call.mode, run and run.mode):
                return mode
        raise InvalidParams("mode", "is required without a `run_id`")

    def by_rules(self, db: Snapshot) -> Decision:
        rules = rules_for(db, self.use.projects, self.call.preset)
        return decide(rules, self.mode(db), self.use)

    def decision(self, db: Snapshot) -> Decision:
        """A group answer settles only what would otherwise be asked."""
        decision = self.by_rules(db)
        answer = decision.effect == "ask" and db.one(
            "SELECT id, status FROM approvals"
            " WHERE run_id = ? AND group_digest = ? AND scope = 'group' ORDER BY id DESC LIMIT 1",
            (self.call.run_id, self.group_digest),
        )
        return group_decision(answer["id"], answer["status"]) if answer else decision


@methods.action("permissions.check", writes=True)
async def check_permission(call: Call, params: ToolCall) -> PermissionDecision:
    """Say whether a tool call is allowed, denied or has to be asked, and what decided that.

    With a `run_id`, an `allow` or a `deny` is stored as an `approval` step; otherwise nothing is
    stored. `approvals.request` does the same, and also puts an `ask` before the user.
    """
    located = await anyio.to_thread.run_sync(LocatedCall.of, params, call.daemon)
    decision = await call.daemon.database.read(located.decision)
    if params.run_id is None or decision.effect == "ask":
        call.committed = True  # Nothing was done, so a retry needs no receipt.
        return PermissionDecision(
            **vars(decision), group_key=mask(located.group_key)[0], step_id=None
        )
    return await call.commit(
        lambda tx: PermissionDecision.load(
            tx, record_decision(tx, params, located.group_key, decision)
        )
    )


def record_decision(
    tx: Transaction, call: ToolCall, group: str, decision: Decision, waited_ms: int = 0
) -> int:
    """Append the `approval` step to the call's run, and return its id."""
    assert call.run_id is not None
    subject, _ = masked(call.model_dump(include={"path", "command"}, exclude_none=True))
    step = NewAgentStep.model_construct(
        run_id=call.run_id,
        kind="approval",
        tool_name=call.tool,
        arguments=json.dumps(subject, ensure_ascii=False),
        observation=decision.reason,
        status="succeeded" if decision.effect == "allow" else "denied",
        duration_ms=waited_ms,
        rule_id=decision.rule_id,
        group_key=group,
        decided_by=decision.decided_by,
    )
    return append_step(tx, step).id


def group_decision(approval_id: int, status: str) -> Decision:
    effect: Effect = "allow" if status == "allowed" else "deny"
    return Decision(effect, "user", f"approval {approval_id} {status} this group for the run")
