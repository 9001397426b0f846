"""All that Cairn knows of each coding agent, for the daemon and the client alike.

An agent is a file or a folder here that defines `AGENT`. Nothing else lists them.
"""

import os
from importlib import import_module

from cairn_agents.base import Agent, HookedAgent

_NAMES = sorted(name.removesuffix(".py") for name in os.listdir(__path__[0]) if name[0].isalpha())
_MODULES = [import_module(f"{__name__}.{name}") for name in _NAMES if name.isidentifier()]

AGENTS: dict[str, Agent] = {m.AGENT.name: m.AGENT for m in _MODULES if hasattr(m, "AGENT")}
# Those that `cairn setup` connects.
HOOKED = {name: agent for name, agent in AGENTS.items() if isinstance(agent, HookedAgent)}
