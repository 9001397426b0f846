"""Let history follow a repository that has moved.

Example:
  cairn project move ~/src/app ~/work/app
"""

import argparse
import os

from cairn_client import Client
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.output import note, show
from cairn_common.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    moving = Actions(parser).add("move", move)
    moving.add_argument("old", metavar="OLD", type=os.path.abspath, help="where it was")
    moving.add_argument("new", metavar="NEW", type=os.path.abspath, help="where it is now")


def move(args: argparse.Namespace) -> None:
    """Give the personal records, conversations, runs, rules and tasks of OLD to NEW.

    Example:
      mv ~/src/app ~/work/app && cairn project move ~/src/app ~/work/app
    """
    with Client() as cairn:
        result = cairn.project.move(old=args.old, new=args.new)
    moved = counted(result["moved"], "row")
    if result["records"]:
        moved += f" and {counted(result['records'], 'personal record')}"
    message = f"Moved {moved} to {result['new']}."
    nothing = f"Cairn holds nothing for {result['old']}."
    show(args, result, lambda _: note(message if result["moved"] or result["records"] else nothing))
