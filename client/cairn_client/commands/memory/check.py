"""Lint the memory: broken records, and evidence that has changed or gone.

Prints file:line: problem, and exits with 1 for a broken record, for missing evidence, and when it
cannot finish. The evidence of a superseded record is history, and fails no check.
AGENTS.md and other notes get a warning for each path, task, name, command or dependency that has
gone since they named it. That needs no `cairn init`, and writes nothing unless you give --fix.

Example:
  cairn check
  cairn check --fix
  cairn check src/net/retry.py
  cairn check --claims --staged
  cairn check --claims --since origin/main --format github
  cairn check --since origin/main --format markdown
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cairn_client.commands.memory._changes import markdown_of, remarks_on
from cairn_client.commands.memory._display import NO_RECORDS_FOLDER, nearby, source_line
from cairn_client.records import states_text
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.output import note, one_line, print_json
from cairn_client.terminal.waiting import patient_client
from cairn_common.record_view import IMPACTS, Claim, Source, check_text, fate_text, problem_text
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Finding(NamedTuple):
    file: str
    line: int
    text: str
    # As GitHub names it: `error` if it fails the check, and otherwise `warning` or `notice`.
    level: str
    evidence: typed.EvidenceFinding | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--personal", action="store_true", help="your own records too")
    option = parser.add_argument
    option(
        "files",
        nargs="*",
        metavar="FILE",
        help="only the records in these files or folders, and those that cite code there",
    )
    option("--staged", action="store_true", help="only what the staged change touches, as staged")
    option("--since", metavar="REV", help="only what has changed since this branch left REV")
    option("--claims", action="store_true", help="fail too where a change bears on a claim")
    option("--strict", action="store_true", help="fail for all changed evidence too")
    option("--pedantic", action="store_true", help="fail for warnings too")
    option("--fix", action="store_true", help="rewrite the mentions whose new name is certain")
    option("--yes", action="store_true", help="with --fix: do not ask after showing the diff")
    option("--all", action="store_true", help="also list unverifiable and superseded evidence")
    option(
        "--format",
        choices=("text", "github", "markdown"),
        default="text",
        help="github: as annotations; markdown: for a pull request",
    )
    option("--timeout", type=float, metavar="SECONDS", help="fail after so long (default: 900)")
    add_root(parser)


def run(args: argparse.Namespace) -> int:
    params = given(
        paths=[*map(os.path.abspath, args.files)] or None, since=args.since, seconds=args.timeout
    )
    if args.staged:
        params = {"since": "HEAD", "tree": _staged_tree(args.root)} | params
    with patient_client() as cairn:
        for file in (file for file in args.files if not os.path.lexists(file)):
            # A misspelled name must not pass as clean, but a deleted file may still be cited.
            about_it = cairn.memory.check(root=args.root, paths=[os.path.abspath(file)])
            if not (about_it["records"] or about_it["mentions"]):
                os.lstat(file)
        check = partial(cairn.memory.check, root=args.root, team_only=not args.personal, **params)
        report = check()
        if args.fix:
            from cairn_client.commands.memory._fixing import fix_mentions

            asks = sys.stdin.isatty() and not args.yes
            if fix_mentions(report["mentions"], asks=asks, is_json=args.json):
                report = check()
    findings = sorted(_findings(report, args), key=lambda finding: finding[:3])
    if args.json:
        print_json(report)
    elif args.format == "markdown":
        print(markdown_of(report, [*_not_among_changes(findings, report)]), flush=True)
        _print_totals(report)
    else:
        if args.format == "github":
            findings += _settled(report)
        for finding in findings:
            if args.format == "github":
                print(_annotation(finding, report["root"]), flush=True)
            else:
                print(f"{nearby(finding.file, finding.line)}: {finding.text}", flush=True)
        _print_totals(report)
    return int(not report["ok"] or any(finding.level == "error" for finding in findings))


def _staged_tree(root: str) -> str:
    """Run here and not in the daemon: `git commit -a` gives its hooks an index of their own."""
    from cairn_client.runner.git import staged_tree

    # Git names that index relative to the folder that it starts the hook in.
    is_hook = "GIT_INDEX_FILE" in os.environ and root == os.getcwd()
    folder = None if is_hook else root if os.path.isdir(root) else os.path.dirname(root)
    return staged_tree(folder)


def _findings(report: typed.MemoryReport, args: argparse.Namespace) -> Iterator[Finding]:
    for problem in report["problems"]:
        yield Finding(
            problem["file"], problem["line"] or 1, one_line(problem_text(problem)), "error"
        )
    for warning in report["warnings"]:
        text = f"warning: {one_line(problem_text(warning))}"
        level = "error" if args.pedantic else "warning"
        yield Finding(warning["file"], warning["line"] or 1, text, level)
    for dead in report["mentions"]:
        level = "error" if args.pedantic else "warning"
        yield Finding(dead["file"], dead["line"], f"warning: {one_line(fate_text(dead))}", level)
    levels = {"missing": "error", "changed": "error" if args.strict else "warning"}
    for found in report["evidence"]:
        state = found["check"]["state"]
        if args.all or not (found["superseded"] or state == "unverifiable"):
            text = f"evidence {source_line(Source.of(found))}"
            level = "notice" if found["superseded"] else levels.get(state, "notice")
            if args.claims and found["impact"] not in (None, "elsewhere"):
                level = "error"
            yield Finding(found["file"], found["line"], text + _bearing(found), level, found)


def _not_among_changes(findings: list[Finding], report: typed.MemoryReport) -> Iterator[str]:
    shown = {record["file"] for record in report["changes"] or ()}
    for file, line, text, _, found in findings:
        if not (found and found["impact"] and file in shown):
            yield f"{os.path.relpath(file, report['root'])}:{line}: {_COLOUR.sub('', text)}"


def _settled(report: typed.MemoryReport) -> Iterator[Finding]:
    """What the author has decided raises no alarm, but a reviewer should see it at the code."""
    for record in report["changes"] or ():
        for claim in record["claims"]:
            place = claim["place"]
            if claim["outcome"] == "left" or not place or claim["impact"] == "elsewhere":
                continue
            said = f'{record["id"]} says "{claim["text"]}": {claim["outcome"]} here'
            file, line = record["file"], claim["line"] or 1
            if place["file"] and place["line"]:
                file, line = place["file"], place["line"]
            yield Finding(file, line, "; ".join([said, *remarks_on(record, claim)]), "notice")


def _bearing(found: typed.EvidenceFinding) -> str:
    """What the change does to the claims that rest on a source."""
    if found["check"]["state"] != "changed":
        return "".join(f'; for "{one_line(claim["text"])}"' for claim in found["claims"][:3])
    claims = sorted(map(Claim.of, found["claims"]), key=lambda claim: IMPACTS.index(claim.impact))
    told = [f'{claim.verdict}, in "{claim.text}"' for claim in claims if claim.needs_reading]
    if found["impact"] == "elsewhere":
        told = ["away from its claims"]
    return "".join(f"; {one_line(each)}" for each in told)


def _annotation(finding: Finding, root: str) -> str:
    """A workflow command. Changed code is marked at the code, where a pull request shows it."""
    file, text, title = finding.file, finding.text, "Cairn"
    lines = {"line": finding.line}
    if found := finding.evidence:
        check, title = found["check"], f"Cairn: {found['record_id']}"
        record = os.path.relpath(file, root)
        text = f"{record} cites {found['reference']}: {check_text(found['reference'], check)}"
        text += _bearing(found)
        if check["state"] == "changed" and check["file"] and check["first_line"]:
            file = check["file"]
            lines = given(line=check["first_line"], endLine=check["last_line"])
    path = os.path.relpath(file, os.path.realpath(os.getenv("GITHUB_WORKSPACE") or root))
    properties = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {"file": path, **lines, "title": title}.items()
    )
    return f"::{finding.level} {properties}::{_escaped(text)}"


def _escaped(value: object) -> str:
    return one_line(value).replace("%", "%25")


def _print_totals(report: typed.MemoryReport) -> None:
    if report["instruction_files"] and not (report["records_folder"] or report["records"]):
        files = counted(report["instruction_files"], "instruction file")
        note(f"{files}, {counted(len(report['mentions']), 'warning')}.")
        _print_advice(report)
        return
    if not report["records_folder"]:
        note(NO_RECORDS_FOLDER)
    totals = [
        counted(report["records"] - report["superseded"], "record"),
        counted(len(report["problems"]), "problem"),
    ]
    if warnings := len(report["warnings"]) + len(report["mentions"]):
        totals.append(counted(warnings, "warning"))
    sources = states_text(report["sources"])
    note(f"{', '.join(totals)}." + (f" Sources: {sources}." if sources else ""))
    _print_advice(report)


def _print_advice(report: typed.MemoryReport) -> None:
    if fixable := sum(dead["fix"] is not None for dead in report["mentions"]):
        note(f"`cairn check --fix` rewrites {counted(fixable, 'mention')}.")
    for limitation in report["limitations"]:
        note(limitation)
    if report["unchecked"]:
        note("The check is not complete, so it fails.")
    if report["stale"]:
        note(f"`cairn review` goes through {counted(report['stale'], 'stale record')}.")
