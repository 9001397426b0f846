"""List, read, rename, archive and delete conversations.

Example:
  cairn conversations
  cairn conversations show 12
"""

import argparse
import os

from cairn_client import Client
from cairn_client.commands.workbench._options import add_id, add_listing, add_scope, changes, scope
from cairn_client.terminal.arguments import Actions, add_yes, given
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    project_name,
    rows,
    show_call,
    show_list,
)
from cairn_client.terminal.output import local_time, one_line, print_json, safe, styled

STATUSES = ("active", "archived")
COLUMNS: Columns = {
    "id": "id",
    "updated": "updated_at",
    "status": "status",
    "source": "source",
    "project": project_name,
    "title": "title",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    listing = add_listing(parser, actions, run, STATUSES)
    listing.add_argument("--source", help="as `show` names it, such as claude-code")

    reading = add_id(actions.add("show", read))
    reading.add_argument("--from", type=int, dest="from_id", metavar="MESSAGE", help="start here")
    adding = actions.add("add", add)
    adding.add_argument("title", metavar="TITLE")
    add_scope(adding)
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--title", help="a new title")
    editing.add_argument("--status", choices=STATUSES)
    editing.add_argument(
        "--root",
        type=lambda path: path and os.path.abspath(path),
        dest="workspace_root",
        metavar="DIR",
        help="move it to this project; '' for none",
    )
    add_yes(add_id(actions.add("delete", delete)))


def run(args: argparse.Namespace) -> None:
    """List conversations, the latest first.

    Example:
      cairn conversations list --root . --status active
    """
    filters = {"root": args.root, "status": args.status, "source": args.source}
    show_list(args, "conversations.list", COLUMNS, **filters)


def read(args: argparse.Namespace) -> None:
    """Print a conversation with its messages.

    Example:
      cairn conversations show 12 --from 340 | less
    """
    with Client() as cairn:
        conversation = cairn.conversations.get(id=args.id)
        messages = rows(cairn, "messages.list", conversation_id=args.id, from_id=args.from_id)
        if args.json:
            print_json({**conversation, "messages": list(messages)})
            return
        print(styled(one_line(conversation["title"]), "bold"))
        for message in messages:
            print()
            print_message(message)


def print_message(message: Row) -> None:
    facts = [local_time(message["created_at"]), message["model_name"], f"message {message['id']}"]
    if message["rewound"]:
        facts.append("rewound")
    speaker = styled(message["role"], "bold", "cyan" if message["role"] == "user" else "green")
    print(speaker, "", styled(one_line(", ".join(filter(None, facts))), "dim"))
    print(safe(message["content"].rstrip()))
    for attachment in message["attachments"]:
        print(styled(f"attached: {one_line(attachment['file_path'])}", "dim"))


def add(args: argparse.Namespace) -> None:
    """Start a conversation.

    Example:
      cairn conversations add "Flaky parser"
    """
    show_call(args, "conversations.create", given(title=args.title, root=scope(args)))


def edit(args: argparse.Namespace) -> None:
    """Rename, archive, restore or move a conversation.

    Example:
      cairn conversations edit 12 --status archived
    """
    changed = changes(args, "title", "status", "workspace_root")
    show_call(args, "conversations.update", {"id": args.id, **changed})


def delete(args: argparse.Namespace) -> None:
    """Delete a conversation with its messages, runs and tasks.

    `cairn db compact` then clears its text from the database's files.

    Example:
      cairn conversations delete 12
    """
    delete_confirmed(args, "conversations", lambda row: f"{row['title']!r} and all it holds")
