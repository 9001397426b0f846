"""Answer the tool calls that agents are waiting on.

Example:
  cairn approvals
  cairn approvals allow 4
  cairn approvals watch
"""

import argparse
import sys
import termios

from cairn_client import Client
from cairn_client.commands.workbench._options import add_id, add_listing, add_project_filter
from cairn_client.errors import CairnError, Conflict, DaemonUnavailable, NotFound, OutcomeUnknown
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.listing import Columns, Row, project_name, rows, show_call, show_list
from cairn_client.terminal.output import note, one_line, print_json, safe, show, styled

STATUSES = ("pending", "allowed", "denied")
COLUMNS: Columns = {
    "id": "id",
    "status": "status",
    "run": "run_id",
    "expires": "expires_at",
    "project": project_name,
    "tool": "tool",
    "on": lambda row: _subject(row),
}
ANSWERS = {
    "y": {"effect": "allow"},
    "n": {"effect": "deny"},
    "a": {"effect": "allow", "scope": "group"},
    "d": {"effect": "deny", "scope": "group"},
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    add_listing(parser, actions, run, STATUSES).set_defaults(status="pending")
    add_id(actions.add("show", read))
    for name, answer in (("allow", allow), ("deny", deny)):
        add_id(actions.add(name, answer)).add_argument(
            "--group",
            action="store_true",
            help="also for this tool in this folder, or this command, for the rest of the run",
        )
    add_project_filter(actions.add("watch", watch))


def run(args: argparse.Namespace) -> None:
    """List the approvals that wait for an answer.

    Example:
      cairn approvals list --status denied
    """
    show_list(args, "approvals.list", COLUMNS, root=args.root, status=args.status)


def read(args: argparse.Namespace) -> None:
    """Show one approval in full.

    Example:
      cairn approvals show 4
    """
    show_call(args, "approvals.get", {"id": args.id})


def allow(args: argparse.Namespace) -> None:
    """Allow a tool call.

    Example:
      cairn approvals allow 4 --group
    """
    _answer(args, "allow")


def deny(args: argparse.Namespace) -> None:
    """Deny a tool call.

    Example:
      cairn approvals deny 4
    """
    _answer(args, "deny")


def watch(args: argparse.Namespace) -> None:
    """Show each approval as it is raised and, at a terminal, ask for your answer.

    Example:
      cairn approvals watch
    """
    asks = sys.stdin.isatty() and not args.json
    last_seen = 0
    with Client() as events, Client() as cairn, Client(start=False) as lister:
        changes = events.watch("approvals")
        next(changes)
        note("Waiting for approvals; Ctrl-C stops.")
        while True:
            approval = _next_pending(lister, args.root, last_seen)
            if approval is None:
                next(changes)
                continue
            last_seen = approval["id"]
            if args.json:
                print_json(approval, indent=None)
                continue
            heading = f"{approval['id']}  {approval['tool']} in {approval['root']}"
            print(styled(one_line(heading), "bold"), safe(_subject(approval)), sep="\n", flush=True)
            if asks:
                _ask(cairn, approval)


def _next_pending(cairn: Client, root: str | None, after: int) -> Row | None:
    try:
        pending = rows(cairn, "approvals.list", status="pending", root=root)
        return next((one for one in pending if one["id"] > after), None)
    except (DaemonUnavailable, OutcomeUnknown):
        if cairn.places.is_locked():
            raise
        return None  # Watching must not undo a stop, and goes on when the daemon is back.


def _ask(cairn: Client, approval: Row) -> None:
    # A key typed before the question was shown is no answer to it.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    keys, choices = "yn", "[y] allow  [n] deny"
    if approval["run_id"]:
        note(f"Its group is {one_line(approval['group_key'])}")
        keys, choices = "ynad", f"{choices}  [a] allow the group  [d] deny the group"
    print(f"{choices}  [Enter] skip: ", end="", file=sys.stderr, flush=True)
    key = sys.stdin.readline().strip().lower()
    key = {"yes": "y", "no": "n"}.get(key, key)
    if key not in tuple(keys):
        note("Skipped.")
        return
    try:
        _print_outcome(cairn.call("approvals.answer", {"id": approval["id"], **ANSWERS[key]}))
    except (Conflict, NotFound) as error:
        note(error)


def _answer(args: argparse.Namespace, effect: str) -> None:
    answer = {"id": args.id, "effect": effect, "scope": "group" if args.group else "once"}
    with Client() as cairn:
        approval = cairn.call("approvals.answer", answer)
    show(args, approval, _print_outcome)
    if effect == "allow" and approval["status"] != "allowed":
        raise CairnError("a deny rule wins over any answer")


def _print_outcome(approval: Row) -> None:
    print(one_line(f"Approval {approval['id']} is {approval['status']}: {approval['reason']}."))


def _subject(approval: Row) -> str:
    return "  ".join(filter(None, [approval["command"], approval["path"]]))
