"""Keep prompts for use in any client.

Example:
  cairn prompts add "Review" - < review.md
  cairn prompts show 1
"""

import argparse

from cairn_client.commands.workbench._options import add_id, changes
from cairn_client.terminal.arguments import Actions, add_yes, text_or_stdin
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    list_by_default,
    show_call,
    show_list,
)
from cairn_client.terminal.output import safe

COLUMNS: Columns = {"id": "id", "updated": "updated_at", "title": "title"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    list_by_default(parser, actions.add("list", run))
    add_id(actions.add("show", read))
    adding = actions.add("add", add)
    adding.add_argument("title", metavar="TITLE")
    adding.add_argument("content", type=text_or_stdin, metavar="TEXT", help="or - to read stdin")
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--title", help="a new title")
    editing.add_argument("--content", type=text_or_stdin, metavar="TEXT", help="or - to read stdin")
    add_yes(add_id(actions.add("delete", delete)))


def run(args: argparse.Namespace) -> None:
    """List prompts. `cairn history --kind prompt WORD` searches them.

    Example:
      cairn prompts list
    """
    show_list(args, "prompts.list", COLUMNS)


def read(args: argparse.Namespace) -> None:
    """Print a prompt's text and nothing else.

    Example:
      cairn prompts show 1 > prompt.md
    """
    show_call(args, "prompts.get", {"id": args.id}, _print_content)


def add(args: argparse.Namespace) -> None:
    """Save a prompt.

    Example:
      cairn prompts add "Review" "List the risks in this diff."
    """
    show_call(args, "prompts.create", {"title": args.title, "content": args.content}, _print_saved)


def edit(args: argparse.Namespace) -> None:
    """Change a prompt.

    Example:
      cairn prompts edit 1 --content - < review.md
    """
    changed = changes(args, "title", "content")
    show_call(args, "prompts.update", {"id": args.id, **changed}, _print_saved)


def delete(args: argparse.Namespace) -> None:
    """Delete a prompt.

    Example:
      cairn prompts delete 1
    """
    delete_confirmed(args, "prompts", lambda row: f"the prompt {row['title']!r}")


def _print_content(prompt: Row) -> None:
    print(safe(prompt["content"]).removesuffix("\n"))


def _print_saved(prompt: Row) -> None:
    print(f"Saved prompt {prompt['id']}.")
