"""Make an instruction that an agent kept or proposed your own. `cairn forget` rejects one.

Example:
  cairn confirm always-use-uv-20260301
  cairn confirm always-use-uv-20260301 --title "Use uv, never pip" --global
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import add_audience, record_name
from cairn_client.terminal.arguments import add_root, given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the instruction's id, or its file")
    parser.add_argument("--title", help="other words for it")
    add_audience(parser)
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    changes = given(title=args.title, audience=args.audience)
    with Client() as cairn:
        record = cairn.memory.confirm(root=args.root, id=record_name(args.id), **changes)
    print_written(args, "Confirmed", record)
