"""Runs one connection's requests: pipelining, ordering, batches and cancellation.

One task reads frames, and each request then runs in a task of its own. Reads run side by side, and
can be cancelled. Writes form a chain, in which each knows only the one before it. Every request
waits for the last write to be done, with one exception: a write that merely joins the writer's
queue follows another such write as soon as that is queued, so both can share a commit.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

from cairnd import limits
from cairnd.rpc.budget import Budget
from cairnd.rpc.dispatch import Dispatcher
from cairnd.rpc.envelope import (
    Malformed,
    Message,
    Request,
    RequestId,
    encode,
    error_response,
    read_frame,
    weigh,
)
from cairnd.rpc.errors import Busy, Cancelled, Limit, RpcError
from cairnd.rpc.peer import Peer

CANCEL = "$/cancelRequest"
ROOM_POLL_SECONDS = 0.02
GONE_POLL_SECONDS = 0.2

Work = Callable[[], Awaitable[None]]


@dataclass(slots=True)
class _WriteTurn:
    """A write's place in its connection's order."""

    # Set when the request has joined the writer's queue, which keeps the order from there on.
    # None for a write that takes more than that one step.
    queued: anyio.Event | None
    done: anyio.Event = field(default_factory=anyio.Event)


class Scheduler:
    def __init__(self, peer: Peer, dispatcher: Dispatcher, budget: Budget) -> None:
        self._peer = peer
        self._dispatcher = dispatcher
        self._budget = budget
        self._in_flight = 0
        self._finished_one: anyio.Event | None = None
        self._is_jammed = False
        self._last_write: _WriteTurn | None = None
        # Each running read's request id. None means that cancelling it sends no reply.
        self._reads: dict[anyio.CancelScope, RequestId] = {}

    async def serve(self) -> None:
        async with anyio.create_task_group() as requests:
            pool = TaskPool(requests)
            with self._peer.receiving:
                try:
                    await self._receive(pool)
                except RpcError as error:
                    self._peer.refuse(error)
            pool.close()
            self._peer.start(self._abandon_reads_once_gone)
        self._peer.unsubscribe(self._peer.topics)
        await self._peer.flushed()
        if self._peer.was_refused:
            await self._peer.linger()

    def stop(self) -> None:
        """Take no more requests; those already accepted are still answered."""
        self._peer.receiving.cancel()

    def abandon_reads(self) -> None:
        for scope in self._reads:
            self._reads[scope] = None
            scope.cancel()

    async def _abandon_reads_once_gone(self) -> None:
        while not self._peer.is_gone:
            await anyio.sleep(GONE_POLL_SECONDS)
        self.abandon_reads()

    async def _receive(self, pool: "TaskPool") -> None:
        framer = self._peer.framer
        while await self._peer.receive():
            while (frame := framer.next_frame()) is not None:
                await self._accept(frame, pool)
        if (frame := framer.last_frame()) is not None:
            await self._accept(frame, pool)

    async def _accept(self, frame: bytes, pool: "TaskPool") -> None:
        try:
            weight = weigh(frame)
        except Limit as error:
            self._peer.send(error_response(None, error))
            return
        refusal = None
        if self._peer.is_behind or not self._has_room_for(weight):
            refusal = await self._wait_for_room(frame, weight)
            await anyio.lowlevel.checkpoint_if_cancelled()  # It may have been refused meanwhile.
        message = read_frame(frame)
        if isinstance(message, Request) and message.method == CANCEL:
            self._deliver(self._cancel(message))
        elif refusal:
            self._deliver(_refused(message, refusal))
        else:
            self._start(message, weight, pool)

    def _has_room_for(self, weight: int) -> bool:
        return self._in_flight < limits.REQUESTS_IN_FLIGHT and self._budget.has_room_for(weight)

    async def _wait_for_room(self, frame: bytes, weight: int) -> RpcError | None:
        """Slow the client down. Refuse only when waiting shows no sign of ending."""
        with self._peer.framer.holding(frame):
            self._peer.account()
            if self._peer.is_behind:
                await self._peer.flushed()
            deadline = anyio.current_time() + limits.ROOM_SECONDS
            while not self._has_room_for(weight):
                is_writing = self._last_write is not None and not self._last_write.done.is_set()
                if not is_writing and (self._is_jammed or anyio.current_time() > deadline):
                    return self._no_room()
                self._finished_one = anyio.Event()
                with anyio.move_on_after(ROOM_POLL_SECONDS):
                    await self._finished_one.wait()
        return None

    def _no_room(self) -> RpcError:
        if self._in_flight < limits.REQUESTS_IN_FLIGHT:
            return Busy(
                f"large requests fill the daemon's {limits.IN_FLIGHT_BYTES >> 20} MiB; retry"
            )
        self._is_jammed = True
        return Busy(
            f"a connection may have {limits.REQUESTS_IN_FLIGHT} requests in flight;"
            " wait for one or cancel one, then retry"
        )

    def _start(self, message: Message, weight: int, pool: "TaskPool") -> None:
        self._in_flight += 1
        self._budget.admit(weight)
        earlier = self._last_write
        members = message if isinstance(message, list) else [message]
        if any(isinstance(m, Request) and self._dispatcher.writes(m) for m in members):
            is_one_step = isinstance(message, Request) and self._dispatcher.only_queues(message)
            self._last_write = _WriteTurn(anyio.Event() if is_one_step else None)
            pool.start(partial(self._write, message, weight, earlier, self._last_write))
        else:
            scope = anyio.CancelScope()
            self._reads[scope] = message.id if isinstance(message, Request) else None
            pool.start(partial(self._read, message, weight, earlier, scope))

    def _finish(self, weight: int) -> None:
        self._in_flight -= 1
        self._budget.release(weight)
        self._is_jammed = False
        if self._finished_one is not None:
            self._finished_one.set()

    async def _write(
        self, message: Message, weight: int, earlier: _WriteTurn | None, turn: _WriteTurn
    ) -> None:
        try:
            if earlier is not None and not earlier.done.is_set():
                await ((turn.queued and earlier.queued) or earlier.done).wait()
            if turn.queued is not None:
                # The next write wakes on the loop's next turn. By then this one is in the queue.
                turn.queued.set()
            reply = await self._answer(message)
            if earlier is not None and not earlier.done.is_set():
                await earlier.done.wait()
            self._deliver(reply)
        finally:
            turn.done.set()
            self._finish(weight)

    async def _read(
        self, message: Message, weight: int, earlier: _WriteTurn | None, scope: anyio.CancelScope
    ) -> None:
        try:
            with scope:
                if earlier is not None and not earlier.done.is_set():
                    await earlier.done.wait()
                self._deliver(await self._answer(message))
            if scope.cancelled_caught and (request_id := self._reads[scope]) is not None:
                self._peer.send(error_response(request_id, Cancelled("the request was cancelled")))
        finally:
            del self._reads[scope]
            self._finish(weight)

    def _cancel(self, request: Request) -> bytes | None:
        params = request.params
        params = params[0] if isinstance(params, list) and params else params
        if isinstance(params, dict) and params.get("id") is not None:
            for scope, request_id in self._reads.items():
                if request_id == params["id"]:
                    scope.cancel()
        reply = {"jsonrpc": "2.0", "result": None, "id": request.id}
        return encode(reply) if request.wants_reply else None

    def _deliver(self, reply: bytes | None) -> None:
        if reply is not None:
            self._peer.send(reply)

    async def _answer(self, message: Message) -> bytes | None:
        if not isinstance(message, list):
            return await self._reply(message)
        replies, size = [], 0
        for member in message:
            await anyio.lowlevel.checkpoint()  # A long batch must not hold up other clients.
            if size > limits.REPLY_BYTES:
                full = f"not run: the batch's replies passed {limits.REPLY_BYTES >> 20} MiB"
                reply = _refused(member, Limit(full))
            else:
                reply = await self._reply(member)
            replies.append(reply)
            size += len(reply or b"")
        return _joined(replies)

    async def _reply(self, member: Request | Malformed) -> bytes | None:
        if isinstance(member, Malformed):
            return error_response(member.id, member.error)
        if member.method == CANCEL:
            return self._cancel(member)
        response = await self._dispatcher.respond(self._peer, member)
        return response if member.wants_reply else None


def _refused(message: Message, error: RpcError) -> bytes | None:
    if isinstance(message, list):
        return _joined([_refused(member, error) for member in message])
    if isinstance(message, Malformed):
        return error_response(message.id, message.error)
    return error_response(message.id, error) if message.wants_reply else None


def _joined(replies: list[bytes | None]) -> bytes | None:
    """Each reply was encoded on its own, to be measured against the limit."""
    return b"[%b]" % b",".join(filter(None, replies)) if any(replies) else None


class TaskPool:
    """Runs each request in a task, and keeps one idle task for the next request.

    Starting a task for each would add a quarter to the cost of a small write.
    """

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._next_work: asyncio.Future[Work | None] | None = None
        self._is_closed = False

    def start(self, work: Work) -> None:
        """Work begins in the order given: idle and new tasks both start on the loop's next turn."""
        if not self._hand_over(work):
            # A task keeps its arguments alive. It empties this list, so the request can be freed.
            self._tasks.start_soon(self._run, [work])

    def close(self) -> None:
        """Let each task end when its work is done."""
        self._is_closed = True
        self._hand_over(None)

    def _hand_over(self, work: Work | None) -> bool:
        waiting, self._next_work = self._next_work, None
        if waiting is None or waiting.cancelled():
            return False
        waiting.set_result(work)
        return True

    async def _run(self, works: list[Work]) -> None:
        work: Work | None = works.pop()
        while work is not None:
            await work()
            work = None
            if self._next_work is None and not self._is_closed:
                self._next_work = asyncio.get_running_loop().create_future()
                work = await self._next_work
