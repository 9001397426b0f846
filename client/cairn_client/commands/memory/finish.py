"""Mark a handoff as done, so that no brief gives it any more.

Example:
  cairn finish
  cairn finish handoff-port-the-parser-20260301
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import record_name
from cairn_client.terminal.arguments import add_root, given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="default: this branch's only open one")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        record = cairn.memory.finish(root=args.root, **given(id=args.id and record_name(args.id)))
    print_written(args, "Finished", record)
