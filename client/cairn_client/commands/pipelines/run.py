"""Run a pipeline on a request. The exit status is 0 only if the run is accepted.

Unless the pipeline turns isolation off, it works in a git worktree of its own,
which `cairn runs merge` or `cairn runs discard` settles afterwards.

Examples:
  cairn run checks.json
  cairn run scout "where are retries configured?" --agent-command claude
  cairn run plan-build-test-review "add a --quiet flag" --dry-run
"""

import argparse
from typing import Any

from cairn_client import Client
from cairn_client.api.typed import PipelinePreview
from cairn_client.commands.pipelines._definitions import print_issues, read_definitions
from cairn_client.commands.pipelines._running import (
    add_agent_command,
    outliving_closed_pipes,
    run_to_end,
)
from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import UsageError, add_root, text_or_stdin
from cairn_client.terminal.output import safe, show, styled


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE", help="a pipeline's id, or a JSON file")
    parser.add_argument(
        "request",
        nargs="?",
        type=text_or_stdin,
        default="",
        metavar="REQUEST",
        help="what to do, or - to read stdin",
    )
    add_agent_command(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the prompts, and run nothing")
    add_root(parser)


@outliving_closed_pipes()
def run(args: argparse.Namespace) -> int:
    choice = {"root": args.root, "request": args.request, **_chosen_pipeline(args.pipeline)}
    with Client() as cairn:
        preview: PipelinePreview = cairn.call("pipelines.preview", choice)
        if args.dry_run:
            # What the project still lacks stops a run, but not a look at its prompts.
            print_issues({**issue, "level": "warning"} for issue in preview["issues"])
            show(args, preview, _print_preview)
            return 0
        print_issues(preview["issues"])
        if any(issue["level"] == "error" for issue in preview["issues"]):
            return 1
    isolated = preview["isolation"]
    return run_to_end(
        args, preview["agents"], lambda runner: runner.start(choice, isolated=isolated)
    )


def _chosen_pipeline(name: str) -> dict[str, Any]:
    # An id has no dot and no slash, so a file named like an id does not hide it.
    if "." not in name and "/" not in name:
        return {"pipeline_id": name}
    definitions = read_definitions(name)
    if len(definitions) != 1:
        raise UsageError(
            f"{name} holds {len(definitions)} pipelines;"
            " save them with `cairn pipelines import`, then run one by its id"
        )
    if not isinstance(definitions[0], dict):
        raise CairnError(f"{name} must hold a pipeline, which is a JSON object")
    return {"pipeline": definitions[0]}


def _print_preview(preview: PipelinePreview) -> None:
    for phase in preview["phases"]:
        heading = f"=== {phase['name']} ({phase['owner']}) {phase['description']}"
        print(styled(heading.rstrip(), "bold"))
        print(safe(phase["text"]).rstrip(), end="\n\n")
