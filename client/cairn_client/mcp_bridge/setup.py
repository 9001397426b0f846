"""What each agent needs in order to start the bridge. This module works without the SDK."""

import json
import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from textwrap import indent
from typing import Any

from cairn_agents import AGENTS, HOOKED
from cairn_agents.base import Agent
from cairn_client.installation import program
from cairn_common.extras import needs_extra
from cairn_common.places import locate

SDK_ADVICE = needs_extra("MCP", "mcp")
FOR_AGENTS_MD = """\
## Memory
- Before you start, call `search_memory`; before you edit a file, `memory_for_file`.
- A STALE record cites code that has changed: read that code before you rely on it.
- `remember` decisions and hard-won facts, with sources. `supersede_memory` what is wrong."""


def has_sdk() -> bool:
    return find_spec("mcp") is not None


def configurations() -> dict[str, Any]:
    found = {agent.by_hand_key: _by_hand(agent) for agent in AGENTS.values() if agent.by_hand_key}
    return found | {"agents_md": FOR_AGENTS_MD}


def instructions() -> str:
    first, *others = HOOKED
    lines = [
        *([] if has_sdk() else [f"{SDK_ADVICE}."]),
        f"`cairn setup {first}` (or {', '.join(others)}) installs this server, and hooks that",
        "bring memory to the agent unasked. To connect the server alone:\n",
    ]
    for agent in (agent for agent in AGENTS.values() if agent.by_hand_key):
        if not isinstance(how := _by_hand(agent), str):
            how = f"in {agent.project_servers_file}:\n    {json.dumps(how, ensure_ascii=False)}"
        lines.append(f"  {agent.title:<13}{how}")
    lines += ["\nAnd add to AGENTS.md or CLAUDE.md:\n", indent(FOR_AGENTS_MD, "  ")]
    return "\n".join(lines)


def _by_hand(agent: Agent) -> str | dict[str, Any]:
    """The command that adds the server, or else the settings that do."""
    command = [*_launcher(), "mcp"]
    if agent.add_server_command:
        return f"{agent.add_server_command} {shlex.join(command)}"
    return {agent.servers_key: {"cairn": agent.server(command)}}


def _launcher() -> list[str]:
    """A command for this installation and daemon that needs no inherited environment."""
    command = program()
    on_path = shutil.which("cairn")
    is_on_path = on_path is not None and os.path.realpath(on_path) == os.path.realpath(sys.argv[0])
    # An agent may be started where this virtual environment is not active.
    is_in_environment = os.path.dirname(on_path or "") == os.path.dirname(sys.executable)
    if is_on_path and not (sys.prefix != sys.base_prefix and is_in_environment):
        command = ["cairn"]
    if os.environ.get("CAIRN_HOME") or os.environ.get("XDG_DATA_HOME"):
        return ["env", f"CAIRN_HOME={locate().home}", *command]
    return command
