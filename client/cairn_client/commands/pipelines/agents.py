"""List, import and export the roster of agents that pipelines use.

Examples:
  cairn agents
  cairn agents import roster.json
"""

import argparse
from typing import Any

from cairn_client.commands.pipelines._definitions import DefinitionKind, about
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.output import print_json, print_table, show

AGENTS = DefinitionKind("agents", "agent", "name")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", run)
    AGENTS.add_arguments(
        actions.add("show", show_agent),
        actions.add("import", import_agents),
        actions.add("export", export_agents),
        actions.add("delete", delete_agent),
    )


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


def show_agent(args: argparse.Namespace) -> None:
    """Print an agent's definition.

    Example:
      cairn agents show builder
    """
    print_json(AGENTS.get(args.name))


def import_agents(args: argparse.Namespace) -> int:
    """Save the agents of a JSON file: all of them, or none if one has an error.

    An agent replaces the one with its name.

    Example:
      cairn agents import roster.json
    """
    return AGENTS.import_file(args)


def export_agents(args: argparse.Namespace) -> None:
    """Print agents as a JSON array that `import` reads.

    Example:
      cairn agents export builder reviewer > roster.json
    """
    AGENTS.export(args)


def delete_agent(args: argparse.Namespace) -> None:
    """Delete an agent that no pipeline uses.

    Example:
      cairn agents delete translator
    """
    AGENTS.delete(args)


def _writes(agent: dict[str, Any]) -> str:
    return "anywhere" if agent.get("writes") is None else " ".join(agent["writes"]) or "nothing"
