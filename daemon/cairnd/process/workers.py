"""Starting, calling and ending a worker process.

A worker is a module that serves the methods of one object on a lane (`lanes.py`). A lane is a
socket that carries pickles, and answers calls in their order. So one task uses it at a time, and a
task that is cancelled in a call must end the worker, or the next call would get its reply.

A worker ends when its lanes close, so none outlives the daemon. A cancelled one is killed.
`anyio.to_process` would not do: it keeps its last worker for as long as the daemon runs.
"""

import pickle
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from subprocess import DEVNULL
from typing import Any

import anyio
from anyio.abc import Process, TaskStatus, UNIXSocketStream
from anyio.streams.buffered import BufferedByteStream

from cairnd.process.lanes import LENGTH, framed

_BROKEN = (OSError, anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError)


class WorkerFailed(Exception):
    """The process ended before it had answered."""


class Worker:
    def __init__(self, process: Process, lanes: list[BufferedByteStream]) -> None:
        self.process, self._lanes = process, lanes
        self.has_ended = False
        self.unanswered, self.last_used = 0, anyio.current_time()

    async def call(self, name: str, *arguments: object, lane: int = 0) -> Any:
        await self.send(name, *arguments, lane=lane)
        return await self.receive(lane)

    async def send(self, name: str, *arguments: object, lane: int = 0) -> None:
        self.unanswered += 1
        with suppress(*_BROKEN):  # `receive` reports it.
            await self._lanes[lane].send(framed((name, arguments)))

    async def receive(self, lane: int = 0) -> Any:
        """The next reply. An error that the worker has passed on is raised."""
        try:
            [size] = LENGTH.unpack(await self._lanes[lane].receive_exactly(LENGTH.size))
            reply = pickle.loads(await self._lanes[lane].receive_exactly(size))
        except _BROKEN:
            raise WorkerFailed from None
        self.unanswered, self.last_used = self.unanswered - 1, anyio.current_time()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def kill(self) -> None:
        self.has_ended = True
        with suppress(ProcessLookupError):
            self.process.kill()


@asynccontextmanager
async def running(module: str, *arguments: object, lanes: int = 1) -> AsyncIterator[Worker]:
    """Leaving hangs up, and waits for the process to end."""
    async with AsyncExitStack() as stack:
        pairs = [[*map(stack.enter_context, socket.socketpair())] for _ in range(lanes)]
        theirs = [other.fileno() for _, other in pairs]
        command = [sys.executable, "-P", "-m", module, *arguments, ",".join(map(str, theirs))]
        process = await anyio.open_process(
            [*map(str, command)],
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=None,
            pass_fds=theirs,
            start_new_session=True,
        )
        await stack.enter_async_context(process)
        streams = []
        for own, other in pairs:
            other.close()
            stream = await stack.enter_async_context(await UNIXSocketStream.from_socket(own))
            streams.append(BufferedByteStream(stream))
        yield Worker(process, streams)


async def run_until_idle(
    seconds: float, module: str, *arguments: object, lanes: int, task_status: TaskStatus[Worker]
) -> None:
    """A task for a worker that many callers share."""
    async with running(module, *arguments, lanes=lanes) as worker:
        task_status.started(worker)
        while worker.process.returncode is None:
            left = worker.last_used + seconds - anyio.current_time()
            if left <= 0 and not worker.unanswered:
                break
            with anyio.move_on_after(left if left > 0 else seconds):
                await worker.process.wait()
        worker.has_ended = True
