"""Say which tools agents may use, and where.

Example:
  cairn permissions add deny '*' --path .env --global
  cairn permissions check read_file --path .env
"""

import argparse
import json

from cairn_agents import HOOKED
from cairn_client.commands.workbench._options import (
    MODES,
    add_id,
    add_listing,
    add_scope,
    changes,
    scope,
)
from cairn_client.terminal.arguments import Actions, UsageError, add_root, add_yes, given
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    print_rows,
    show_call,
    show_list,
)
from cairn_client.terminal.output import note, one_line

EFFECTS = ("allow", "ask", "deny")
RULE_FIELDS = ("effect", "tool_pattern", "preset", "path_pattern", "command_pattern", "priority")
COLUMNS: Columns = {
    "id": "id",
    "effect": "effect",
    "priority": "priority",
    "preset": "preset",
    "tool": "tool_pattern",
    "path": "path_pattern",
    "command": "command_pattern",
    "project": lambda row: row["project"] or "(every project)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    listing = add_listing(parser, actions, run)
    listing.add_argument("--preset", help="only those that apply to it")

    adding = actions.add("add", add)
    adding.add_argument("effect", choices=EFFECTS)
    adding.add_argument("tool_pattern", metavar="TOOL", help="a name, or a glob")
    adding.add_argument("--preset", default="*", help="default: every preset")
    add_scope(adding)
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--effect", choices=EFFECTS)
    editing.add_argument(
        "--tool", dest="tool_pattern", metavar="TOOL", help="a tool's name, or a glob"
    )
    editing.add_argument("--preset", help="the preset that it applies to")
    for one in (adding, editing):
        one.add_argument("--path", dest="path_pattern", metavar="PATTERN", help="as in .gitignore")
        one.add_argument(
            "--command", dest="command_pattern", metavar="PATTERN", help="such as 'pytest *'"
        )
        one.add_argument("--priority", type=int, metavar="N", help="the lowest is tried first")
    add_yes(add_id(actions.add("delete", delete)))

    checking = actions.add("check", check)
    checking.add_argument("tool", metavar="TOOL")
    checking.add_argument("--path", help="absolute, or from the top of the checkout")
    checking.add_argument("--command", help="the command that the tool would run")
    checking.add_argument("--preset", default="coding", help="default: coding")
    checking.add_argument("--mode", choices=MODES, default=MODES[0], help=f"default: {MODES[0]}")
    checking.add_argument("--agent", choices=list(HOOKED), help="answer as its hooks would")
    checking.add_argument(
        "--input", metavar="JSON", help="with --agent: the tool's other arguments, as an object"
    )
    add_root(checking)


def run(args: argparse.Namespace) -> None:
    """List rules.

    Example:
      cairn permissions list --root .
    """
    show_list(args, "permissions.list", COLUMNS, root=args.root, preset=args.preset)


def add(args: argparse.Namespace) -> None:
    """Add a rule. Its priority is 100 unless you give one.

    Example:
      cairn permissions add allow write_file --path 'docs/**'
      cairn permissions add deny execute_command --command 'git push *'
    """
    rule = changes(args, *RULE_FIELDS)
    show_call(args, "permissions.add", given(**rule, root=scope(args)), _print_rule)


def edit(args: argparse.Namespace) -> None:
    """Change a rule. --path '' or --command '' makes it apply to every path or command.

    Example:
      cairn permissions edit 2 --priority 10
    """
    changed = changes(args, *RULE_FIELDS)
    show_call(args, "permissions.update", {"id": args.id, **changed}, _print_rule)


def delete(args: argparse.Namespace) -> None:
    """Delete a rule.

    Example:
      cairn permissions delete 2
    """
    delete_confirmed(
        args, "permissions", lambda row: f"rule {row['id']} ({row['effect']} {row['tool_pattern']})"
    )


def check(args: argparse.Namespace) -> None:
    """Show what a tool call would get, and what decides that.

    Example:
      cairn permissions check Bash --command 'git push -f' --agent claude
      cairn permissions check write_file --path src/app.py --mode full_autonomous
    """
    if args.agent:
        return show_call(args, "permissions.preview", _hook_call(args), _print_answers)
    if args.input:
        raise UsageError("--input needs --agent")

    def print_decision(row: Row) -> None:
        print(one_line(f"{row['effect']}: {row['reason']}"))
        if row["effect"] != "deny":
            note(
                "That is an agent client's answer. For a hook's, add --agent, as in --agent claude."
            )

    call = changes(args, "root", "preset", "mode", "tool", "path", "command")
    return show_call(args, "permissions.check", call, print_decision)


def _hook_call(args: argparse.Namespace) -> Row:
    try:
        arguments = json.loads(args.input or "{}")
    except ValueError as error:
        raise UsageError(f"--input is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise UsageError("--input must be a JSON object")
    arguments |= given(path=args.path, command=args.command)
    return {"agent": args.agent, "cwd": args.root, "tool": args.tool, "input": arguments}


def _print_answers(row: Row) -> None:
    for moment, title in (("before_tool", "before the tool"), ("asking", "if it is about to ask")):
        if answer := row[moment]:
            print(one_line(f"{title}: {answer['effect'] or 'no opinion'}: {answer['reason']}"))


def _print_rule(rule: Row) -> None:
    print_rows(COLUMNS, [rule])
