"""How another feature asks what the user's permission rules say of an agent's tool call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from cairnd.feature.models import Params, Result
from cairnd.text.tool_calls import ToolUse


class AgentToolCall(Params):
    agent: Annotated[str, Field(min_length=1, max_length=200, description="Such as `codex`.")]
    conversation: Annotated[
        str | None, Field(max_length=200, description="The agent's own id for it.")
    ] = None
    cwd: Annotated[str, Field(pattern="^/", max_length=4096, description="Need not be a checkout.")]
    tool: Annotated[str, Field(min_length=1, max_length=200, description="As the agent names it.")]
    input: Annotated[dict[str, Any], Field(description="The tool's arguments.")]
    can_ask: Annotated[bool, Field(description="If false, an `ask` rule denies.")] = False
    about_to_ask: Annotated[
        bool, Field(description="The agent is about to ask its user. Only then is `allow` given.")
    ] = False


class RuleOpinion(Result):
    effect: Annotated[
        Literal["allow", "ask", "deny"] | None, Field(description="Null is no opinion.")
    ] = None
    rule_id: int | None = None
    reason: Annotated[str | None, Field(description="Names the rule; for the agent to read.")] = (
        None
    )


@dataclass(frozen=True)
class ToolRules:
    """The workbench provides it: `await judge(call, use, is_stored)`, with the call as read."""

    judge: Callable[[AgentToolCall, ToolUse, bool], Awaitable[RuleOpinion]]
