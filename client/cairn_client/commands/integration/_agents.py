"""`cairn setup AGENT`: shows what would change in an agent's settings, asks, and changes it."""

import argparse
from pathlib import Path

from cairn_client.agents.connecting import Connection, FileChange
from cairn_client.agents.dialects import DIALECTS
from cairn_client.errors import CairnError
from cairn_client.mcp_bridge.setup import SDK_ADVICE, has_sdk
from cairn_client.terminal.arguments import Actions, add_root, add_yes, confirm
from cairn_client.terminal.output import note, print_json, safe
from cairn_common.checkouts import nearest_checkout
from cairn_common.places import locate


def add_actions(actions: Actions) -> None:
    for agent, dialect in DIALECTS.items():
        parser = actions.add(agent, set_up, {"agent": agent, "title": dialect.title})
        parser.set_defaults(agent=agent)
        parser.add_argument(
            "--project", action="store_true", help="for the team, in files that you commit"
        )
        parser.add_argument("--remove", action="store_true", help="take Cairn out again")
        parser.add_argument("--dry-run", action="store_true", help="only show what would change")
        add_yes(parser)
        add_root(parser)


def set_up(args: argparse.Namespace) -> None:
    """Connect {title}: install Cairn's hooks and MCP server in its settings.

    Every other setting and comment stays as it is.

    Example:
      cairn setup {agent}
      cairn setup {agent} --project
      cairn setup {agent} --remove
    """
    connection = Connection(args.agent, locate(), _project(args))
    dialect, changes = connection.dialect, connection.changes(remove=args.remove)
    say = note if args.json else lambda line: print(safe(line), flush=True)
    for change in changes:
        say(_description(change, args.remove))
    if changes and not args.dry_run:
        confirm(args, f"Change {'these files' if changes[1:] else 'this file'}?")
        connection.apply(changes)
    approval = dialect.project_approval if args.project else dialect.user_approval
    if changes and args.dry_run:
        say("Nothing was changed.")
    elif args.remove:
        say(f"Cairn is {'now' if changes else 'already'} out of {dialect.title}'s settings.")
    else:
        say(f"{dialect.title} is {'now' if changes else 'already'} set up.\nNext: {approval}")
        if not has_sdk():
            say(f"{SDK_ADVICE}. Then run this command again.")
    if args.json:
        files = [{"path": str(each.path), "changes": each.summary} for each in changes]
        next_step = None if args.remove else approval
        print_json(
            {"agent": args.agent, "files": files, "dry_run": args.dry_run, "next": next_step}
        )


def _project(args: argparse.Namespace) -> Path | None:
    if not args.project:
        return None
    checkout = nearest_checkout(args.root)
    if checkout is None or Path(checkout) == Path.home().resolve():
        raise CairnError(f"{args.root} is not in a project; run `cairn init` in its top folder")
    return Path(checkout)


def _description(change: FileChange, is_removal: bool) -> str:
    if is_removal:
        return f"{change.path}: {change.summary[0]}"
    heading = f"{change.path}: {'create it, with' if change.before is None else 'add'}"
    return "\n  ".join([heading, *change.summary])
