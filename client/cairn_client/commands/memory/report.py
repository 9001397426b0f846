"""Write one HTML page that shows the whole memory and its health.

The page needs no other file and makes no request, so it can be mailed or kept by CI. It holds the
records' claims and diffs of the cited code, and never a conversation's text.

Example:
  cairn report --open
  cairn report --activity --output memory.html
"""

import argparse
import sys
from pathlib import Path

from cairn_client.terminal.arguments import UsageError, add_root
from cairn_client.terminal.destination import write_output
from cairn_client.terminal.output import note, print_json, safe
from cairn_client.terminal.waiting import patient_client, progress
from cairn_common.wording import counted

DEFAULT_FILE = "cairn-report.html"


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "-o",
        "--output",
        type=Path,
        default=DEFAULT_FILE,
        metavar="FILE",
        help=f"- is stdout (default: {DEFAULT_FILE})",
    )
    option("--open", action="store_true", help="show it in your browser")
    option("--since", metavar="REV", help="lead with what has changed since, as for a pull request")
    option("--activity", action="store_true", help="add pipeline runs, and tokens by day")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    # `cairn --help` and Tab import every command, and should not wait for Jinja.
    import webbrowser

    from cairn_client.report.activity import read_activity
    from cairn_client.report.memory import read_memory
    from cairn_client.report.page import render

    to_stdout = args.output == Path("-")
    if to_stdout and (args.open or args.json):
        raise UsageError("--open and --json need a file; give its name to --output")
    with patient_client() as cairn, progress("Checking the evidence"):
        cairn.team_only = True  # A report is made to be passed on.
        memory = read_memory(
            cairn, args.root, [DEFAULT_FILE, str(args.output.resolve())], args.since
        )
        page = render(memory, read_activity(cairn, args.root) if args.activity else None)
    if to_stdout:
        sys.stdout.buffer.write(page.encode())
        return
    write_output(args, [page])
    file, records, stale = args.output.absolute(), len(memory["records"]), memory["review"]["total"]
    if args.json:
        print_json({"file": str(file), "records": records, "stale": stale})
    else:
        print(safe(args.output))
        note(f"{counted(records, 'record')}, {stale:,} stale.")
    if args.open and not webbrowser.open(file.as_uri()):
        note("No browser was found. Open the file yourself, or name a browser in $BROWSER.")
