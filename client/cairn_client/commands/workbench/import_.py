"""Bring in your history from coding agents, ChatGPT, Nexora or Cairn.

Each PATH is a file, a folder or ChatGPT's zip archive. Credentials are masked. A transcript that
was imported before adds only its new messages; an export is always a new conversation.

Example:
  cairn import ~/.claude/projects ~/.codex/sessions
  cairn import --follow ~/.gemini/tmp --exclude ~/src/private
  cairn import --dry-run ~/Downloads/chatgpt-export.zip
"""

import argparse
import os
import re
from contextlib import ExitStack
from pathlib import Path

from cairn_agents import AGENTS
from cairn_client import Client
from cairn_client.commands.memory._waiting import note_waiting
from cairn_client.terminal.arguments import UsageError, given
from cairn_client.terminal.listing import Row
from cairn_client.terminal.output import local_time, note, one_line, print_json
from cairn_client.terminal.waiting import patient_client, progress
from cairn_common.characters import printable
from cairn_common.wording import counted

REMARKS_SHOWN = 10

_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")


def configure(parser: argparse.ArgumentParser) -> None:
    kept = (f"{each.title} ~/{each.transcripts}" for each in AGENTS.values() if each.transcripts)
    where = f"where agents keep theirs: {', '.join(kept)}"
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help=where)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="check and count, storing nothing")
    mode.add_argument(
        "--follow", action="store_true", help="keep up with these folders from now on"
    )
    mode.add_argument("--unfollow", action="store_true", help="stop that; what is stored stays")
    mode.add_argument("--include", action="store_true", help="lift these projects' exclusions")
    parser.add_argument(
        "--exclude",
        action="append",
        type=os.path.abspath,
        metavar="DIR",
        help="with --follow, one more project to leave out of every import; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    if args.exclude and not args.follow:
        raise UsageError("--exclude goes with --follow")
    if args.follow or args.unfollow or args.include:
        _change_following(args)
        return 0
    with ExitStack() as stack:
        inputs = [_input(path, stack) for path in args.paths]
        cairn = stack.enter_context(patient_client())
        advance = stack.enter_context(progress("Importing"))
        report = cairn.call(
            "imports.read_files",
            {"inputs": inputs, "dry_run": args.dry_run, "progress": True},
            on_event=lambda event: advance(event["data"]["done"], event["data"]["total"]),
        )
    if args.json:
        print_json(report)
    else:
        _note_some("passed over ", report["passed_over"])
        _note_some("", report["warnings"])
        if report["files"] or not report["errors"]:
            _print_totals(report)
    for error in report["errors"]:
        note(f"cairn: {error['path']}: {error['message']}")
    if report["messages_added"] and not (args.dry_run or args.json):
        note_waiting()
    return 1 if report["errors"] else 0


def _input(path: Path, stack: ExitStack) -> dict[str, str]:
    """The daemon cannot open this process's descriptors, so it gets a copy of what one holds."""
    readable = path.absolute()
    if _OWN_DESCRIPTOR.fullmatch(str(readable)) and (path.is_file() or path.is_fifo()):
        # Here, because `cairn --help` imports every command.
        import shutil
        import tempfile

        readable = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
        with path.open("rb") as source, readable.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return {"path": readable.as_uri(), "name": printable(str(path))}


def _change_following(args: argparse.Namespace) -> None:
    with Client() as cairn:
        for path in map(os.path.abspath, args.paths):
            if args.follow:
                folder = cairn.imports.follow(path=path, **given(exclude=args.exclude))
                waiting = "" if os.path.isdir(path) else ", once it exists"
                note(f"Following {one_line(path)}{waiting}. `cairn status` shows how far it is.")
                note("Once it is read, `cairn inbox` offers what in it may be worth keeping.")
                if folder["starts_at"]:
                    note(
                        f"What was said before {local_time(folder['starts_at'])} is left out,"
                        " because Cairn 0.1.0 kept no note of what you deleted. `cairn import"
                        " FOLDER` brings all of it, including anything that you deleted."
                    )
            elif args.include:
                cairn.imports.include(path=path)
                note(f"No longer excluding {one_line(path)}.")
            else:
                cairn.imports.unfollow(path=path)
                note(f"No longer following {one_line(path)}.")
        if args.json:
            print_json(cairn.imports.following())


def _note_some(lead: str, remarks: list[Row]) -> None:
    for remark in remarks[:REMARKS_SHOWN]:
        note(f"{lead}{remark['path']}: {remark['message']}")
    if len(remarks) > REMARKS_SHOWN:
        note(f"... and {counted(len(remarks) - REMARKS_SHOWN, 'more file')}; --json lists them")


def _print_totals(report: Row) -> None:
    added, masked = ("Would add", "Would mask") if report["dry_run"] else ("Added", "Masked")
    places = [counted(report["conversations_added"], "new conversation")]
    if report["conversations_updated"]:
        places.append(counted(report["conversations_updated"], "known one"))
    lines = [
        f"{added} {counted(report['messages_added'], 'message')} in {' and '.join(places)},"
        f" from {counted(report['files'], 'file')}."
    ]
    if count := report.get("activity_files"):
        files = counted(count, "file")
        lines.append(f"Subagents' work or titles in {files} count for their conversations.")
    if report["messages_known"]:
        lines.append(f"Already stored: {counted(report['messages_known'], 'message')}.")
    if report["redactions"]:
        lines.append(f"{masked} {counted(report['redactions'], 'credential')}.")
    if report["lines_not_understood"]:
        lines.append(f"Not understood: {counted(report['lines_not_understood'], 'line')}.")
    print(*lines, sep="\n", flush=True)
