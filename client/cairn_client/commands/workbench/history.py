"""Search your conversations and prompts, and what agents did.

Without words it lists the latest conversations. Words in "quotes" must all be there.

Example:
  cairn history flaky parser
  cairn history '"connection reset"' --root . --since 2026-01-01
"""

import argparse
import sys

from cairn_client.commands.workbench import conversations
from cairn_client.commands.workbench._options import add_project_filter
from cairn_client.terminal.arguments import UsageError, given, local_moment
from cairn_client.terminal.listing import (
    Row,
    add_limit,
    first_rows,
    note_more,
    project_name,
    show_list,
)
from cairn_client.terminal.output import local_time, note, one_line, show, styled


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD")
    add_project_filter(parser)
    parser.add_argument("--status", choices=conversations.STATUSES)
    parser.add_argument("--since", type=local_moment, metavar="DATE", help="on or after")
    parser.add_argument("--until", type=local_moment, metavar="DATE", help="before")
    parser.add_argument("--role", choices=("user", "assistant"))
    parser.add_argument("--kind", choices=("conversation", "message", "prompt"))
    parser.add_argument(
        "--conversation",
        type=int,
        metavar="ID",
        dest="conversation_id",
        help="only in this conversation",
    )
    add_limit(parser, 10)


def run(args: argparse.Namespace) -> None:
    names = ("since", "until", "role", "kind", "conversation_id")
    filters = given(**{name: getattr(args, name) for name in names})
    scoped = {"root": args.root, "status": args.status}
    if args.words:
        query = {"query": " ".join(args.words), "activity": True, **scoped, **filters}
        show(
            args,
            first_rows("history.search", args.limit, query, ("items", "activity")),
            _print_hits,
        )
    elif filters:
        raise UsageError("give the words to search for")
    else:
        show_list(args, "conversations.list", conversations.COLUMNS, **scoped)


def _print_hits(page: Row) -> None:
    for hit in page["items"] + page["activity"]:
        facts = [
            local_time(hit["created_at"]),
            hit["role"] if "kind" in hit else f"{hit['tool_name']} {hit['status']}",
            hit.get("rewound") and "rewound",
            hit["workspace_root"] and project_name(hit),
        ]
        print(
            styled(one_line(hit["title"]), "bold"),
            "",
            styled(one_line(", ".join(filter(None, facts))), "dim"),
        )
        print(" ", one_line(hit["excerpt"]))
        print(" ", styled(_command_to_read(hit), "cyan"), end="\n\n")
    sys.stdout.flush()
    if not (page["items"] or page["activity"]):
        note("Nothing matches. `cairn import` brings in the history of other tools.")
    for omission in page["omissions"]:
        note(omission)
    note_more(page)


def _command_to_read(hit: Row) -> str:
    if "kind" not in hit:
        start = f" --from {hit['message_id']}" if hit["message_id"] else ""
        return f"cairn conversations show {hit['conversation_id']}{start}"
    if hit["kind"] == "prompt":
        return f"cairn prompts show {hit['id']}"
    start = f" --from {hit['id']}" if hit["kind"] == "message" else ""
    return f"cairn conversations show {hit['conversation_id']}{start}"
