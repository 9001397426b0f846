"""Change a record, and keep the rest of its file as it is.

Claims, sources and relations are added; tags are replaced.

Example:
  cairn update fact-retries-back-off-20260301 --status disputed
  cairn update fact-retries-back-off-20260301 -c "The cap is 30 s." -s src/net/limits.py:4
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import add_content, content, record_name
from cairn_client.records import STATUSES
from cairn_client.terminal.arguments import UsageError, given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's id, or its file")
    parser.add_argument("--title", help="a new title")
    parser.add_argument("--status", choices=STATUSES, help="a new status")
    parser.add_argument("--replace-claims", action="store_true", help="drop the claims that it has")
    add_content(parser)


def run(args: argparse.Namespace) -> None:
    if args.replace_claims and not args.claim:
        raise UsageError("--replace-claims needs at least one --claim")
    added = {"sources", "relations"} | (set() if args.replace_claims else {"claims"})
    changes = {f"add_{key}" if key in added else key: value for key, value in content(args).items()}
    changes |= given(title=args.title, status=args.status)
    if changes.keys() == {"root"}:
        raise UsageError("say what to change")
    with Client() as cairn:
        record = cairn.memory.update(id=record_name(args.id), **changes)
    print_written(args, "Updated", record)
