"""Go through what may be worth keeping, and settle each with one key.

It offers what you said in this project's history, what agents kept or proposed, and records to
retire or narrow. k keeps it as your standing instruction, e rewords it first, s shares it with the
team, g keeps it for all your projects, d dismisses it for good, n skips it and q quits. Without a
terminal it only prints the items.

Example:
  cairn inbox
  cairn inbox --json --limit 50
  cairn inbox keep said:3f2a9c01d4e5b6a7 --as "Write the failing test first"
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

from cairn_client import Client
from cairn_client.commands.memory._display import INDENT, nearby, print_wrapped
from cairn_client.errors import Conflict, InvalidParams, NotFound, Refused
from cairn_client.records import resolve_reference
from cairn_client.terminal.arguments import UsageError, add_root, given
from cairn_client.terminal.keys import read_key, read_line
from cairn_client.terminal.output import local_time, note, one_line, print_json, show, styled
from cairn_client.terminal.waiting import patient_client
from cairn_common.wording import counted, shortened

if TYPE_CHECKING:
    from cairn_client.api import typed

SHOWN_CHARACTERS = 600
KINDS = ("said", "proposed", "kept", "note", "duplicate", "reaffirmed", "unused")
# Each action's key, its name in the menu, and the word for having done it.
ACTIONS = {
    "keep": ("k", "keep", "kept"),
    "share": ("s", "share", "shared"),
    "globalize": ("g", "global", "kept globally"),
    "narrow": ("a", "narrow", "narrowed"),
    "retire": ("r", "retire", "retired"),
    "dismiss": ("d", "dismiss", "dismissed"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("action", nargs="?", choices=ACTIONS, help="settle one item without a terminal")
    option("id", nargs="?", metavar="ITEM", help="that item's id")
    option("--as", dest="wording", metavar="TEXT", help="keep it in these words")
    option("--at", action="append", metavar="SOURCE=REF", help="narrow this source to that code")
    option("-n", "--limit", type=int, default=20, metavar="N", help="at most N items (default: 20)")
    option("--kind", action="append", choices=KINDS, help="only these; may be repeated")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.action) != bool(args.id) or ((args.wording or args.at) and not args.id):
        raise UsageError("give an action and an item's id, as in `cairn inbox keep ITEM`")
    with patient_client() as cairn:
        if args.id:
            _decide_one(cairn, args)
            return
        inbox = cairn.inbox.list(**given(root=args.root, limit=args.limit, kinds=args.kind))
        if args.json:
            print_json(inbox)
            return
        is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
        outcomes: Counter[str] = Counter()
        for number, item in enumerate(inbox["items"], 1):
            _print_item(item, f"{number}/{inbox['total']}", with_id=not is_interactive)
            outcome = _ask(cairn, args.root, item) if is_interactive else "skipped"
            if outcome == "quit":
                break
            if outcome != "skipped":
                outcomes[outcome] += 1
    left = inbox["total"] - outcomes.total()
    summary = f"{counted(left, 'item')} left." if left else "The inbox is empty."
    done = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    print(flush=True, end="\n" if inbox["items"] else "")
    note(f"{done}. {summary}" if done else summary)
    if inbox["total"] > len(inbox["items"]):
        note("The best come first; --limit shows more.")
    elif not inbox["total"]:
        note("It fills from this project's history, which `cairn import` brings in.")


def _decide_one(cairn: Client, args: argparse.Namespace) -> None:
    references = {}
    for source_id, equals, reference in (at.partition("=") for at in args.at or ()):
        if not equals:
            raise UsageError("--at takes SOURCE=REF, such as source-1=src/app.py:8-26")
        references[source_id] = resolve_reference(reference, args.root)
    decision = given(id=args.id, action=args.action, wording=args.wording, references=references)
    show(args, cairn.inbox.decide(root=args.root, **decision), _print_decided)


def _ask(cairn: Client, root: str, item: typed.InboxItem) -> str:
    actions = {ACTIONS[action][0]: action for action in item["actions"]}
    keys = {key: ACTIONS[action][1] for key, action in actions.items()}
    if "keep" in item["actions"]:
        keys = {"k": keys["k"], "e": "reword"} | keys
    decision: dict[str, Any] = {}
    while (key := read_key(keys | {"n": "skip", "q": "quit"})) not in "nq":
        if key == "e":
            if wording := read_line("In your words (Enter to go back): "):
                decision = {"wording": wording}
            continue
        if key == "a" and not (decision := _narrower(item)):
            continue
        try:
            decided = cairn.inbox.decide(root=root, id=item["id"], action=actions[key], **decision)
        except (Conflict, InvalidParams, NotFound, Refused) as error:
            note(error)
            continue
        _print_decided(decided)
        return ACTIONS[decided["action"]][2]
    return "quit" if key == "q" else "skipped"


def _narrower(item: typed.InboxItem) -> dict[str, Any]:
    references = {}
    for source_id, reference in item["sources"].items():
        if place := read_line(f"In place of {one_line(reference)} (Enter leaves it): "):
            references[source_id] = resolve_reference(place, os.getcwd())
    return given(references=references or None)


def _print_decided(decided: typed.Decided) -> None:
    done = ACTIONS[decided["action"]][2].capitalize()
    print(f"{done}: {one_line(decided['record_id'] or decided['id'])}", flush=True)


def _print_item(item: typed.InboxItem, position: str, with_id: bool) -> None:
    date = item["date"] and local_time(item["date"], "%Y-%m-%d")
    heading = one_line(", ".join(filter(None, [date, item["reason"]])))
    print(f"\n{styled(position, 'cyan')} {heading}")
    if item["doing"]:
        print(styled(f"{INDENT}after: {one_line(item['doing'])}", "dim"))
    text = shortened(" ".join(item["text"].split()), SHOWN_CHARACTERS)
    print_wrapped(one_line(text))
    if item["wording"] not in (None, text):
        print_wrapped(f"to keep: {one_line(item['wording'])}")
    places = [item["file"] and nearby(item["file"]), *item["sources"].values()]
    for place in filter(None, [*places, with_id and item["id"]]):
        print(styled(INDENT + one_line(place), "dim"))
