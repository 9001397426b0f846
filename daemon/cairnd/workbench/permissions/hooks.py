"""The rules' opinion on a call by an agent that has permission checks of its own.

Only the user's rules count here: no mode, and not the seeded rule. Each decision is a step of a
run that stands for the agent's conversation.
"""

import json
import logging
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import anyio
from pydantic import Field

from cairn_common.places import Places
from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Row
from cairnd.feature.tool_rules import AgentToolCall, RuleOpinion
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.text.tool_calls import ToolUse, read_tool_call
from cairnd.workbench.agent_runs import (
    AgentRunEnd,
    NewAgentStep,
    append_step,
    finish_run,
)
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import StepStatus, seconds_from_now
from cairnd.workbench.permissions.actions import locate
from cairnd.workbench.permissions.approving import approve
from cairnd.workbench.permissions.matching import decide
from cairnd.workbench.permissions.rules import has_own_rules, rules_for
from cairnd.workbench.permissions.targets import Locator

PRESET = "coding"
STORED_COMMAND_LENGTH = 10_000
# The agent waits for the answer, and gives up on it soon.
STORE_WITHIN_SECONDS = 0.5

_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*+["'\\]?([A-Za-z_][\w.-]*+)""")
_TO_A_FILE = re.compile(r"(?<!2)>(?!&)|\btee\b")
_STEP_STATUS: dict[str | None, StepStatus] = {"allow": "succeeded", "deny": "denied"}

log = logging.getLogger(__name__)
methods = Methods()


class StoredOpinion(RuleOpinion, Row):
    noun = "agent step"
    key_field = "step_id"

    step_id: Annotated[int | None, Field(description="The `approval` step that records it.")] = None

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        return db.one(
            """SELECT CASE status WHEN 'denied' THEN 'deny' WHEN 'succeeded' THEN 'allow'
                      ELSE 'ask' END AS effect, rule_id, observation AS reason, id AS step_id
               FROM agent_steps WHERE id = ?""",
            (key,),
        )


@methods.action("permissions.judge", writes=True)
async def judge_tool_call(call: Call, params: AgentToolCall) -> StoredOpinion:
    """Say what the user's own rules make of a coding agent's tool call, as its hook needs it.

    The modes and the seeded rule do not apply. A decision is stored as an `approval` step, in a
    run for the agent's conversation. Without one, `effect` is null and nothing is stored.
    """
    opinion, store, _ = await consider(call.daemon, params)
    if store is None:
        call.committed = True  # Nothing was done, so a retry needs no receipt.
        return StoredOpinion(**opinion.model_dump())
    return await call.commit(lambda tx: StoredOpinion.load(tx, store(tx)))


async def judge(daemon: Daemon, call: AgentToolCall, use: ToolUse, is_stored: bool) -> RuleOpinion:
    """The same for another feature. A deny holds even if its step cannot be stored in time."""
    opinion, store, _ = await consider(daemon, call, use)
    if store is not None and is_stored:
        stored = anyio.Event()

        async def keep() -> None:
            try:
                await daemon.database.write(store)
            except Exception:
                log.exception("a permission decision was not stored")
            stored.set()

        daemon.tasks.start_soon(keep)
        with anyio.move_on_after(STORE_WITHIN_SECONDS):
            await stored.wait()
    return opinion


class Considered(NamedTuple):
    opinion: RuleOpinion
    # The write that records it, and returns its step's id.
    store: Callable[[Transaction], int] | None = None
    why_silent: str = "no rule of yours decides it"


async def consider(daemon: Daemon, call: AgentToolCall, read: ToolUse | None = None) -> Considered:
    """`read` is the call as `read_tool_call` gives it, if the caller has that already."""
    # One visit to a reader's thread does it all, because an agent waits for each.
    return await daemon.database.read(lambda db: _consider(db, daemon.places, call, read))


