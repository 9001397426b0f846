"""What an agent's hooks would answer, for `cairn permissions check --agent`."""

from typing import Any

from cairn_agents import HOOKED
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.feature.tool_rules import AgentToolCall, RuleOpinion
from cairnd.rpc.errors import InvalidParams
from cairnd.workbench.fields import FilePath, Name
from cairnd.workbench.permissions.hooks import consider

methods = Methods(internal=True)

_SWITCHED_OFF = "SELECT 1 FROM app_settings WHERE key = 'hooks.rules' AND value = 'false'"


class PlannedCall(Params):
    agent: str
    cwd: FilePath
    tool: Name
    input: dict[str, Any]


class HookAnswers(Result):
    before_tool: RuleOpinion
    # Null if the agent has no such hook, or the call is denied before it.
    asking: RuleOpinion | None


@methods.action("permissions.preview", writes=False)
async def preview(call: Call, params: PlannedCall) -> HookAnswers:
    """Nothing is stored. An answer with no effect has the reason for that."""
    if (agent := HOOKED.get(params.agent)) is None:
        raise InvalidParams("agent", "has no hooks that Cairn knows")
    if await call.daemon.database.read(lambda db: db.value(_SWITCHED_OFF)):
        off = RuleOpinion(reason="the setting hooks.rules is false")
        return HookAnswers(before_tool=off, asking=None)

    async def answer(about_to_ask: bool) -> RuleOpinion:
        asked = AgentToolCall(**dict(params), can_ask=agent.can_ask, about_to_ask=about_to_ask)
        opinion, _, why_silent = await consider(call.daemon, asked)
        return opinion if opinion.effect else RuleOpinion(reason=why_silent)

    before = await answer(about_to_ask=False)
    may_ask = "asking" in agent.events.values() and before.effect != "deny"
    return HookAnswers(before_tool=before, asking=await answer(True) if may_ask else None)
