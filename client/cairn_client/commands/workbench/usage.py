"""Show how much agents did, and what their runs cost.

Costs and tokens are what clients reported. Days are UTC, and counts are kept for 90 of them.
The tokens of imported conversations have a table of their own. A pipeline's run is counted once,
with its pipeline, even if its agent's transcript was imported too.

Example:
  cairn usage --days 7
  cairn usage --daily
"""

import argparse
import os

from cairn_client import Client
from cairn_client.terminal.arguments import given
from cairn_client.terminal.listing import Columns, Row, print_rows, project_name, show_list
from cairn_client.terminal.output import dollars, print_fields, show

MODEL_COLUMNS: Columns = {
    "runs": "runs",
    "spent": lambda row: dollars(row["spent_micro_usd"]),
    "runs without a cost": "runs_without_cost",
    "tokens in": "input_tokens",
    "tokens out": "output_tokens",
    "model": "model",
}
PIPELINE_COLUMNS: Columns = {
    "runs": "runs",
    "spent": lambda row: dollars(row["spent_micro_usd"]),
    "tokens": "tokens",
    "pipeline": "pipeline_id",
}
TOKEN_COLUMNS: Columns = {
    "day": "day",
    "replies": "replies",
    "tokens in": "input_tokens",
    "of them cached": "cached_tokens",
    "tokens out": "output_tokens",
    "model": "model",
    "project": lambda row: project_name({"workspace_root": row["project"]}),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=int, default=30, metavar="N", help="default: 30")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--daily", action="store_true", help="list each day's counts")
    view.add_argument(
        "--root", type=os.path.abspath, metavar="DIR", help="only this project's spend"
    )
    parser.set_defaults(limit=0)


def run(args: argparse.Namespace) -> None:
    if args.daily:
        show_list(
            args, "usage.list", {"day": "day", "kind": "kind", "count": "count"}, days=args.days
        )
    else:
        query = given(days=args.days, root=args.root)
        with Client() as cairn:
            summary, tokens = cairn.usage.summary(**query), cairn.usage.tokens(**query)["items"]
        show(args, {**summary, "tokens": tokens}, _print_summary)


def _print_summary(summary: Row) -> None:
    counts = {"agent_run": 0, "message": 0} | summary["counts"]
    has_runs = summary["models"] or summary["pipelines"]
    print_fields(
        [
            ("since", summary["since"]),
            *((f"{kind.replace('_', ' ')}s", f"{count:,}") for kind, count in counts.items()),
            ("spent", dollars(summary["spent_micro_usd"]) if has_runs else None),
        ]
    )
    if summary["models"]:
        print()
        print_rows(MODEL_COLUMNS, summary["models"])
    if summary["pipelines"]:
        print()
        print_rows(PIPELINE_COLUMNS, summary["pipelines"])
    if summary["tokens"]:
        print("\nImported conversations:")
        print_rows(TOKEN_COLUMNS, summary["tokens"])
