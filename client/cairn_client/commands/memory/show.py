"""Show one record, with a diff of any evidence that has changed.

Example:
  cairn show decision-retry-backoff-20260301
"""

import argparse
from typing import TYPE_CHECKING

from cairn_client import Client
from cairn_client.commands.memory._display import (
    INDENT,
    claim_lines,
    diff_lines,
    headline,
    nearby,
    source_line,
)
from cairn_client.commands.memory._options import record_name
from cairn_client.records import body_text, relation_text
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import one_line, print_fields, print_json, safe, styled
from cairn_common.record_view import RecordView, problem_text
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api.typed import MemoryRecord

RUNS_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's id, or its file")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        record = cairn.memory.get(root=args.root, id=record_name(args.id))
        runs = list(rows(cairn, "runs.for_record", root=args.root, record_id=record["id"]))
        times = cairn.hooks.uses(root=args.root, record_id=record["id"])["times_given"]
    if args.json:
        print_json({**record, "runs": runs, "times_given": times})
        return
    _print_record(record, times)
    outdated = styled(" (an earlier version)", "dim")
    lines = [
        one_line(f"{run['id']} {run['pipeline_id']} {run['status']}: {run['request'][:80]}")
        + ("" if run["content_hash"] == record["content_hash"] else outdated)
        for run in runs[:RUNS_SHOWN]
    ]
    if earlier := runs[RUNS_SHOWN:]:
        lines.append(styled(f"and {counted(len(earlier), 'earlier run')}; see --json", "dim"))
    _print_section("Given to runs", lines)


def _print_record(record: "MemoryRecord", times_given: int) -> None:
    view = RecordView(record)
    print(headline(view))
    print_fields(
        [
            ("id", one_line(record["id"])),
            ("file", nearby(record["file"])),
            ("status", one_line(record["stated_status"] or record["status"])),
            ("updated", view.date),
            ("tags", one_line(", ".join(record["tags"])) or None),
            ("given", f"{counted(times_given, 'time')} to agents" if times_given else None),
        ]
    )
    print("\n" + safe(body_text(record)))
    evidence = []
    for source in view.sources:
        evidence.append(f"{styled(one_line(source.id), 'dim')} {source_line(source)}")
        evidence += (INDENT + line for line in diff_lines(source))
    judged = [claim for claim in view.worst_first() if claim.impact]
    _print_section("Impact", [line for claim in judged for line in claim_lines(claim)])
    _print_section("Evidence", evidence)
    _print_section("Out of date", [*map(one_line, view.out_of_date())])
    _print_section("Relations", [one_line(relation_text(each)) for each in record["relations"]])
    rivalries = [each["reason"] for each in record["conflicts"] if each["rivals"]]
    _print_section("Conflicts", [*map(one_line, rivalries)])
    problems = [f"line {each['line']}: {problem_text(each)}" for each in record["problems"]]
    _print_section("Problems", [*map(one_line, problems)])


def _print_section(heading: str, lines: list[str]) -> None:
    if lines:
        print("\n" + styled(heading, "bold"), *(INDENT + line for line in lines), sep="\n")
