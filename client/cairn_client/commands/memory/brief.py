"""Print what an agent is told when it starts: instructions, handoffs, decisions and tasks.

Example:
  cairn brief
"""

import argparse

from cairn_client import Client
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.output import note, safe, show


def configure(parser: argparse.ArgumentParser) -> None:
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client(timeout=None) as cairn:
        brief = cairn.hooks.brief(root=args.root)
    show(args, brief, lambda _: print(safe(brief["text"]), flush=True))
    if brief["notice"]:
        note(brief["notice"].removeprefix("Cairn: "))
