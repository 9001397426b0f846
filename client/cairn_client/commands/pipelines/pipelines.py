"""List, import and export pipelines, and name a project's commands.

Examples:
  cairn pipelines
  cairn pipelines import pipelines.json
  cairn pipelines set-command test -- pytest -q
"""

import argparse
import shlex

from cairn_client import Client
from cairn_client.commands.pipelines._definitions import DefinitionKind, about
from cairn_client.terminal.arguments import Actions, add_root
from cairn_client.terminal.listing import Columns, add_limit, show_list
from cairn_client.terminal.output import note, print_json, print_table, show

PIPELINES = DefinitionKind("pipelines", "pipeline", "id")


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", run)
    PIPELINES.add_arguments(
        actions.add("show", show_pipeline),
        actions.add("import", import_pipelines),
        actions.add("export", export_pipelines),
        actions.add("delete", delete_pipeline),
    )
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


def show_pipeline(args: argparse.Namespace) -> None:
    """Print a pipeline's definition.

    Example:
      cairn pipelines show scout
    """
    print_json(PIPELINES.get(args.name))


def import_pipelines(args: argparse.Namespace) -> int:
    """Save the pipelines of a JSON file: all of them, or none if one has an error.

    A pipeline replaces the one with its id. Import the agents that it names first.

    Example:
      cairn pipelines import pipelines.json
    """
    return PIPELINES.import_file(args)


def export_pipelines(args: argparse.Namespace) -> None:
    """Print pipelines as a JSON array that `import` reads.

    Example:
      cairn pipelines export > pipelines.json
    """
    PIPELINES.export(args)


def delete_pipeline(args: argparse.Namespace) -> None:
    """Delete a pipeline. Its runs stay.

    Example:
      cairn pipelines delete nightly
    """
    PIPELINES.delete(args)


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
    with Client() as cairn:
        command = cairn.project_commands.set(root=args.root, name=args.name, argv=args.argv)
    show(args, command, lambda _: note(f"{args.name} runs: {shlex.join(args.argv)}"))


def unset_command(args: argparse.Namespace) -> None:
    """Forget a named command.

    Example:
      cairn pipelines unset-command test
    """
    with Client() as cairn:
        result = cairn.project_commands.delete(root=args.root, name=args.name)
    show(args, result, lambda _: note(f"Forgot {args.name}."))
