"""Runs a run's commands, each under a keeper that the daemon knows of."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from cairn_client.client import Client
from cairn_client.runner.git import sendable, user_environment
from cairn_common.cutting import LEEWAY, safe_cut
from cairn_common.processes import end_tree

# Even when every byte needs an escape in JSON, a report stays within one frame.
KEPT_BYTES = 2 << 20


@dataclass(frozen=True)
class Finished:
    code: int
    timed_out: bool
    output: str
    # An agent's reply is its stdout alone. A command's stderr is part of `output`.
    stderr: str


@dataclass(frozen=True)
class Children:
    cairn: Client
    run_id: int
    directory: Path

    def run(
        self,
        kind: Literal["agent", "command"],
        argv: Sequence[str],
        timeout_ms: int | None,
        variables: Mapping[str, str],
        stdin: bytes = b"",
    ) -> Finished:
        # A pipe could fill up, or be held open by a grandchild that lingers. A file cannot.
        with ExitStack() as stack:
            given, output, errors = (
                stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)
            )
            given.write(stdin)
            given.seek(0)
            held, lifeline = socket.socketpair()
            keep = [sys.executable, "-P", "-m", "cairn_client.runner.keeper"]
            with held, lifeline:
                keeper = subprocess.Popen(
                    [*keep, str(held.fileno()), self.directory, *argv],
                    stdin=given,
                    stdout=output,
                    stderr=errors if kind == "agent" else output,
                    env=user_environment() | dict(variables),
                    pass_fds=[held.fileno()],
                    start_new_session=True,
                )
                # Whatever happens next, the lifeline closes and the keeper clears up.
                stack.callback(keeper.wait)
                held.close()
                process = self.cairn.processes.register(
                    run_id=self.run_id,
                    pid=keeper.pid,
                    kind=kind,
                    command=sendable(shlex.join(argv)),
                )
                # Wait until the command has started, so that its timeout counts only its own time.
                with suppress(ConnectionError):
                    lifeline.sendall(b"!")
                    lifeline.recv(1)
                with suppress(subprocess.TimeoutExpired):
                    keeper.wait(timeout_ms and timeout_ms / 1000)
                timed_out = keeper.returncode is None
            if keeper.wait() < 0:
                end_tree(keeper.pid, process["start_time"])
            self.cairn.processes.release(id=process["id"])
            return Finished(keeper.returncode, timed_out, _end_of(output), _end_of(errors))


def _end_of(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - KEPT_BYTES, 0))
    text = file.read(KEPT_BYTES).decode(errors="replace").replace("\0", "\ufffd")
    if size <= KEPT_BYTES:
        return text
    # The text may start inside a credential. So cut later, where `safe_cut` sees whole ones.
    return f"[earlier output left out]\n{text[safe_cut(text, 2 * LEEWAY) :]}"
