"""Run a pipeline on a request. The exit status is 0 only if the run is accepted.

Unless the pipeline turns isolation off, it works in a git worktree of its own,
which `cairn runs merge` or `cairn runs discard` settles afterwards.

Examples:
  cairn run checks.json
  cairn run scout "where are retries configured?" --agent-command claude
  cairn run plan-build-test-review "add a --quiet flag" --dry-run
"""

import argparse
import io
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, TextIO

from cairn_client import Client
from cairn_client.api.typed import PipelinePreview
from cairn_client.commands.pipelines._definitions import print_issues, read_definitions
from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import UsageError, add_root, text_or_stdin
from cairn_client.terminal.output import note, safe, show, styled
from cairn_common.exit_codes import EXIT_INTERRUPTED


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
    parser.add_argument(
        "--agent-command",
        metavar="COMMAND",
        help="claude, codex, droid, or any command that reads a prompt and prints a reply"
        " (default: the setting agent_command)",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the prompts, and run nothing")
    add_root(parser)


def run(args: argparse.Namespace) -> int:
    # Other commands end at a closed pipe, with success. Here the work goes on, to its verdict.
    with (
        redirect_stdout(_IgnoreClosedPipe(sys.stdout)),
        redirect_stderr(_IgnoreClosedPipe(sys.stderr)),
    ):
        return _run(args)


class _IgnoreClosedPipe(io.TextIOWrapper):
    """Writes to a stream's descriptor, and to nowhere once its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        descriptor = io.FileIO(stream.fileno(), "w", closefd=False)
        super().__init__(io.BufferedWriter(descriptor), stream.encoding, stream.errors)

    def write(self, text: str) -> int:
        try:
            super().write(text)
            self.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
        return len(text)


def _run(args: argparse.Namespace) -> int:
    from cairn_client.commands.pipelines._run_report import event_line, print_run
    from cairn_client.runner import agent_commands
    from cairn_client.runner.retrying_client import RetryingClient
    from cairn_client.runner.runner import Runner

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
        agent = agent_commands.choose(cairn, args.agent_command) if preview["agents"] else None
    for definition in preview["agents"]:
        for warning in agent.warnings(definition) if agent else ():
            note(f"warning: {warning}")

    with RetryingClient() as cairn:
        runner = Runner(cairn, choice, agent, lambda event: note(event_line(event)))
        detail = cairn.runs.get(id=runner.carry_out(isolated=preview["isolation"]))
    note("")
    show(args, detail, print_run)
    return EXIT_INTERRUPTED if runner.interrupted else int(detail["run"]["status"] != "accepted")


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
