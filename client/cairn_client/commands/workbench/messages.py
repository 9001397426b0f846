"""Add, read and delete single messages.

Example:
  cairn messages add 12 "Why Mondays?"
"""

import argparse

from cairn_client.commands.workbench._options import add_id
from cairn_client.commands.workbench.conversations import print_message
from cairn_client.terminal.arguments import Actions, add_yes, given, text_or_stdin
from cairn_client.terminal.listing import Columns, add_limit, delete_confirmed, show_call, show_list

COLUMNS: Columns = {
    "id": "id",
    "created": "created_at",
    "role": lambda row: f"{row['role']}, rewound" if row["rewound"] else row["role"],
    "text": lambda row: row["content"][:200],
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    add_limit(add_id(actions.add("list", list_messages), "CONVERSATION"))
    add_id(actions.add("show", read))
    adding = add_id(actions.add("add", add), "CONVERSATION")
    adding.add_argument("content", type=text_or_stdin, metavar="TEXT", help="or - to read stdin")
    adding.add_argument("--role", choices=("user", "assistant"), default="user")
    adding.add_argument("--model", help="the model that wrote it")
    adding.add_argument("--provider", type=int, metavar="ID", help="an id from `cairn providers`")
    adding.add_argument("--attach", type=int, action="append", metavar="ID", help="a draft")
    add_yes(add_id(actions.add("delete", delete)))


def list_messages(args: argparse.Namespace) -> None:
    """List a conversation's messages, one on a line.

    Example:
      cairn messages list 12
    """
    show_list(args, "messages.list", COLUMNS, conversation_id=args.conversation)


def read(args: argparse.Namespace) -> None:
    """Print one message.

    Example:
      cairn messages show 340
    """
    show_call(args, "messages.get", {"id": args.id}, print_message)


def add(args: argparse.Namespace) -> None:
    """Add a message to a conversation. It cannot be changed afterwards.

    Example:
      cairn messages add 12 - --role assistant < answer.md
    """
    message = given(
        conversation_id=args.conversation,
        role=args.role,
        content=args.content,
        model_name=args.model,
        provider_id=args.provider,
        attachment_ids=args.attach,
    )
    show_call(args, "messages.append", message, lambda row: print(f"Added message {row['id']}."))


def delete(args: argparse.Namespace) -> None:
    """Delete one message with its attachments, and its copies in forks.

    Example:
      cairn messages delete 340
    """
    delete_confirmed(args, "messages", lambda row: f"the message {row['content'][:60]!r}")
