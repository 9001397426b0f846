"""Connect a coding agent, so that memory reaches it unasked. Alone, show what is connected.

It changes all its files or none, and leaves alone a server that you named `cairn` yourself.

Example:
  cairn setup claude
  cairn setup semantic
  cairn setup
"""

import argparse
from dataclasses import asdict

from cairn_client.agents.status import agent_statuses
from cairn_client.commands.integration import _agents, _semantic
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.output import note, print_fields, show
from cairn_common.places import locate


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    _agents.add_actions(actions)
    _semantic.add_action(actions)


def run(args: argparse.Namespace) -> None:
    found = list(agent_statuses(locate(), "."))
    fields = [(each.agent, each.problem or each.summary()) for each in found]
    show(args, {"agents": [*map(asdict, found)]}, lambda _: print_fields(fields))
    if not (args.json or any(each.hooks for each in found)):
        note("`cairn setup AGENT` connects one.")
