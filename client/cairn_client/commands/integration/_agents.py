"""`cairn setup AGENT`: shows what would change in an agent's settings, asks, and changes it."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from shlex import quote

from cairn_agents import HOOKED
from cairn_agents.base import HookedAgent
from cairn_client import Client
from cairn_client.agents.commands import arm_alarm
from cairn_client.agents.connecting import AgentSettings, FileChange
from cairn_client.agents.status import switched_off
from cairn_client.commands.memory._waiting import note_waiting
from cairn_client.errors import CairnError
from cairn_client.mcp_bridge.setup import SDK_ADVICE, has_sdk
from cairn_client.terminal.arguments import Actions, add_root, add_yes, agrees, confirm
from cairn_client.terminal.output import note, print_json, safe
from cairn_common.checkouts import nearest_checkout
from cairn_common.places import locate


def add_actions(actions: Actions) -> None:
    for name, agent in HOOKED.items():
        parser = actions.add(name, set_up, {"agent": name, "title": agent.title})
        parser.set_defaults(agent=name, follow=False, own_notes=False, approve=None)
        parser.add_argument(
            "--project", action="store_true", help="for the team, in files that you commit"
        )
        parser.add_argument("--remove", action="store_true", help="take Cairn out again")
        parser.add_argument("--dry-run", action="store_true", help="only show what would change")
        if agent.takes_approval:
            parser.add_argument(
                "--approve",
                action=argparse.BooleanOptionalAction,
                help="let it read and write this project's memory without a question; the default",
            )
        if agent.transcripts:
            parser.add_argument(
                "--follow",
                action="store_true",
                help="also keep its conversations in Cairn's history; --yes does not imply this",
            )
        if agent.has_own_notes:
            parser.add_argument(
                "--own-notes",
                action="store_true",
                help="also read its own memory, for your other agents; --yes does not imply this",
            )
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
    settings = AgentSettings(HOOKED[args.agent], locate(), _project(args))
    agent, changes = settings.agent, settings.changes(remove=args.remove, approve=args.approve)
    say = note if args.json else lambda line: print(safe(line), flush=True)
    for change in changes:
        say(_description(change, args.remove))
    if changes and not args.dry_run:
        confirm(args, f"Change {'these files' if changes[1:] else 'this file'}?")
        settings.apply(changes)
    if not (args.dry_run or args.remove or args.project):
        arm_alarm(agent, locate())
    approval = agent.project_approval if args.project else agent.user_approval
    if changes and args.dry_run:
        say("Nothing was changed.")
    elif args.remove:
        say(f"Cairn is {'now' if changes else 'already'} out of {agent.title}'s settings.")
        for folder in _followed(settings):
            say(_kept_until(folder))
        if not (args.dry_run or args.project) and _stop_reading_notes(agent):
            say("Its own memory is no longer read.")
    else:
        say(f"{agent.title} is {'now' if changes else 'already'} set up.\nNext: {approval}")
        if args.project and agent.takes_approval:
            say(f"Only `cairn setup {agent.name}`, which each user runs, approves Cairn's tools.")
        for fault in switched_off(agent, locate(), args.root):
            say(f"But {fault.detail}: {fault.fix}.")
        if not has_sdk():
            say(f"{SDK_ADVICE}. Then run this command again.")
        if agent.transcripts and not args.dry_run:
            transcripts = str(settings.users_path(agent.transcripts))
            say(_offer_to_follow(args, transcripts))
            if agent.has_own_notes:
                say(_offer_to_read_notes(args, agent, transcripts))
        # Without a database nothing waits, and setting up needs no daemon.
        if not args.dry_run and locate().database.exists():
            note_waiting(nearest_checkout(args.root))
    if args.json:
        files = [{"path": str(each.path), "changes": each.summary} for each in changes]
        next_step = None if args.remove else approval
        print_json(
            {"agent": args.agent, "files": files, "dry_run": args.dry_run, "next": next_step}
        )


def _offer_to_follow(args: argparse.Namespace, folder: str) -> str:
    """History is stored only when asked for, so this is a question of its own."""
    question = f"Also keep the conversations under {folder} in Cairn, and make them searchable?"
    may_ask = sys.stdin.isatty() and not args.yes
    if args.follow or may_ask:
        with Client() as cairn:
            is_followed = folder in (each["path"] for each in cairn.imports.following()["items"])
            if not is_followed and (args.follow or agrees(question)):
                cairn.imports.follow(path=folder)
                note("Once they are read, `cairn inbox` offers what in them may be worth keeping.")
                is_followed = True
        if is_followed:
            return _kept_until(folder)
    return f"To keep its conversations too: cairn import --follow {quote(folder)}"


def _offer_to_read_notes(args: argparse.Namespace, agent: HookedAgent, transcripts: str) -> str:
    """They are about the user, and reach other makers' models, so this is a question of its own."""
    question = f"Also read {agent.title}'s own memory of your projects, for your other agents?"
    is_read = _reads_notes(agent)
    may_ask = sys.stdin.isatty() and not args.yes
    if not (is_read or args.own_notes or (may_ask and agrees(question))):
        return f"To share its own memory with other agents: cairn setup {agent.name} --own-notes"
    with Client() as cairn:
        cairn.inbox.read_own_notes(agent=agent.name, transcripts=transcripts)
    return f"Its own memory is read, until: cairn config delete own_notes.{agent.name}"


def _reads_notes(agent: HookedAgent) -> bool:
    if not (agent.has_own_notes and locate().database.exists()):
        return False
    with suppress(CairnError), Client() as cairn:
        return bool(cairn.settings.get(key=f"own_notes.{agent.name}")["value"])
    return False


def _stop_reading_notes(agent: HookedAgent) -> bool:
    """Whether they were read."""
    if was_read := _reads_notes(agent):
        with Client() as cairn:
            cairn.inbox.read_own_notes(agent=agent.name, transcripts=None)
    return was_read


def _followed(settings: AgentSettings) -> list[str]:
    """The followed folders that hold the agent's transcripts, or some of them."""
    if not (settings.agent.transcripts and locate().database.exists()):
        return []
    its = settings.users_path(settings.agent.transcripts)
    try:
        with Client() as cairn:
            folders = [each["path"] for each in cairn.imports.following()["items"]]
    except CairnError as error:  # Cairn must be removable also when its daemon cannot start.
        note(f"Whether its conversations are still followed is not known: {error}")
        return []
    return [each for each in folders if its.is_relative_to(each) or its in Path(each).parents]


def _kept_until(folder: str) -> str:
    return f"Its conversations go on being kept, until: cairn import --unfollow {quote(folder)}"


def _project(args: argparse.Namespace) -> Path | None:
    if not args.project:
        return None
    checkout = nearest_checkout(args.root)
    if checkout is None or Path(checkout) == Path.home().resolve():
        raise CairnError(f"{args.root} is not in a project; run `cairn init` in its top folder")
    return Path(checkout)


def _description(change: FileChange, is_removal: bool) -> str:
    if is_removal or change.after is None:
        return f"{change.path}: {change.summary[0]}"
    heading = f"{change.path}: {'create it, with' if change.before is None else 'add'}"
    return "\n  ".join([heading, *change.summary])
