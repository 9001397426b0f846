"""List the standing instructions, in the order that agents get them. The later one wins.

Example:
  cairn instructions
"""

import argparse

from cairn_client import Client
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.listing import Columns, print_rows
from cairn_client.terminal.output import note, one_line, print_json
from cairn_common.record_view import Fields


def configure(parser: argparse.ArgumentParser) -> None:
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        listed = cairn.memory.instructions(root=args.root)
    if args.json:
        print_json(listed)
        return
    if listed["items"]:
        columns: Columns = {"id": "id", "for": "audience", "given": _given, "text": "text"}
        print_rows(columns, [*map(dict, listed["items"])])
    else:
        note('There is no standing instruction; `cairn remember "TEXT" --always` makes one.')
    for audience, folder in listed["folders"].items():
        note(f"Your {audience} records: {one_line(folder)}")


def _given(item: Fields) -> str:
    if item["waiting"]:
        return "no: waits for you"
    if not item["fits"]:
        return "no: does not fit"
    when = f"with {', '.join(item['paths'])}" if item["paths"] else "always"
    return f"{when}; kept by {item['kept_by']}" if item["kept_by"] else when
