"""Track technical debt, by hand or from a linter's findings.

Example:
  ruff check --output-format sarif | cairn debt import -
  cairn debt edit 5 --status wontfix
"""

import argparse
import json
import sys
from pathlib import Path

from cairn_client.commands.workbench._options import add_id, add_listing, add_scope, changes, scope
from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import Actions, add_yes, given
from cairn_client.terminal.listing import (
    Columns,
    Row,
    delete_confirmed,
    project_name,
    show_call,
    show_list,
)
from cairn_common.wording import counted

STATUSES = ("open", "accepted", "fixed", "wontfix")
SEVERITIES = ("info", "warning")
COLUMNS: Columns = {
    "id": "id",
    "status": "status",
    "severity": "severity",
    "project": project_name,
    "location": lambda row: _places(row),
    "rule": "rule",
    "title": "title",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    listing = add_listing(parser, actions, run, STATUSES)
    listing.add_argument("--severity", choices=SEVERITIES)
    listing.add_argument("--source", choices=("audit", "manual"))

    add_id(actions.add("show", read))
    adding = actions.add("add", add)
    adding.add_argument("title", metavar="TITLE")
    add_scope(adding)
    editing = add_id(actions.add("edit", edit))
    editing.add_argument("--title", help="a new title")
    editing.add_argument("--status", choices=STATUSES)
    for one in (adding, editing):
        one.add_argument("--severity", choices=SEVERITIES)
        one.add_argument("--location", metavar="PATH[:LINE]", help="where in the code")
        one.add_argument("--note", help="a remark to keep with it")
    add_yes(add_id(actions.add("delete", delete)))
    importing = actions.add("import", import_audit)
    importing.add_argument("file", metavar="FILE", help="SARIF or a JSON list; - reads stdin")
    add_scope(importing)


def run(args: argparse.Namespace) -> None:
    """List debt, the oldest first.

    Example:
      cairn debt list --root . --status open
    """
    filters = {name: getattr(args, name) for name in ("root", "status", "severity", "source")}
    show_list(args, "debt.list", COLUMNS, **filters)


def read(args: argparse.Namespace) -> None:
    """Show one item.

    Example:
      cairn debt show 5
    """
    show_call(args, "debt.get", {"id": args.id})


def add(args: argparse.Namespace) -> None:
    """Note a piece of debt.

    Example:
      cairn debt add "The pool has no timeout" --location src/db/pool.py:40
    """
    item = given(title=args.title, severity=args.severity, location=args.location, note=args.note)
    show_call(args, "debt.create", given(**item, root=scope(args)))


def edit(args: argparse.Namespace) -> None:
    """Triage or change an item.

    Example:
      cairn debt edit 5 --status accepted --note "Until the rewrite."
    """
    changed = changes(args, "title", "status", "severity", "location", "note")
    show_call(args, "debt.update", {"id": args.id, **changed})


def delete(args: argparse.Namespace) -> None:
    """Delete an item. The next audit brings a finding back; `wontfix` silences it.

    Example:
      cairn debt delete 5
    """
    delete_confirmed(args, "debt", lambda row: f"the item {row['title']!r}")


def import_audit(args: argparse.Namespace) -> None:
    """Add an audit's new findings. Known ones keep their triage.

    Example:
      cairn debt import results.sarif
    """
    data = sys.stdin.buffer.read() if args.file == "-" else Path(args.file).read_bytes()
    try:
        findings = json.loads(data, parse_constant=lambda _nan: None)
    except (ValueError, RecursionError) as error:
        raise CairnError(f"{args.file} is not JSON ({error}); nothing was imported") from None
    if not isinstance(findings, list | dict):
        raise CairnError(f"{args.file} is neither a list of findings nor a SARIF log")
    show_call(args, "debt.import", given(findings=findings, root=scope(args)), _print_outcome)


def _places(item: Row) -> str | None:
    location: str | None = item["location"]
    path, _, line = (location or "").rpartition(":")
    if line.isdecimal() and item["lines"]:
        return f"{path}:{','.join(map(str, item['lines']))}"
    return location


def _print_outcome(outcome: Row) -> None:
    print(f"Added {counted(outcome['added'], 'finding')}; {outcome['known']:,} known already.")
