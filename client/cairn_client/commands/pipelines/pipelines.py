"""List, import and export pipelines, and name a project's commands.

Examples:
  cairn pipelines
  cairn pipelines import pipelines.json
  cairn pipelines set-command test -- pytest -q
"""

import argparse
import shlex

from cairn_client.commands.pipelines._definitions import DefinitionKind, about
from cairn_client.terminal.arguments import Actions, add_root
from cairn_client.terminal.listing import Columns, add_limit, show_call, show_list
from cairn_client.terminal.output import note, print_table, show

PIPELINES = DefinitionKind(
    "pipelines",
    "pipeline",
    "id",
    example="scout",
    on_import="A pipeline replaces the one with its id. Import the agents that it names first.",
    on_delete="Its runs stay.",
)


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", run)
    PIPELINES.add_actions(actions)
    commands = actions.add("commands", list_commands)
    add_root(commands)
    add_limit(commands)
    setting = actions.add("set-command", set_command)
    unsetting = actions.add("unset-command", unset_command)
    for each in (setting, unsetting):
        each.add_argument("name", metavar="NAME")
        add_root(each)
    setting.add_argument("argv", nargs="+", metavar="WORD", help="the command, after --")


def run(args: argparse.Namespace) -> None:
    """List the saved and built-in pipelines.

    Example:
      cairn pipelines list
    """
    pipelines = PIPELINES.all()
    rows = [
        (each["id"], len(each["phases"]), about(each, "name", "description")) for each in pipelines
    ]
    show(args, {"items": pipelines}, lambda _: print_table(("ID", "PHASES", "ABOUT"), rows))


def list_commands(args: argparse.Namespace) -> None:
    """List this project's named commands.

    Example:
      cairn pipelines commands
    """
    columns: Columns = {"NAME": "name", "COMMAND": lambda command: shlex.join(command["argv"])}
    show_list(args, "project_commands.list", columns, root=args.root)


def set_command(args: argparse.Namespace) -> None:
    """Name a command of this project, for phases with {"ref": NAME}.

    No shell reads it. For pipes or &&, name a shell yourself: -- sh -c 'make && make test'.

    Example:
      cairn pipelines set-command test -- pytest -q
    """
    params = {"root": args.root, "name": args.name, "argv": args.argv}
    done = f"{args.name} runs: {shlex.join(args.argv)}"
    show_call(args, "project_commands.set", params, lambda _: note(done))


def unset_command(args: argparse.Namespace) -> None:
    """Forget a named command.

    Example:
      cairn pipelines unset-command test
    """
    params = {"root": args.root, "name": args.name}
    show_call(args, "project_commands.delete", params, lambda _: note(f"Forgot {args.name}."))
