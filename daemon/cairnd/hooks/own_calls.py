"""An agent's calls of Cairn's own tools: whether they need a question, and where they act.

The MCP server stays in the folder where the agent began, but a hook is told where it works now. So
the hook before a call leaves word here, and the server asks for it as the call arrives.
"""

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import anyio.to_thread
from pydantic import Field

from cairn_agents.base import HookedAgent
from cairn_agents.own_tools import APPROVED, HISTORY
from cairn_common.checkouts import nearest_checkout
from cairn_common.processes import ancestors_of, command_of, variable_of
from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_project
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.feature.tool_rules import RuleOpinion
from cairnd.hooks.agent_process import agent_behind
from cairnd.hooks.wording import name
from cairnd.rpc.errors import RpcError

MOST_ANNOUNCED = 64

methods = Methods(internal=True)


@dataclass(eq=False)
class OwnCall:
    tool: str
    arguments: dict[str, Any]
    call_id: str
    cwd: str
    # The checkout that the agent works in, and the one that the call is for.
    home: str | None
    place: str | None
    agent_pid: int | None = None
    agent_command: Sequence[str] = ()
    agent_home: str = ""

    @classmethod
    def of(
        cls, tool: str, arguments: dict[str, Any], call_id: str, cwd: str, home: str | None
    ) -> "OwnCall":
        home = place = home or nearest_checkout(cwd)
        root = arguments.get("root")
        if isinstance(root, list):  # The server takes a list of one for its item.
            root = root[0] if root else None
        if isinstance(root, str) and root.strip():
            place = os.path.abspath(os.path.join(home or cwd, os.path.expanduser(root)))
        return cls(tool, arguments, call_id, cwd, home, place)

    def find_agent(self, agent: HookedAgent, hook: int) -> None:
        if pid := agent_behind(hook):
            self.agent_pid, self.agent_command = pid, command_of(pid)
            if agent.home_variable:
                self.agent_home = variable_of(pid, agent.home_variable[0]) or ""

    def follow_records(self, made_stale: dict[str, list[str]]) -> None:
        """A record is settled where the agent made it stale, also if that is another worktree."""
        ids = [self.arguments.get("id"), self.arguments.get("ids")]
        named = [each for one in ids for each in (one if isinstance(one, list) else [one]) if each]
        roots = [root for root, stale in made_stale.items() if all(n in stale for n in named)]
        if named and len(roots) == 1 and not self.arguments.get("root"):
            self.place = roots[0]

    def opinion(self, agent: HookedAgent, moment: str, approval: bool | None) -> RuleOpinion:
        """`approval` is the user's answer to `cairn setup`, if they have given one."""
        is_approved = bool(approval) and self.tool in APPROVED
        if not is_approved and agent.needs_question(self.tool, self.agent_command):
            return RuleOpinion(effect="ask", reason="`cairn setup` has not approved this tool.")
        # Or declining the approval would open other projects to such an agent.
        is_unasked = agent.runs_reads_unasked and approval is not None and self.tool not in HISTORY
        if self.place is None or not (is_approved or is_unasked):
            return RuleOpinion()
        if _is_one_project(self.place, self.home):
            reason = "`cairn setup` has approved this tool."
            is_due = is_approved and moment == agent.approves_at
            asked = self.tool, self.agent_command, self.cwd, self.agent_home
            if is_due and agent.lets_hook_approve(*asked):
                return RuleOpinion(effect="allow", reason=reason)
            return RuleOpinion()
        reason = f"{name(self.place)} is outside this project."
        if agent.can_ask:
            return RuleOpinion(effect="ask", reason=reason)
        reason += " Cairn's tools may act on this one only, so the user has to do it."
        return RuleOpinion(effect="deny", reason=reason)


class OwnCalls:
    """Those that a hook has seen, and that have not yet arrived. A refused one never does."""

    def __init__(self) -> None:
        self._announced: deque[OwnCall] = deque(maxlen=MOST_ANNOUNCED)

    def announce(self, call: OwnCall) -> None:
        self._announced.appendleft(call)

    def take(self, arriving: "ArrivingCall", callers: list[int]) -> OwnCall | None:
        def is_it(call: OwnCall) -> bool:
            if call.call_id and arriving.call_id:
                return call.call_id == arriving.call_id
            # A hook's event keeps the texts among the arguments as they are.
            texts = {key: each for key, each in call.arguments.items() if isinstance(each, str)}
            return (
                call.tool == arriving.tool
                and call.agent_pid in (None, *callers)
                and texts == arriving.texts
            )

        if found := next(filter(is_it, self._announced), None):
            self._announced.remove(found)
        return found


class ArrivingCall(Params):
    root: Annotated[str, Field(description="The server's own.")]
    is_pinned: Annotated[bool, Field(description="The user has given it that, with `--root`.")]
    tool: str
    texts: Annotated[dict[str, str], Field(description="Those of its arguments that are text.")]
    call_id: str = ""


class Place(Result):
    root: Annotated[str | None, Field(description="Null where the server's own will do.")]


@methods.action("hooks.place", writes=False)
async def place(call: Call, params: ArrivingCall) -> Place:
    """The checkout that a call of one of Cairn's MCP tools is for."""
    pid = call.peer.pid
    callers = await anyio.to_thread.run_sync(lambda: list(ancestors_of(pid)))
    found = call.daemon.service(OwnCalls).take(params, callers)
    if found is None or found.place is None:
        return Place(root=None)
    if not found.arguments.get("root"):
        is_same = nearest_checkout(found.place) == nearest_checkout(params.root)
        # An editor's server is given the first of its folders, and not by the user.
        is_pinned = params.is_pinned and found.agent_pid is not None
        if is_same or (is_pinned and not _is_one_project(found.place, params.root)):
            return Place(root=None)
    return Place(root=found.place)


def _is_one_project(path: str, other: str | None) -> bool:
    with suppress(RpcError):
        return other is not None and find_project(path) == find_project(other)
    return False
