"""Ask the project's memory, and see whether the cited code has changed.

Any text is a valid query, and "double quotes" make a phrase.

Example:
  cairn search "why do retries back off?"
  cairn search --kind decision --tag http timeout
  cairn search --explain decision-retry-backoff-20260301 retry delay
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from cairn_client import Client
from cairn_client.commands.memory._display import print_packet
from cairn_client.commands.memory._options import add_question, question, record_name
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.output import note, one_line, print_table, safe, show
from cairn_common.record_view import weakness_text
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api.typed import Explanation, Packet


def configure(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    parser.add_argument("--prefix", action="store_true", help="the last word may be unfinished")
    parser.add_argument("--confident", action="store_true", help="leave out the weak matches")
    parser.add_argument("--words-only", action="store_true", help="do not search by meaning")
    parser.add_argument("--explain", metavar="ID", help="say why this record ranks where it does")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    params = question(args) | {"root": args.root, "prefix": args.prefix}
    params |= given(confident=args.confident or None, semantic=False if args.words_only else None)
    with Client() as cairn:
        if args.explain is None:
            show(args, cairn.memory.search(**params), _print_results)
        else:
            params.pop("max_tokens", None)
            explanation = cairn.memory.explain(id=record_name(args.explain), **params)
            show(args, explanation, _print_explanation)


def _print_results(packet: Packet) -> None:
    if not packet["record_ids"]:
        note(f"Nothing found in {counted(packet['index']['records'], 'record')}.")
    if weakness := weakness_text(packet):
        note(one_line(weakness))
    print_packet(packet)


def _print_explanation(explanation: Explanation) -> None:
    print(safe(explanation["reason"]), end="\n\n")
    rows = [
        (term["term"], term["records"], f"{term['value']:.2f}", "yes" if term["matched"] else "no")
        for term in explanation["terms"]
    ]
    print_table(("TERM", "RECORDS", "VALUE", "IN THIS RECORD"), rows)
