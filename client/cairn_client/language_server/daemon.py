"""The blocking client, for an event loop."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from cairn_client.client import Client
from cairn_client.errors import CairnError

T = TypeVar("T")

RETRY_SECONDS = 1.0


class Daemon:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._is_followed = False

    async def ask(self, question: Callable[[Client], T], *, start: bool = False) -> T:
        """Only the first call and the user's own commands start it, so `cairn stop` lasts."""
        loop = asyncio.get_running_loop()
        is_first, self._is_followed = not self._is_followed, True

        def answer() -> T:
            with Client(start=start or is_first) as client:
                return question(client)

        try:
            return await asyncio.to_thread(answer)
        finally:
            if is_first:
                threading.Thread(target=self._follow, args=[loop], daemon=True).start()

    def _follow(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while True:
                with suppress(CairnError), Client(start=False) as client:
                    for _ in client.watch("memory"):
                        loop.call_soon_threadsafe(self._on_change)
                time.sleep(RETRY_SECONDS)
