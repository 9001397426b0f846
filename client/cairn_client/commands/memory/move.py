"""Make a record the team's, personal or global.

Example:
  cairn move always-use-uv-20260301 --team
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import add_audience, record_name
from cairn_client.terminal.arguments import add_root


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's id, or its file")
    add_audience(parser, required=True)
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        record = cairn.memory.move(root=args.root, id=record_name(args.id), audience=args.audience)
    print_written(args, "Moved", record)
