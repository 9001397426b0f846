"""Delete records' files. To keep one as history, use `cairn supersede`.

Example:
  cairn forget fact-retries-back-off-20260301
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import nearby
from cairn_client.commands.memory._options import record_name
from cairn_client.terminal.arguments import add_root, add_yes, confirm
from cairn_client.terminal.output import note, one_line, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID", help="a record's id, or its file")
    add_yes(parser)
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    deleted = []
    with Client() as cairn:
        # All are looked up first, so that one wrong id deletes nothing.
        found = [cairn.memory.get(root=args.root, id=record_name(each)) for each in args.ids]
        records = {record["file"]: record for record in found}.values()
        named = [f"{nearby(each['file'])} ({one_line(each['title'])})" for each in records]
        confirm(args, f"Delete {', '.join(named)}?")
        for record in records:
            deleted.append(
                cairn.memory.delete(
                    root=args.root, id=record["id"], expected_hash=record["content_hash"]
                )
            )
            if not args.json:
                print(f"Forgot {one_line(record['id'])}", flush=True)
    if args.json:
        print_json({"items": deleted} if args.ids[1:] else deleted[0])
    gone = {each["id"] for each in deleted}
    for each in deleted:
        if others := [other for other in each["referenced_by"] if other not in gone]:
            target = each["id"] if deleted[1:] else "it"
            note(one_line(f"These records still have relations to {target}: {', '.join(others)}"))
