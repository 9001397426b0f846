"""Arguments that the workbench's commands share."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from cairn_client.terminal.arguments import Actions, Run, UsageError
from cairn_client.terminal.listing import list_by_default
from cairn_common.checkouts import nearest_checkout

MODES = ("supervised", "semi_autonomous", "full_autonomous")


def add_id(parser: argparse.ArgumentParser, name: str = "ID") -> argparse.ArgumentParser:
    parser.add_argument(name.lower(), type=int, metavar=name)
    return parser


def add_project_filter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root", type=os.path.abspath, metavar="DIR", help="only this project (default: all)"
    )


def add_listing(
    command: argparse.ArgumentParser, actions: Actions, run: Run, statuses: Sequence[str] = ()
) -> argparse.ArgumentParser:
    """Add the default `list` action, which can be narrowed to a project and to a status."""
    listing = actions.add("list", run)
    add_project_filter(listing)
    if statuses:
        listing.add_argument("--status", choices=statuses)
    list_by_default(command, listing)
    return listing


def add_scope(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--root",
        type=os.path.abspath,
        metavar="DIR",
        help="its project (default: that of the working directory, if there is one)",
    )
    choice.add_argument("--global", dest="is_global", action="store_true", help="no project")


def scope(args: argparse.Namespace) -> str | None:
    if args.root or args.is_global:
        return args.root or None
    here = os.getcwd()
    return here if nearest_checkout(here) else None


def changes(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options among `names` that were given. An empty one clears its field."""
    values = {name: getattr(args, name) for name in names}
    given = {
        name: None if value == "" else value for name, value in values.items() if value is not None
    }
    if not given:
        raise UsageError("give an option that says what to change")
    return given
