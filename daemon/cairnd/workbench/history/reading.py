"""Importing files. A short-lived worker parses them, so that the daemon stays small and quick."""

import json
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any
from urllib.parse import unquote

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import Field

from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.checkouts import require_absolute
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.rpc.envelope import event_notification
from cairnd.rpc.errors import Busy, Cancelled, Internal, rebuilt

GONE_POLL_SECONDS = 0.1

methods = Methods()


class Input(Params):
    path: Annotated[
        str, Field(description="An absolute path, or a `file://` URI, which can spell any name.")
    ]
    name: Annotated[str | None, Field(description="What the report calls it.")] = None


class Inputs(Params):
    inputs: Annotated[list[Input], Field(description="Files, folders or ChatGPT's zip archives.")]
    dry_run: bool = False
    progress: Annotated[
        bool, Field(description="Push events of the topic `progress`, with `{done, total}` bytes.")
    ] = False


class FileProblem(Result):
    path: str
    message: str


class ImportReport(Result):
    dry_run: bool
    files: int
    conversations_added: int
    conversations_updated: int
    conversations_unchanged: int
    messages_added: int
    messages_known: int
    redactions: int
    lines_not_understood: int
    conversation_ids: Annotated[list[int], Field(description="Those added or updated.")]
    passed_over: list[FileProblem]
    warnings: list[FileProblem]
    errors: list[FileProblem]


@methods.action("imports.read_files", writes=True)
async def read_files(call: Call, params: Inputs) -> ImportReport:
    """Import transcripts and exports from files. A fault costs its own conversation or file.

    Closing the connection stops it, and the conversations that were finished stay.
    """
    job = {
        "inputs": [(_local_path(one.path), one.name) for one in params.inputs],
        "dry_run": params.dry_run,
        "retry_key": call.attempt and call.attempt.key_hash.hex(),
    }
    async with running_worker(call.daemon, job) as (worker, receive):
        stop_watching = call.peer.start(lambda: _stop_when_unwanted(call, worker))
        try:
            while progress := (reply := await receive()).get("progress"):
                if params.progress and not call.peer.is_behind:
                    call.peer.send(event_notification("progress", progress))
        finally:
            stop_watching()
    if "report" in reply:
        return ImportReport.model_validate(reply["report"])
    if call.daemon.stopping.is_set():
        raise Busy("the daemon is stopping; the same request goes on with the import")
    if call.peer.is_gone:
        raise Cancelled("the client has gone")
    if "error" in reply:
        raise rebuilt(reply["error"])
    raise Internal(f"the process that reads the files ended early, with status {worker.returncode}")


@asynccontextmanager
async def running_worker(
    daemon: Daemon, job: dict[str, Any]
) -> AsyncIterator[tuple[Process, Callable[[], Awaitable[dict[str, Any]]]]]:
    """The worker, and a function that gives its next reply, which is empty once it has ended."""
    command = [sys.executable, "-P", "-m", "cairnd.transcripts.worker", str(daemon.places.home)]
    async with await anyio.open_process(command, stderr=None, start_new_session=True) as worker:
        assert worker.stdin and worker.stdout
        replies = BufferedByteReceiveStream(worker.stdout)

        async def receive() -> dict[str, Any]:
            with suppress(anyio.IncompleteRead):
                return dict(json.loads(await replies.receive_until(b"\n", limits.REPLY_BYTES)))
            return {}

        await worker.stdin.send(json.dumps(job).encode())
        await worker.stdin.aclose()
        yield worker, receive


async def _stop_when_unwanted(call: Call, worker: Process) -> None:
    while not (call.peer.is_gone or call.daemon.stopping.is_set()):
        await anyio.sleep(GONE_POLL_SECONDS)
    # An interrupted worker discards what it has staged. A killed one leaves that for the retry.
    with suppress(ProcessLookupError):
        worker.send_signal(signal.SIGKILL if call.daemon.stopping.is_set() else signal.SIGINT)


def _local_path(path: str) -> str:
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"), errors="surrogateescape")
    require_absolute(path, "inputs")
    return path
