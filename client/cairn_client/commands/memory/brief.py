"""Print what an agent is told when it starts: the handoff, decisions, tasks and stale records.

Example:
  cairn brief
"""

import argparse

from cairn_client import Client
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.output import safe, show


def configure(parser: argparse.ArgumentParser) -> None:
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client(timeout=None) as cairn:
        show(args, cairn.hooks.brief(root=args.root), lambda brief: print(safe(brief["text"])))
