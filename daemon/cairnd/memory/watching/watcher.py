"""Notices changes while nobody is asking, so that the index is ready and subscribers hear of them.

It listens to the daemon's inotify queue, and through watchfiles where that cannot be relied on, as
on macOS. Events are only hints. Before a question is answered, `ChangeTracker` finds what changed.
"""

import logging
import os
from collections.abc import Callable, Collection

import anyio
from watchfiles import awatch

from cairnd.memory.watching.changes import Inotify

# A burst of saves gets this long to end. watchfiles also polls its own buffer at this pace.
STEP_MILLISECONDS = 150
DEBOUNCE_MILLISECONDS = 600
QUIET_MILLISECONDS = 2000
RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 300
# Starting costs time for every folder, so the more there are, the longer a watch runs at least.
SECONDS_PER_FOLDER = 0.005

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.ERROR)  # It logs every change.


class Watcher:
    def __init__(
        self,
        inotify: Inotify,
        folders: Callable[[], Collection[str]],
        on_change: Callable[[set[str] | None], None],
    ) -> None:
        """`folders` gives those that need watchfiles.

        `on_change` gets the folders in or under which something happened, or None for any.
        """
        self._inotify = inotify
        self._folders = folders
        self._on_change = on_change
        self._outdated = anyio.Event()
        self._changed: set[str] = set()
        self._has_news = anyio.Event()

    def note_change(self, root: str) -> None:
        self._changed.add(root)
        self._has_news.set()

    def folders_changed(self) -> None:
        self._outdated.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._inotify.deliver_as_they_come)
            tasks.start_soon(self._pass_on_news)
            tasks.start_soon(self._watch_the_rest)

    async def _pass_on_news(self) -> None:
        while True:
            await self._has_news.wait()
            await anyio.sleep(STEP_MILLISECONDS / 1000)
            changed, self._changed, self._has_news = self._changed, set(), anyio.Event()
            self._on_change(changed)

    async def _watch_the_rest(self) -> None:
        pause = RETRY_SECONDS
        while True:
            self._outdated = anyio.Event()
            try:
                await self._watch([*filter(os.path.isdir, self._folders())])
                pause = RETRY_SECONDS
            except Exception as error:  # A name that is not UTF-8 is enough.
                log.debug("the watcher restarts after %s", type(error).__name__)
                self._on_change(None)
                with anyio.move_on_after(pause):
                    await self._outdated.wait()
                # Each try costs a sweep, and the limit on watches does not pass by itself.
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)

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