def _consider(db: Snapshot, places: Places, call: AgentToolCall, use: ToolUse | None) -> Considered:
    if not has_own_rules(db, PRESET):
        return Considered(RuleOpinion())
    use = use or read_tool_call(call.tool, call.input, call.cwd, call.agent)
    located = locate(use, Locator(call.cwd, places))
    rules = [rule for rule in rules_for(db, located.projects, PRESET) if not rule.is_seeded]
    decision, objection = decide(rules, "supervised", located), None
    if decision.effect == "allow" and call.about_to_ask:
        decision, objection = approve(decision, rules, use, located)
    elif decision.effect == "allow":
        objection = "that counts only once the agent is about to ask"
    if decision.rule_id is None:
        return Considered(RuleOpinion())
    if objection:
        return Considered(RuleOpinion(), why_silent=f"{decision.reason}, but {objection}")

    effect, reason = decision.effect, f"Cairn's permission {decision.reason}."
    if effect == "ask" and not (call.can_ask or call.about_to_ask):
        effect = "deny"
        reason += " This agent cannot ask here, so the user has to do it or change the rule."
    opinion = RuleOpinion(effect=effect, rule_id=decision.rule_id, reason=reason)
    if effect == "ask" and call.about_to_ask:
        return Considered(opinion)  # The agent asks anyway.
    return Considered(opinion, lambda tx: _record(tx, call, use, located.project, opinion))


def _record(
    tx: Transaction, call: AgentToolCall, use: ToolUse, project: str | None, opinion: RuleOpinion
) -> int:
    subject: dict[str, object] = {}
    if use.paths:
        subject["paths"] = [mask(path)[0] for _, path in use.paths]
    if use.command_line:
        command = "\n".join(_without_file_contents(use.command_line.text))
        subject["command"] = mask(command)[0][:STORED_COMMAND_LENGTH]
    step = NewAgentStep.model_construct(
        run_id=_run_of(tx, call, project),
        kind="approval",
        tool_name=call.tool,
        arguments=json.dumps(subject, ensure_ascii=False),
        observation=opinion.reason,
        status=_STEP_STATUS.get(opinion.effect),
        # The rule may have been deleted since it was read.
        rule_id=tx.value("SELECT id FROM permission_rules WHERE id = ?", (opinion.rule_id,)),
        decided_by="rule",
    )
    return append_step(tx, step).id


def _without_file_contents(command: str) -> Iterator[str]:
    """Its lines, without those of a here-document that goes to a file, such as `.env`."""
    lines = iter(command.split("\n"))
    for line in lines:
        yield line
        if (start := _HERE_DOCUMENT.search(line)) and _TO_A_FILE.search(line):
            yield "…"
            yield next((end for end in lines if end.strip() == start[1]), start[1])


def _run_of(tx: Transaction, call: AgentToolCall, project: str | None) -> int:
    run, _ = masked({"model": call.agent, "agent_conversation": call.conversation or ""})
    run_id: int | None = tx.value(
        """SELECT id FROM visible_agent_runs
           WHERE agent_conversation = :agent_conversation AND status = 'running'
             AND model = :model AND project IS :project""",
        run | {"project": project},
    )
    if run_id is None:
        run_id = tx.insert("agent_runs", **run, mode="supervised", project=project)
        announce(tx, "agent_runs", "created", run_id, status="running")
    return run_id


async def finish_idle_runs(daemon: Daemon) -> None:
    idle = """SELECT id FROM visible_agent_runs AS run
              WHERE status = 'running' AND agent_conversation IS NOT NULL AND ? > (
                  SELECT created_at FROM agent_steps WHERE run_id = run.id ORDER BY seq DESC)"""
    since = (seconds_from_now(-limits.IDLE_RUN_SECONDS),)

    def finish(tx: Transaction) -> None:
        for run_id in tx.column(idle, since):
            finish_run(tx, AgentRunEnd(id=run_id))

    if await daemon.database.read(lambda db: db.column(idle, since)):
        await daemon.database.write(finish, "bulk")
