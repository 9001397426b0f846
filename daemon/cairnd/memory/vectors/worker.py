"""The daemon's end of the model's process, which starts on demand and ends when idle."""

import os
import socket
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal

import anyio
from anyio.abc import TaskStatus, UNIXSocketStream
from anyio.streams.buffered import BufferedByteStream

from cairnd import limits
from cairnd.process.pickling import framed, next_message

# A worker that takes this long over one call is stuck.
CALL_SECONDS = 120.0

Lane = Literal["queries", "passages"]


class WorkerFailed(Exception):
    pass


class Worker:
    """One run of the process. Each lane takes one call at a time."""

    def __init__(self) -> None:
        self.has_ended = False
        # For each checkout whose vectors it holds: their version, and the last piece's id.
        self.loaded: dict[int, tuple[int, int]] = {}
        self._lanes: dict[Lane, BufferedByteStream] = {}
        self._calls = 0
        self._life = anyio.CancelScope()

    async def run(self, folder: Path, *, task_status: TaskStatus[None]) -> None:
        async with AsyncExitStack() as stack:
            theirs = []
            for lane in ("queries", "passages"):
                own, other = socket.socketpair()
                theirs.append(stack.enter_context(other))
                stream = await stack.enter_async_context(await UNIXSocketStream.from_socket(own))
                self._lanes[lane] = BufferedByteStream(stream)
            descriptors = [one.fileno() for one in theirs]
            module = ["-P", "-m", "cairnd.memory.vectors.model"]
            process = await anyio.open_process(
                [sys.executable, *module, folder, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            for one in theirs:
                one.close()
            task_status.started()
            with self._life:
                async with process:  # Leaving waits for it, or kills it when cancelled.
                    pass
            self.has_ended = True

    async def call(self, lane: Lane, name: str, *arguments: object) -> Any:
        """Call a method of `model.Model`. Do not cancel it: the next call would get its reply."""
        stream = self._lanes[lane]
        self._calls += 1
        self._life.deadline = anyio.current_time() + limits.MODEL_IDLE_SECONDS + CALL_SECONDS
        try:
            with anyio.fail_after(CALL_SECONDS):
                await stream.send(framed((name, arguments)))
                return await next_message(stream)
        except (
            OSError,
            anyio.IncompleteRead,
            anyio.BrokenResourceError,
            anyio.ClosedResourceError,
        ):
            self.end()
            raise WorkerFailed from None
        finally:
            self._calls -= 1
            if not self._calls:
                self._life.deadline = anyio.current_time() + limits.MODEL_IDLE_SECONDS

    def end(self) -> None:
        self.has_ended = True
        self._life.cancel()
