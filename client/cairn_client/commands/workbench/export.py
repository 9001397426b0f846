"""Write a conversation as JSON, which `cairn import` reads, or as Markdown.

Example:
  cairn export 12 > parser.json
  cairn export 12 --markdown --output parser.md
"""

import argparse
from collections.abc import Iterator

from cairn_client import Client
from cairn_client.commands.workbench._options import add_id
from cairn_client.terminal.arguments import UsageError
from cairn_client.terminal.destination import add_output, write_output
from cairn_client.terminal.listing import pages
from cairn_client.terminal.output import json_text, safe


def configure(parser: argparse.ArgumentParser) -> None:
    add_id(parser, "CONVERSATION")
    parser.add_argument("--markdown", action="store_true", help="for reading; not importable")
    add_output(parser)


def run(args: argparse.Namespace) -> None:
    if args.markdown and args.json:
        raise UsageError("give either --markdown or --json")
    with Client() as cairn:
        pieces = (_markdown if args.markdown else _document)(cairn, args.conversation)
        write_output(args, pieces)


def _markdown(cairn: Client, conversation_id: int) -> Iterator[str]:
    for page in pages(cairn, "conversations.export_markdown", {"id": conversation_id}):
        yield safe(page["markdown"])


def _document(cairn: Client, conversation_id: int) -> Iterator[str]:
    """One message on each line, so that no more than a page is ever held."""
    separator = "\n"
    exported = pages(cairn, "conversations.export_page", {"id": conversation_id})
    for number, page in enumerate(exported):
        messages = page["document"].pop("messages")
        if number == 0:
            yield json_text(page["document"]).removesuffix("\n}") + ',\n  "messages": ['
        for message in messages:
            yield f"{separator}    {json_text(message, indent=None)}"
            separator = ",\n"
    yield "\n  ]\n}\n"
