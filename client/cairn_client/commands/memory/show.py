"""Show one record, with a diff of any evidence that has changed.

Example:
  cairn show decision-retry-backoff-20260301
"""

import argparse
from typing import TYPE_CHECKING

from cairn_client import Client
from cairn_client.commands.memory._display import INDENT, diff_lines, headline, nearby, source_line
from cairn_client.commands.memory._options import record_name
from cairn_client.records import body_text, fate_text, problem_text, relation_text
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import one_line, print_fields, print_json, safe, styled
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
    lines = [
        one_line(f"{run['id']} {run['pipeline_id']} {run['status']}: {run['request'][:80]}")
        + styled(" (an earlier version)", "dim") * (run["content_hash"] != record["content_hash"])
        for run in runs[:RUNS_SHOWN]
    ]
    if earlier := runs[RUNS_SHOWN:]:
        lines.append(styled(f"and {counted(len(earlier), 'earlier run')}; see --json", "dim"))
    _print_section("Given to runs", lines)


def _print_record(record: "MemoryRecord", times_given: int) -> None:
    print(headline(record))
    print_fields(
        [
            ("id", one_line(record["id"])),
            ("file", nearby(record["file"])),
            ("status", one_line(record.get("stated_status") or record["status"])),
            ("updated", record["updated"] or record["created"]),
            ("tags", one_line(", ".join(record["tags"])) or None),
            ("given", f"{counted(times_given, 'time')} to agents" if times_given else None),
        ]
    )
    print("\n" + safe(body_text(record)))
    evidence = []
    for source in record["sources"]:
        evidence.append(f"{styled(one_line(source['id']), 'dim')} {source_line(source)}")
        evidence += (INDENT + line for line in diff_lines(source["check"]))
    _print_section("Evidence", evidence)
    dead = [f"line {each['line']}: {fate_text(each)}" for each in record.get("dead_mentions", ())]
    _print_section("Out of date", [*map(one_line, dead)])
    _print_section("Relations", [one_line(relation_text(each)) for each in record["relations"]])
    rivalries = [each["reason"] for each in record["conflicts"] if each.get("rivals")]
    _print_section("Conflicts", [*map(one_line, rivalries)])
    problems = [f"line {each['line']}: {problem_text(each)}" for each in record["problems"]]
    _print_section("Problems", [*map(one_line, problems)])


def _print_section(heading: str, lines: list[str]) -> None:
    if lines:
        print("\n" + styled(heading, "bold"), *(INDENT + line for line in lines), sep="\n")
