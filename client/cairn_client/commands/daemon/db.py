"""Back up, check and mend the database.

It holds the only copy of your conversations, runs and tasks, so never delete it. If only search
results look wrong, `cairn sync --rebuild` is enough.

Example:
  cairn db backup ~/cairn-backup.db
  cairn db check
"""

import argparse
import json
import os
import subprocess
import sys
from typing import Any

from cairn_client import CairnError
from cairn_client.service import DAEMON_COMMAND
from cairn_client.terminal.arguments import Actions, UsageError, add_yes, agrees, confirm, given
from cairn_client.terminal.output import note, print_table, safe, show
from cairn_client.terminal.waiting import patient_client, progress
from cairn_common.places import Places, locate
from cairn_common.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("backup", backup).add_argument(
        "path", metavar="PATH", nargs="?", type=os.path.abspath, help="a new file, or a folder"
    )
    actions.add("check", check)
    actions.add("compact", compact)
    restoring = actions.add("restore", restore)
    restoring.add_argument("path", metavar="FILE", nargs="?", type=os.path.abspath)
    restoring.add_argument(
        "--records", action="store_true", help="leave the database, and put back only records"
    )
    for action in (restoring, actions.add("salvage", salvage), actions.add("reset", reset)):
        add_yes(action)


def backup(args: argparse.Namespace) -> None:
    """Copy the database, and your own records, into one verified file while work goes on.

    Example:
      cairn db backup ~/cairn-backup.db
    """
    with patient_client() as cairn, progress("Backing up"):
        made = cairn.db.backup(**given(path=args.path))
    show(args, made, lambda _: print(safe(made["path"])))


def check(args: argparse.Namespace) -> int:
    """Check every page, index and reference. The daemon need not be able to start.

    Of a search index, it compares the counts of rows and words, but not the words themselves.

    Example:
      cairn db check
    """
    with progress("Checking"):
        found = check_database(locate())
    verdict = "ok" if os.path.exists(found["path"]) else "there is no database yet"
    lines = [f"{found['path']}: {problem}" for problem in found["problems"] or [verdict]]
    show(args, found, lambda _: print(safe("\n".join(lines))))
    if not found["ok"] and not only_search_is_damaged(found):
        note("Do not delete it. See `cairn db restore --help` and `cairn db salvage --help`.")
    return 0 if found["ok"] else 1


def compact(args: argparse.Namespace) -> None:
    """Give back free space, and erase what is left of deleted text.

    Example:
      cairn db compact
    """
    with patient_client() as cairn, progress("Compacting"):
        sizes = cairn.db.compact()
    message = f"Compacted {sizes['bytes_before']:,} bytes to {sizes['bytes_after']:,}."
    show(args, sizes, lambda _: note(message))
    if copies := [*cairn.places.backups.glob("*.db"), *cairn.places.home.glob("cairn-*.db")]:
        kept = counted(len(copies), "earlier copy", "earlier copies")
        note(f"{kept} under {cairn.places.home} may still hold deleted text.")


def restore(args: argparse.Namespace) -> None:
    """Put a backup in the database's place, once it has passed its checks.

    The file that it replaces is kept. Personal and global records that are missing are listed, and
    come back too if you agree. Without FILE, the backups in Cairn's folder are listed.

    Example:
      cairn db restore ~/cairn-backup.db
    """
    if args.path is None:
        found = sorted(locate().backups.glob("*.db"), key=os.path.getmtime)
        listed = "".join(f"\n  {safe(path)}" for path in found)
        known = f"; these are here, newest last:{listed}" if found else ""
        raise UsageError(f"name the FILE to restore{known}")
    backup = f"--backup={args.path}"
    missing = [] if args.yes else _list_missing(backup)
    question = f"Put back {counted(len(missing), 'missing record')}, forgotten ones included?"
    if args.records and missing:
        confirm(args, question)
    if args.records:
        with progress("Restoring records"):
            result = _run_offline(locate(), "restore-records", backup)
        show(args, result, _print_records)
        return
    confirm(args, f"Replace the database with {args.path}, and so undo every later change?")
    with_records = args.yes or (missing and agrees(question))
    _replace(args, "restore" if with_records else "restore-database", backup)


def _list_missing(backup: str) -> list[str]:
    with progress("Reading the backup"):
        found = _run_offline(locate(), "restore-preview", backup)
    if found["records"]:
        note("The backup has these personal and global records, which are missing now:")
        for file in found["records"]:
            note(f"  {file}")
    return list(found["records"])


def salvage(args: argparse.Namespace) -> None:
    """Copy the readable rows of a damaged database into a new one, and keep the old file.

    Example:
      cairn db salvage
    """
    if sys.stdin.isatty():  # Nothing readable is lost, so a script needs no --yes.
        confirm(args, "Replace the database with a copy of its readable rows?")
    _replace(args, "salvage")


def reset(args: argparse.Namespace) -> None:
    """Start with an empty database, and keep the old file.

    Example:
      cairn db reset
    """
    confirm(args, "Set aside all conversations, runs, rules, tasks and settings, and start afresh?")
    _replace(args, "reset")


def _replace(args: argparse.Namespace, action: str, *arguments: str) -> None:
    with progress(f"Running {action.partition('-')[0]}"):
        result = _run_offline(locate(), action, *arguments)
    show(args, result, _print_replacement)
    if result["stopped_daemon"]:
        with patient_client() as cairn:
            cairn.daemon.status()


def _print_replacement(result: dict[str, Any]) -> None:
    if tables := [table for table in result.get("tables", ()) if table["rows"] or _losses(table)]:
        rows = [(table["table"], table["rows"], _losses(table)) for table in tables]
        print_table(["TABLE", "ROWS SAVED", "LOSSES"], rows)
    note(f"{result['path']} is ready.")
    if result["kept"]:
        note(f"The old file is kept as {result['kept']}.")
    if result.get("records") or result.get("elsewhere"):
        _print_records(result)


def _print_elsewhere(result: dict[str, Any]) -> None:
    for former, file in result["elsewhere"].items():
        note(f"Left out {former}, which is now {file}.")


def _print_records(result: dict[str, Any]) -> None:
    _print_elsewhere(result)
    for file in result["records"]:
        print(safe(file))
    note(f"Put back {counted(len(result['records']), 'missing record')}.")


def _losses(table: dict[str, Any]) -> str:
    losses = [
        table["damaged"] and "some pages were unreadable",
        table["dropped"] and f"{counted(table['dropped'], 'row')} dropped",
        table["stand_ins"] and f"{counted(table['stand_ins'], 'lost row')} replaced by blanks",
    ]
    return "; ".join(filter(None, losses))


def _run_offline(places: Places, action: str, *arguments: str) -> dict[str, Any]:
    """Runs `cairnd --offline`, which works on a database that no daemon has open."""
    done = subprocess.run(
        [*DAEMON_COMMAND, "--offline", action, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"CAIRN_HOME": str(places.home)},
    )
    if done.returncode:
        reason = done.stderr.strip().removeprefix("cairnd: ")
        raise CairnError(reason or f"cairnd exited with {done.returncode}")
    return dict(json.loads(done.stdout))


def check_database(places: Places) -> dict[str, Any]:
    """Ask the daemon if one runs, and start none."""
    if not places.is_locked():
        return _run_offline(places, "check")
    with patient_client(start=False) as cairn:
        return dict(cairn.db.check())


def only_search_is_damaged(found: dict[str, Any]) -> bool:
    """The index can be rebuilt, as the problem's text says, so no backup is needed."""
    return all(problem.startswith("the search index ") for problem in found["problems"])
