"""Answers a hook in its agent's own dialect, so that the hook need parse nothing."""

from typing import Annotated

from pydantic import Field

from cairn_agents import HOOKED
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.hooks.moments import HookEvent, handle
from cairnd.rpc.errors import InvalidParams

methods = Methods(internal=True)


class HookInput(Params):
    agent: str
    cwd: Annotated[str, Field(description="The hook's own working directory.")]
    payload: Annotated[str, Field(description="What the agent gave the hook on stdin.")]
    ends_at: Annotated[float, Field(description="When the hook gives up, in Unix time.")]
    team_only: bool = False


class HookOutput(Result):
    output: str


@methods.action("hooks.forward", writes=True)
async def forward(call: Call, params: HookInput) -> HookOutput:
    """What `cairn_client/hook.py` is to print."""
    if (agent := HOOKED.get(params.agent)) is None:
        raise InvalidParams("agent", "has no hooks that Cairn knows")
    try:
        if (found := agent.read(params.payload, params.cwd, params.ends_at)) is None:
            return HookOutput(output="")
        name, event = found[0], HookEvent(**found[1], team_only=params.team_only)
    except ValueError as error:
        raise InvalidParams("payload", str(error)) from None
    return HookOutput(output=HOOKED[event.agent].reply(name, dict(await handle(call, event))))
