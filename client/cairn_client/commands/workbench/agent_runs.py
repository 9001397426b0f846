"""Follow, limit and cancel the runs of agent clients.

Example:
  cairn agent-runs
  cairn agent-runs show 7
"""

import argparse

from cairn_client import Client
from cairn_client.commands.workbench._options import MODES, add_id, add_listing, changes
from cairn_client.terminal.arguments import Actions, add_yes
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    print_row,
    print_rows,
    project_name,
    rows,
    show_call,
    show_list,
)
from cairn_client.terminal.output import show

STATUSES = (
    "running",
    "completed",
    "cancelled",
    "budget_exhausted",
    "spend_limit_exceeded",
    "error",
)
COLUMNS: Columns = {
    "id": "id",
    "started": "started_at",
    "status": "status",
    "steps": "total_steps",
    "spent": "spent_micro_usd",
    "project": project_name,
    "model": "model",
}
STEP_COLUMNS: Columns = {
    "step": "seq",
    "kind": "kind",
    "tool": "tool_name",
    "status": "status",
    "by": "decided_by",
    "cost": "cost_micro_usd",
    "detail": lambda row: " ".join(
        row[key][:200] for key in ("arguments", "observation") if row[key]
    ),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    listing = add_listing(parser, actions, run, STATUSES)
    listing.add_argument("--conversation", type=int, metavar="ID", help="only in this conversation")

    add_id(actions.add("show", read))
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--mode", choices=MODES)
    editing.add_argument(
        "--max-turns", type=int, metavar="N", help="the most turns that it may take"
    )
    editing.add_argument(
        "--limit-usd",
        type=_micro_usd,
        dest="limit_micro_usd",
        metavar="DOLLARS",
        help="the most that it may spend",
    )
    add_id(actions.add("cancel", cancel))
    add_yes(add_id(actions.add("delete", delete)))


def run(args: argparse.Namespace) -> None:
    """List agent runs, the newest first.

    Example:
      cairn agent-runs list --status running
    """
    filters = {"root": args.root, "status": args.status, "conversation_id": args.conversation}
    show_list(args, "agent_runs.list", COLUMNS, **filters)


def read(args: argparse.Namespace) -> None:
    """Show a run and its steps. Only --json has their whole text.

    Example:
      cairn agent-runs show 7
    """
    with Client() as cairn:
        found = cairn.agent_runs.get(id=args.id)
        steps = list(rows(cairn, "agent_steps.list", run_id=args.id))
    show(args, {**found, "steps": steps}, _print_run)


def edit(args: argparse.Namespace) -> None:
    """Change a running run's mode or limits.

    Example:
      cairn agent-runs edit 7 --limit-usd 2.50
    """
    changed = changes(args, "mode", "max_turns", "limit_micro_usd")
    show_call(args, "agent_runs.update", {"id": args.id, **changed})


def cancel(args: argparse.Namespace) -> None:
    """End a run. Its client learns of it at its next step.

    Example:
      cairn agent-runs cancel 7
    """
    show_call(args, "agent_runs.finish", {"id": args.id, "status": "cancelled"})


def delete(args: argparse.Namespace) -> None:
    """Delete a run with its steps.

    Example:
      cairn agent-runs delete 7
    """
    delete_confirmed(args, "agent_runs", lambda row: f"agent run {row['id']} and its steps")


def _print_run(found: Row) -> None:
    print_row(found)
    if found["steps"]:
        print()
        print_rows(STEP_COLUMNS, found["steps"])


def _micro_usd(argument: str) -> int:
    try:
        return round(float(argument.removeprefix("$")) * 1_000_000)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError("write it as 2.50") from None
