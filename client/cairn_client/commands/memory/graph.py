"""Draw the relations around a record, as a tree or in Mermaid.

Links and wikilinks between notes are drawn too, unless --predicate is given.

Example:
  cairn graph decision-use-sqlite-20260301
  cairn graph decision-use-sqlite-20260301 --predicate depends-on --direction in --depth 5
  cairn graph decision-use-sqlite-20260301 --mermaid
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cairn_client import Client
from cairn_client.commands.memory._display import headline, print_caveats
from cairn_client.commands.memory._options import record_name
from cairn_client.records import INVERSES, PREDICATES
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.output import one_line, print_json, styled
from cairn_common.record_view import RecordView

if TYPE_CHECKING:
    from cairn_client.api.typed import Candidate, Packet


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("id", metavar="ID", help="the record to start from")
    option("--depth", type=int, metavar="N", help="how many hops (default: 2)")
    option("--predicate", action="append", choices=PREDICATES, help="only these relations")
    option(
        "--direction",
        choices=("both", "out", "in"),
        help="out: a record's own relations; in: those that point to it (default: both)",
    )
    option("-n", "--limit", type=int, metavar="N", help="at most this many records (default: 100)")
    option("--format", choices=("tree", "mermaid"), default="tree", help="default: tree")
    option(
        "--mermaid", dest="format", action="store_const", const="mermaid", help="--format mermaid"
    )
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    walk = given(
        depth=args.depth, predicates=args.predicate, direction=args.direction, limit=args.limit
    )
    with Client() as cairn:
        packet = cairn.memory.graph(
            root=args.root, id=record_name(args.id), links=not args.predicate, **walk
        )
    if args.json:
        print_json(packet)
        return
    if args.format == "mermaid":
        _print_mermaid(packet, args.predicate or [*INVERSES])
    else:
        start = packet["candidate_records"][0]
        print(_label(start))
        _print_branches(packet, start, "")
    print_caveats(packet)


def _label(record: Candidate) -> str:
    return f"{headline(RecordView(record))} {styled(one_line(record['id']), 'dim')}"


def _print_branches(packet: Packet, parent: Candidate, stem: str) -> None:
    children = [
        (record, record["via"][-1])
        for record in packet["candidate_records"]
        if record["via"] and record["via"][:-1] == parent["via"]
    ]
    for number, (child, step) in enumerate(children, 1):
        verb = step["predicate"]
        if step["target"] == parent["id"]:
            verb = INVERSES.get(verb, f"is the target of {verb} from")
        fork, below = ("└─ ", "   ") if number == len(children) else ("├─ ", "│  ")
        print(f"{stem}{fork}{styled(one_line(verb), 'cyan')} {_label(child)}")
        _print_branches(packet, child, stem + below)


def _print_mermaid(packet: Packet, predicates: Sequence[str]) -> None:
    nodes = {record_id: f"r{number}" for number, record_id in enumerate(packet["record_ids"])}
    print("flowchart LR")
    for record in packet["candidate_records"]:
        label = "<br>".join(map(_mermaid_text, [record["title"], record["id"]]))
        print(f'  {nodes[record["id"]]}["{label}"]')
    for relation in packet["relations"]:
        subject, target = nodes.get(relation["record_id"]), nodes.get(relation["target"])
        if subject and target and relation["predicate"] in predicates:
            print(f"  {subject} -->|{relation['predicate']}| {target}")


def _mermaid_text(text: str) -> str:
    return re.sub(r"[^\w .,/-]", lambda found: f"#{ord(found[0])};", one_line(text))
