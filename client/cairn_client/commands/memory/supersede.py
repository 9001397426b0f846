"""Replace a record with a new one, and keep the old one as history.

Example:
  cairn supersede fact-retries-back-off-20260301 "Retries use jitter" -s src/net/retry.py:12-34
  cairn supersede fact-retries-back-off-20260301 "Retries use jitter" --same-sources
  cairn supersede fact-retries-back-off-20260301 --by decision-grpc-20260412
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import (
    add_content,
    add_standing,
    content,
    record_name,
    standing,
)
from cairn_client.terminal.arguments import UsageError, given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record that is out of date")
    parser.add_argument("title", nargs="?", metavar="TITLE", help="the new record's title")
    parser.add_argument("--by", metavar="ID", help="an existing record, instead of a new one")
    parser.add_argument(
        "--latest", action="store_true", help="if it is superseded already, replace its successor"
    )
    parser.add_argument(
        "--same-sources", action="store_true", help="cite what the old one did, where that is now"
    )
    add_standing(parser)
    add_content(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.title or args.claim) == bool(args.by):
        raise UsageError("give the new record's TITLE, or else --by")
    successor = given(
        title=args.title, by=args.by and record_name(args.by), latest=args.latest or None
    )
    successor |= standing(args) | given(same_sources=args.same_sources or None)
    with Client() as cairn:
        record = cairn.memory.supersede(
            id=record_name(args.id), **successor, **content(args, args.title)
        )
    print_written(args, "Superseded by", record)
