"""Lint the memory: broken records, and evidence that has changed or gone.

Prints file:line: problem, and exits with 1 for a broken record or missing evidence.
The evidence of a superseded record is history, and fails no check.

Example:
  cairn check
  cairn check --strict
"""

import argparse
import os
from typing import TYPE_CHECKING

from cairn_client.commands.memory._display import NO_RECORDS_FOLDER, evidence_line, nearby
from cairn_client.records import problem_text
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.output import counted, note, one_line, print_json
from cairn_client.terminal.waiting import patient_client

if TYPE_CHECKING:
    from cairn_client.api.typed import MemoryReport


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="only these files or folders")
    parser.add_argument("--strict", action="store_true", help="fail for changed evidence too")
    parser.add_argument(
        "--all", action="store_true", help="also list unverifiable and superseded evidence"
    )
    add_root(parser)


def run(args: argparse.Namespace) -> int:
    for file in args.files:
        os.lstat(file)  # A misspelled name must not pass as a clean record.
    paths = [*map(os.path.abspath, args.files)] or None
    with patient_client() as cairn:
        report = cairn.memory.check(root=args.root, **given(paths=paths))
    if args.json:
        print_json(report)
    else:
        _print_report(report, args.all)
    states = {found["check"]["state"] for found in report["evidence"] if not found["superseded"]}
    return 0 if report["ok"] and not (args.strict and "changed" in states) else 1


def _print_report(report: "MemoryReport", lists_all: bool) -> None:
    findings = [
        (problem["file"], problem["line"] or 1, one_line(problem_text(problem)))
        for problem in report["problems"]
    ]
    findings += (
        (
            found["file"],
            found["line"],
            f"evidence {evidence_line(found['reference'], found['check'])}",
        )
        for found in report["evidence"]
        if lists_all or not (found["superseded"] or found["check"]["state"] == "unverifiable")
    )
    for file, line, text in sorted(findings):
        print(f"{nearby(file, line)}: {text}", flush=True)
    if not report["records_folder"]:
        note(NO_RECORDS_FOLDER)
    sources = ", ".join(f"{count:,} {state}" for state, count in report["sources"].items() if count)
    totals = (
        f"{counted(report['records'], 'record')}, {counted(len(report['problems']), 'problem')}."
    )
    note(f"{totals} Sources: {sources}." if sources else totals)
