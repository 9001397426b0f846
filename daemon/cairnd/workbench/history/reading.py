"""Importing files. A short-lived worker parses them, so that the daemon stays small and quick."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated
from urllib.parse import unquote

import anyio
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import require_absolute
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.process.workers import Worker, WorkerFailed, running
from cairnd.rpc.envelope import event_notification
from cairnd.rpc.errors import Busy, Cancelled, Internal
from cairnd.workbench.history import deleted, exclusions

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
    activity_files: int = Field(
        default=0,
        description="Files without messages, such as a subagent's, that count for a conversation.",
    )
    conversation_ids: Annotated[list[int], Field(description="Those added or updated.")]
    passed_over: list[FileProblem]
    warnings: list[FileProblem]
    errors: list[FileProblem]


@methods.action("imports.read_files", writes=True)
async def read_files(call: Call, params: Inputs) -> ImportReport:
    """Import transcripts and exports from files. A fault costs its own conversation or file.

    Closing the connection stops it, and the conversations that were finished stay.
    """
    inputs = [(_local_path(one.path), one.name) for one in params.inputs]
    retry_key = call.attempt and call.attempt.key_hash.hex()
    async with running_reader(call.daemon, is_following=False) as worker:
        with anyio.CancelScope() as wanted, suppress(WorkerFailed):
            stop_watching = call.peer.start(lambda: _stop_when_unwanted(call, worker, wanted))
            try:
                reply = await worker.call("import_paths", inputs, params.dry_run, retry_key)
                while "done" in reply:
                    if params.progress and not call.peer.is_behind:
                        call.peer.send(event_notification("progress", reply))
                    reply = await worker.receive()
                return ImportReport.model_validate(reply)
            finally:
                stop_watching()
    if call.daemon.stopping.is_set():
        raise Busy("the daemon is stopping; the same request goes on with the import")
    if call.peer.is_gone:
        raise Cancelled("the client has gone")
    status = worker.process.returncode
    raise Internal(f"the process that reads the files ended early, with status {status}")


@asynccontextmanager
async def running_reader(daemon: Daemon, is_following: bool) -> AsyncIterator[Worker]:
    has_exclusions = bool(await daemon.database.read(exclusions.listed))
    since = await daemon.database.read(deleted.unrecorded_before) if is_following else None
    async with running("cairnd.transcripts.worker", daemon.places.home) as worker:
        await worker.call("leave_out", has_exclusions, since)
        yield worker


async def _stop_when_unwanted(call: Call, worker: Worker, wanted: anyio.CancelScope) -> None:
    while not (call.peer.is_gone or call.daemon.stopping.is_set()):
        await anyio.sleep(GONE_POLL_SECONDS)
    # A worker that is hung up on discards what it has staged. A killed one leaves it for the retry.
    if call.daemon.stopping.is_set():
        worker.kill()
    wanted.cancel()


def _local_path(path: str) -> str:
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"), errors="surrogateescape")
    require_absolute(path, "inputs")
    return path
