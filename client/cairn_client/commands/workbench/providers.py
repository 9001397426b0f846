"""Name the model providers that messages point to.

Example:
  cairn providers add local --display-name "Local model"
"""

import argparse

from cairn_client.commands.workbench._options import add_id, changes
from cairn_client.terminal.arguments import Actions, add_yes, given
from cairn_client.terminal.listing import (
    Columns,
    delete_confirmed,
    list_by_default,
    show_call,
    show_list,
)

COLUMNS: Columns = {"id": "id", "name": "name", "display name": "display_name"}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    list_by_default(parser, actions.add("list", run))
    adding = actions.add("add", add)
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("--display-name", help="the name shown to people")
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--name", help="a new name")
    editing.add_argument("--display-name", help="the name shown to people")
    add_yes(add_id(actions.add("delete", delete)))


def run(args: argparse.Namespace) -> None:
    """List providers.

    Example:
      cairn providers list
    """
    show_list(args, "providers.list", COLUMNS)


def add(args: argparse.Namespace) -> None:
    """Add a provider. It holds no key and no address.

    Example:
      cairn providers add local
    """
    show_call(args, "providers.create", given(name=args.name, display_name=args.display_name))


def edit(args: argparse.Namespace) -> None:
    """Rename a provider.

    Example:
      cairn providers edit 1 --display-name "Local model"
    """
    show_call(args, "providers.update", {"id": args.id, **changes(args, "name", "display_name")})


def delete(args: argparse.Namespace) -> None:
    """Remove a provider. Its messages stay.

    Example:
      cairn providers delete 1
    """
    delete_confirmed(args, "providers", lambda row: f"the provider {row['name']!r}")
