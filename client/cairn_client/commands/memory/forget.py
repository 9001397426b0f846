"""Delete a record's file. To keep it as history, use `cairn supersede`.

Example:
  cairn forget fact-retries-back-off-20260301
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import nearby
from cairn_client.commands.memory._options import record_name
from cairn_client.terminal.arguments import add_root, add_yes, confirm
from cairn_client.terminal.output import note, one_line, show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's id, or its file")
    add_yes(parser)
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        record = cairn.memory.get(root=args.root, id=record_name(args.id))
        confirm(args, f"Delete {nearby(record['file'])} ({one_line(record['title'])})?")
        deleted = cairn.memory.delete(
            root=args.root, id=record["id"], expected_hash=record["content_hash"]
        )
    show(args, deleted, lambda _: print(f"Forgot {one_line(record['id'])}", flush=True))
    if others := deleted["referenced_by"]:
        note(f"These records still have relations to it: {one_line(', '.join(others))}")
