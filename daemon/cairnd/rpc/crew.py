"""The tasks that carry out one connection's requests.

Starting a task is a tenth of the cost of a small request, so one task, and no more, stays on
to wait for the next request.
"""

import asyncio
from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup

Work = Callable[[], Awaitable[None]]


class Crew:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._next_work: asyncio.Future[Work | None] | None = None
        self._is_dismissed = False

    def start(self, work: Work) -> None:
        """Works begin in the order given: a woken task and a new one each start a turn later."""
        if not self._hand_over(work):
            # In a list that is emptied, or the task would hold its first request for good.
            self._tasks.start_soon(self._run, [work])

    def dismiss(self) -> None:
        """Let each task end when its work is done."""
        self._is_dismissed = True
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
            if self._next_work is None and not self._is_dismissed:
                self._next_work = asyncio.get_running_loop().create_future()
                work = await self._next_work
