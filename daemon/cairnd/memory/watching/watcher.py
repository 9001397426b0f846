"""Notices changes while nobody is asking, so that the index is ready and subscribers hear of them.

Its events are only hints. Before a question is answered, `ChangeTracker` finds what changed.
"""

import logging
import os
from collections.abc import Callable, Collection

import anyio
from watchfiles import awatch

# watchfiles polls its own buffer at this pace, which is most of the daemon's idle cost.
STEP_MILLISECONDS = 150
DEBOUNCE_MILLISECONDS = 600
QUIET_MILLISECONDS = 2000
RETRY_SECONDS = 5
# Starting costs time for every folder, so the more there are, the longer a watch runs at least.
SECONDS_PER_FOLDER = 0.005

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.ERROR)  # It logs every change.


class Watcher:
    def __init__(
        self, folders: Callable[[], Collection[str]], on_change: Callable[[set[str] | None], None]
    ) -> None:
        """`on_change` gets the folders in which something happened, or None for any of them."""
        self._folders = folders
        self._on_change = on_change
        self._outdated = anyio.Event()

    def folders_changed(self) -> None:
        self._outdated.set()

    async def run(self) -> None:
        while True:
            self._outdated = anyio.Event()
            try:
                await self._watch([*filter(os.path.isdir, self._folders())])
            except Exception as error:  # A name that is not UTF-8 is enough.
                log.debug("the watcher restarts after %s", type(error).__name__)
                self._on_change(None)
                with anyio.move_on_after(RETRY_SECONDS):
                    await self._outdated.wait()

    async def _watch(self, folders: list[str]) -> None:
        if not folders:
            await self._outdated.wait()
            return
        stop = anyio.Event()
        # Not recursive: that would follow links out of the checkout before any filter runs.
        batches = awatch(
            *folders,
            recursive=False,
            watch_filter=None,
            step=STEP_MILLISECONDS,
            debounce=DEBOUNCE_MILLISECONDS,
            stop_event=stop,
            rust_timeout=QUIET_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        is_first = True
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._stop_when_outdated, stop, len(folders) * SECONDS_PER_FOLDER)
            async for batch in batches:
                # Whatever happened before the watch began was missed.
                self._on_change(None if is_first else {os.path.dirname(path) for _, path in batch})
                is_first = False

    async def _stop_when_outdated(self, stop: anyio.Event, least_seconds: float) -> None:
        try:
            await anyio.sleep(least_seconds)
            await self._outdated.wait()
        finally:
            stop.set()  # Cancelling alone would wait for the library's timeout.
