"""List the project's records, with the state of their evidence.

Example:
  cairn records --kind decision --status active
  cairn records --stale
"""

import argparse

from cairn_client.commands.memory._options import add_filters, filters
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.listing import Columns, add_limit, first_rows, note_more, print_rows
from cairn_client.terminal.output import note, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stale", action="store_true", help="only those whose code has changed")
    add_filters(parser)
    add_limit(parser, default=0)
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    page = first_rows(
        "memory.list", args.limit, filters(args) | given(root=args.root, stale=args.stale or None)
    )
    if args.json:
        print_json({"items": page["items"], "next_cursor": page["next_cursor"]})
    elif page["items"]:
        columns: Columns = {
            "id": "id",
            "kind": lambda row: "instruction" if row["instruction"] else row["kind"],
            "status": "status",
            "for": "audience",
            "evidence": lambda row: row.get("evidence") or "-",
            "title": "title",
        }
        if all(row["audience"] == "team" for row in page["items"]):
            columns = {name: cell for name, cell in columns.items() if name != "for"}
        print_rows(columns, page["items"])
        note_more(page)
    else:
        note("No record is stale." if args.stale else "No records found.")
