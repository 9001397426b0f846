"""Manage the files that a conversation refers to.

Cairn keeps a file's path, not its content. An attachment is a draft until
`cairn messages add --attach` sends it.

Example:
  cairn attachments add 12 build.log
"""

import argparse
import os
from mimetypes import guess_type

from cairn_client.commands.workbench._options import add_id, changes
from cairn_client.terminal.arguments import Actions, add_yes, given
from cairn_client.terminal.listing import Columns, add_limit, delete_confirmed, show_call, show_list

COLUMNS: Columns = {
    "id": "id",
    "message": lambda row: row["message_id"] or "draft",
    "bytes": "size",
    "type": "mime_type",
    "path": "file_path",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    add_limit(add_id(actions.add("list", list_attachments), "CONVERSATION"))
    add_id(actions.add("show", read))
    adding = add_id(actions.add("add", add), "CONVERSATION")
    adding.add_argument("path", type=os.path.abspath, metavar="FILE")
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--name", dest="file_name", help="a new name")
    editing.add_argument("--mime-type", help="such as text/plain")
    add_yes(add_id(actions.add("delete", delete)))


def list_attachments(args: argparse.Namespace) -> None:
    """List a conversation's attachments.

    Example:
      cairn attachments list 12
    """
    show_list(args, "attachments.list", COLUMNS, conversation_id=args.conversation)


def read(args: argparse.Namespace) -> None:
    """Show one attachment.

    Example:
      cairn attachments show 3
    """
    show_call(args, "attachments.get", {"id": args.id})


def add(args: argparse.Namespace) -> None:
    """Add a draft.

    Example:
      cairn attachments add 12 build.log
    """
    draft = given(
        conversation_id=args.conversation,
        file_path=args.path,
        size=os.path.getsize(args.path),
        mime_type=guess_type(args.path)[0],
    )
    show_call(args, "attachments.create", draft)


def edit(args: argparse.Namespace) -> None:
    """Change a draft.

    Example:
      cairn attachments edit 3 --name "Monday's log"
    """
    changed = changes(args, "file_name", "mime_type")
    show_call(args, "attachments.update", {"id": args.id, **changed})


def delete(args: argparse.Namespace) -> None:
    """Remove a draft. The file stays where it is.

    Example:
      cairn attachments delete 3
    """
    delete_confirmed(args, "attachments", lambda row: f"the attachment {row['file_name']!r}")
