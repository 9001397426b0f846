"""Give a project a memory, starting with the notes that it already has.

Creates .agent-memory/records/, finds instruction files, rules and ADRs, includes them in a new
.agent-memory/cairn.toml, and tells which of them mention code that is gone.

Example:
  cairn init
  cairn init --bare
"""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from cairn_agents import HOOKED
from cairn_client.commands.memory._display import nearby
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.output import one_line, print_json, styled
from cairn_client.terminal.waiting import patient_client
from cairn_common.record_view import fate_text
from cairn_common.wording import counted, first_few

if TYPE_CHECKING:
    from cairn_client.api import typed

PLACES_SHOWN = 4
MENTIONS_SHOWN = 5
NEXT_STEP = "Next, connect your agent: cairn setup {} (or {})"
NO_NOTES = """
Any Markdown file there is searched as soon as it is saved. Commit the folder with your code.

  cairn remember "Retries back off" --source src/net/retry.py:12-30
  cairn search "how do retries work?"

To search other docs too, put this in .agent-memory/cairn.toml:

  include = ["README.md", "docs/**"]"""

_NOUNS = {"instructions": "instruction file", "rules": "rule", "decisions": "ADR file"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bare", action="store_true", help="do not look for existing notes")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with patient_client() as cairn:
        result = cairn.memory.init(root=args.root, **given(find_notes=not args.bare or None))
        notes = result.get("notes")
        report = cairn.memory.check(root=result["root"]) if notes else None
    if args.json:
        print_json({**result, "mentions": report["mentions"] if report else []})
        return
    print(f"{'Created' if result['created'] else 'Found'} {nearby(result['records_folder'])}/")
    if report:
        _print_notes(result)
        _print_mentions(report, notes)
    else:
        print(NO_NOTES)
    first, *others = HOOKED
    print("\n" + NEXT_STEP.format(first, ", ".join(others)))


def _print_notes(result: typed.Initialised) -> None:
    config = nearby(os.path.join(os.path.dirname(result["records_folder"]), "cairn.toml"))
    print(f"{'Wrote' if result['config_created'] else 'Kept'} {config}. The project has:")
    for kind, noun in _NOUNS.items():
        if found := [each for each in result["notes"] if each["kind"] == kind]:
            places = [each["path"] + ("" if kind == "instructions" else "/") for each in found]
            print(f"  {counted(sum(each['files'] for each in found), noun)}: {_listed(places)}")
    if left_out := [f'"{each["include"]}"' for each in result["notes"] if not each["included"]]:
        print(f"Not searched until you add them to its `include`: {_listed(left_out)}")


def _print_mentions(report: typed.MemoryReport, notes: list[typed.FoundNotes]) -> None:
    # Agents read instructions and rules every day, so those matter most.
    daily = tuple(f"{report['root']}/{n['path']}" for n in notes if n["kind"] != "decisions")
    dead = sorted(report["mentions"], key=lambda each: not each["file"].startswith(daily))
    if dead:
        heading = f"Out of date: {counted(len(dead), 'mention')} of code that is gone"
        print("\n" + styled(heading, "bold", "yellow"))
    elif not report["limitations"]:
        print(f"\nChecked {counted(report['records'], 'file')}: none mentions code that is gone.")
    for each in dead[:MENTIONS_SHOWN]:
        print(f"  {nearby(each['file'], each['line'])}: {one_line(fate_text(each))}")
    if len(dead) > MENTIONS_SHOWN:
        print(f"  and {len(dead) - MENTIONS_SHOWN:,} more, which `cairn check` lists")
    for limitation in report["limitations"]:
        print(one_line(limitation))
    if problems := len(report["problems"]):
        print(f"`cairn check` also has {counted(problems, 'problem')} with how files are written.")


def _listed(names: list[str]) -> str:
    return one_line(first_few([*dict.fromkeys(names)], PLACES_SHOWN))
