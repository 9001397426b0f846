"""What `cairn run` and `cairn runs resume` share: the agent, the log and the exit status."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from cairn_client import Client
from cairn_client.commands.pipelines._run_report import event_line, print_run
from cairn_client.runner import agent_commands
from cairn_client.runner.retrying_client import RetryingClient
from cairn_client.runner.runner import Runner
from cairn_client.terminal.output import note, show
from cairn_common.exit_codes import EXIT_INTERRUPTED


def add_agent_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent-command",
        metavar="COMMAND",
        help=f"{', '.join(agent_commands.PRESETS)},"
        " or any command that reads a prompt and prints a reply"
        " (default: the setting agent_command)",
    )


def run_to_end(
    args: argparse.Namespace, agents: Sequence[Mapping[str, Any]], work: Callable[[Runner], int]
) -> int:
    """`work` returns the run's id. This returns the exit status."""
    with Client() as cairn:
        agent = agent_commands.choose(cairn, args.agent_command) if agents else None
    for definition in agents:
        for warning in agent.warnings(definition) if agent else ():
            note(f"warning: {warning}")
    with RetryingClient() as cairn:
        runner = Runner(cairn, agent, lambda event: note(event_line(event)))
        detail = cairn.runs.get(id=work(runner))
    note("")
    show(args, detail, print_run)
    return EXIT_INTERRUPTED if runner.interrupted else int(detail["run"]["status"] != "accepted")


@contextmanager
def outliving_closed_pipes() -> Iterator[None]:
    """Other commands end at a closed pipe, with success. A run goes on, to its verdict."""
    with (
        redirect_stdout(_IgnoreClosedPipe(sys.stdout)),
        redirect_stderr(_IgnoreClosedPipe(sys.stderr)),
    ):
        yield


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
