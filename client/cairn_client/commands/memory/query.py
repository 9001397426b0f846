"""Print the JSON retrieval packet for a query, for scripts.

The query is read as FTS5 syntax. One that is not valid FTS5 is searched as plain text.

Example:
  cairn query 'retry AND (delay OR backoff)' --limit 5
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._options import add_place, add_question, place, question
from cairn_client.errors import InvalidParams
from cairn_client.terminal.arguments import given
from cairn_client.terminal.output import note, print_json

FALLBACK = "The query is not valid FTS5 syntax, so it was searched as plain text."


def configure(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    add_place(parser)
    parser.add_argument("--database", metavar="FILE", help="ignored; query.py takes it")


def run(args: argparse.Namespace) -> None:
    if args.database is not None:
        note("--database is ignored: Cairn keeps the index in its own database.")
    params = question(args) | given(root=place(args))
    with Client() as cairn:
        try:
            packet = cairn.memory.search(syntax="fts5", **params)
        except InvalidParams as error:
            if error.data.get("syntax") != "fts5":
                raise
            packet = cairn.memory.search(**params)
            packet["limitations"].insert(0, FALLBACK)
            note(FALLBACK)
    print_json(packet)
