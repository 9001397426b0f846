"""Which agents are connected, for `cairn setup` and `cairn doctor`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cairn_agents import HOOKED
from cairn_client.agents.connecting import AgentSettings
from cairn_client.errors import CairnError
from cairn_client.terminal.output import local_time
from cairn_common.checkouts import nearest_checkout
from cairn_common.places import Places


@dataclass
class AgentStatus:
    agent: str
    # Each holds "user", "project", both or neither.
    hooks: list[str]
    mcp: list[str]
    last_hook_at: str | None
    problem: str | None

    def summary(self) -> str:
        parts = [
            f"{what} for the {' and the '.join(scopes)}"
            for what, scopes in (("hooks", self.hooks), ("MCP", self.mcp))
            if scopes
        ]
        if self.last_hook_at:
            parts.append(f"a hook last ran {local_time(self.last_hook_at)}")
        elif self.hooks:
            parts.append("no hook has run yet in a project with a memory")
        return "; ".join(parts) if self.hooks or self.mcp else "not connected"


def agent_statuses(places: Places, folder: str) -> Iterator[AgentStatus]:
    scopes: dict[str, Path | None] = {"user": None}
    if (checkout := nearest_checkout(folder)) and Path(checkout) != Path.home().resolve():
        scopes["project"] = Path(checkout)
    for agent in HOOKED.values():
        status = AgentStatus(agent.name, [], [], None, None)
        with suppress(OSError):
            ran = datetime.fromtimestamp(os.path.getmtime(agent.run_note(places.home_name)), UTC)
            status.last_hook_at = ran.isoformat(timespec="seconds").replace("+00:00", "Z")
        for scope, project in scopes.items():
            try:
                settings = AgentSettings(agent, places, project)
                commands = settings.hook_commands()
                if commands:
                    status.hooks.append(scope)
                if settings.has_server():
                    status.mcp.append(scope)
                # The program is the first word, and a script that Python runs is the third.
                for file in (word for command in commands for word in shlex.split(command)[:3]):
                    if os.path.isabs(file) and not os.path.exists(file):
                        status.problem = f"its hooks run {file}, which is gone"
            except (CairnError, OSError, ValueError) as error:
                status.problem = str(error).removesuffix("; nothing was changed")
        yield status
