"""Say that a record still holds, and pin it to the code as it is now.

Example:
  cairn reaffirm fact-retries-back-off-20260301
  cairn reaffirm fact-retries-back-off-20260301 --at source-1=src/http/retry.py:8-26
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import INDENT, print_written, source_line
from cairn_client.commands.memory._options import record_name
from cairn_client.records import resolve_reference
from cairn_client.terminal.arguments import UsageError, add_root


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's id, or its file")
    parser.add_argument(
        "--at", action="append", metavar="SOURCE=REF", help="point this source somewhere else"
    )
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    references = {}
    for source_id, equals, reference in (at.partition("=") for at in args.at or ()):
        if not equals:
            raise UsageError("--at takes SOURCE=REF, such as source-1=src/app.py:8-26")
        references[source_id] = resolve_reference(reference, args.root)
    with Client() as cairn:
        record = cairn.memory.reaffirm(
            root=args.root, id=record_name(args.id), references=references
        )
    print_written(args, "Reaffirmed", record)
    for source in () if args.json else record["sources"]:
        print(f"{INDENT}source {source_line(source)}")
