"""What the tree of processes tells of the agent behind a hook, where its events do not."""

import os
import re
from contextlib import suppress

from cairn_common.processes import all_commands, ancestors_of, children_of, command_of

# Agents start a hook by way of these.
_WRAPPERS = {"sh", "bash", "dash", "zsh", "fish", "env", "timeout", "nice"}
_BRIDGE = re.compile(r"cairn\S* mcp\b")
_KEEPER = "cairn_client.runner.keeper"


def agent_behind(hook: int) -> int | None:
    """None if it cannot be seen, as from another container."""
    with suppress(OSError):
        for pid in ancestors_of(hook):
            if os.path.basename(next(iter(command_of(pid)), "")) not in _WRAPPERS:
                return pid
    return None


def has_our_tools(agent: int | None) -> bool:
    """Whether it runs our MCP server. With None, whether any process does."""
    commands = all_commands() if agent is None else map(command_of, children_of(agent))
    return any(_BRIDGE.search(" ".join(command)) for command in commands)


def is_in_pipeline(agent: int) -> bool:
    return any(_KEEPER in command_of(pid) for pid in (agent, *ancestors_of(agent)))
