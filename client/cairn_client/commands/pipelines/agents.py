"""List, import and export the roster of agents that pipelines use.

Examples:
  cairn agents
  cairn agents import roster.json
"""

import argparse
from typing import Any

from cairn_client.commands.pipelines._definitions import DefinitionKind, about
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.output import print_table, show

AGENTS = DefinitionKind(
    "agents",
    "agent",
    "name",
    example="builder",
    on_import="An agent replaces the one with its name.",
    on_delete="No pipeline may use it.",
)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", run)
    AGENTS.add_actions(actions)


def run(args: argparse.Namespace) -> None:
    """List the saved and built-in agents.

    Example:
      cairn agents list
    """
    agents = AGENTS.all()
    rows = [
        (each["name"], each.get("model") or "inherit", _writes(each), about(each, "purpose"))
        for each in agents
    ]
    headings = ("NAME", "MODEL", "WRITES", "PURPOSE")
    show(args, {"items": agents}, lambda _: print_table(headings, rows))


def _writes(agent: dict[str, Any]) -> str:
    return "anywhere" if agent.get("writes") is None else " ".join(agent["writes"]) or "nothing"
