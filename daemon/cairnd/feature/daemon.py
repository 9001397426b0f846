"""What the running daemon offers to its features."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import anyio
from anyio.abc import TaskGroup

from cairn_common.places import Places
from cairnd.rpc.hub import Hub
from cairnd.storage.database import Database
from cairnd.watching.service import Watcher

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class Daemon:
    places: Places
    database: Database
    hub: Hub
    # Background work, cancelled when the daemon stops.
    tasks: TaskGroup
    watcher: Watcher = field(default_factory=Watcher)
    stopping: anyio.Event = field(default_factory=anyio.Event)
    has_successor: bool = False
    # Requests under way that write in several steps, such as an import. An upgrade waits for them.
    long_writes: int = 0
    _services: dict[type, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tasks.start_soon(self.watcher.run)

    def stop(self, *, for_successor: bool = False) -> None:
        """A plain stop also calls off an upgrade that has just begun."""
        self.has_successor = for_successor
        self.stopping.set()

    def provide(self, service: object) -> None:
        """Keep a feature's long-lived state where its handlers can find it by class."""
        self._services[type(service)] = service

    def service(self, kind: type[T]) -> T:
        return cast(T, self._services[kind])

    def every(self, seconds: float, chore: Callable[["Daemon"], Awaitable[object]]) -> None:
        """Run `chore` now and then at intervals. A failure is logged, and the next run goes on."""

        async def repeat() -> None:
            while True:
                try:
                    await chore(self)
                except Exception:
                    log.exception("the chore %s failed", chore.__name__)
                await anyio.sleep(seconds)

        self.tasks.start_soon(repeat)
