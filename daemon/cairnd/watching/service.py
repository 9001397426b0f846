"""Tells each subscriber which paths have changed in the folders that it watches.

All subscriptions share one inotify queue. The kernel queues an event before the `write` or `rename`
that causes it returns, so once the queue is empty, every finished save has been seen. Such a
subscription is exact. Folders that inotify cannot hear, as on macOS, share one watchfiles watch.
Its events come late and can be lost, so they are only hints: to be sure, the subscriber must look.

Folders are added and released on any thread, under one lock. All else runs on the event loop.
"""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import anyio

from cairn_common.characters import UNSTORABLE
from cairn_common.inodes import identity_of
from cairnd.watching.folders import Folders
from cairnd.watching.inotify import ABSENT, UNHEARD, Inotify

MOST_PATHS = 10_000
# Between two readings of a busy queue. The kernel drops what goes beyond 16,384 events.
DRAIN_SECONDS = 0.1
# watchfiles polls its own buffer at this pace, whatever the number of files.
STEP_MILLISECONDS = 150
DEBOUNCE_MILLISECONDS = 600
QUIET_MILLISECONDS = 2000
RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 300
# Starting costs time for every folder, so the more there are, the longer a watch runs at least.
SECONDS_PER_FOLDER = 0.005
# Elsewhere a recursive watch follows links, perhaps through the whole disk.
WATCHES_TREES = sys.platform == "darwin"

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.ERROR)  # It logs every change.


def _is_no_link(path: str) -> bool:
    return not os.path.islink(path)


class Subscription:
    """Some folders under one root. Paths are relative to the root, which itself is ""."""

    def __init__(self, watcher: "Watcher", root: str, wants_file: Callable[[str], bool]) -> None:
        self.root = root
        self.folders = Folders()
        self.is_closed = False
        # Hints are of use only to a subscriber that waits for changes.
        self.wants_hints = False
        self._watcher = watcher
        self._wants_file = wants_file
        self.can_be_heard = watcher.inotify.can_hear(root)
        self._identity = identity_of(root)
        self._paths = {""}
        self._news = anyio.Event()

    @property
    def is_exact(self) -> bool:
        """Whether `take` tells of every change so far."""
        return self.can_be_heard and not self.folders.numbered(UNHEARD)

    def watch(self, folder: str) -> None:
        """Hear of changes directly in the folder. Call it before reading there.

        Call it again when `take` names the folder or one above it, because it may be another now.
        """
        inotify = self._watcher.inotify
        if not folder:  # A disk may have been mounted meanwhile.
            self.can_be_heard = inotify.can_hear(self.root)
        with self._watcher.lock:
            if self.is_closed:  # An abandoned scan runs on in its thread.
                return
            number = inotify.add(f"{self.root}/{folder}") if self.can_be_heard else UNHEARD
            if self.folders.number_of(folder) != number:
                self._watcher.drop_if_unused(self.folders.pop(folder))
                self.folders.add(folder, number)
                if number == UNHEARD and not (WATCHES_TREES and folder):
                    self._renew_hints()

    def release(self, folders: Iterable[str]) -> None:
        with self._watcher.lock:
            for folder in folders:
                self._watcher.drop_if_unused(self.folders.pop(folder))

    def walk(
        self, paths: Collection[str], admits: Callable[[str], bool] = _is_no_link
    ) -> list[str]:
        """Watch all folders at or under the paths, and give the full path of all else there.

        `admits` is asked about each full path, and must refuse a link that makes a loop. It
        blocks, so call it on a thread.
        """
        gone, files, waiting = self.folders.within(paths), [], sorted(paths)
        for path in waiting:
            full = os.path.normpath(f"{self.root}/{path}")
            if path and not admits(full):
                continue
            if not os.path.isdir(full):
                files.append(full)
                continue
            self.watch(path)
            gone.discard(path)
            with suppress(OSError):
                waiting += (os.path.join(path, name) for name in sorted(os.listdir(full)))
        self.release(gone)
        return files

    def take(self) -> set[str] | None:
        """The paths that have changed since the last call. None, as at first, means any."""
        self._watcher.deliver()
        # No event tells that a folder above the root was swapped for another.
        if (identity := identity_of(self.root)) != self._identity:
            self._identity = identity
            self.note("")
            self._renew_hints()
        paths, self._paths = self._paths, set()
        return None if "" in paths else paths

    async def wait(self) -> bool:
        """Returns once something has changed since it last did. False means closed."""
        if not self.wants_hints:
            self.wants_hints = True
            self._renew_hints()
        if not self.is_closed:
            await self._news.wait()
        self._news = anyio.Event()
        return not self.is_closed

    def close(self) -> None:
        with self._watcher.lock:
            self.is_closed = True
            self._watcher.subscriptions.discard(self)
        self._renew_hints()
        self.release(self.folders)
        self._news.set()

    def note(self, path: str, is_folder: bool = True) -> None:
        if is_folder or self._wants_file(path):
            self._paths.add(path if len(self._paths) < MOST_PATHS else "")
            self._news.set()

    def hint(self, full_path: str) -> None:
        if not f"{full_path}/".startswith(f"{self.root}/"):
            return
        if (path := full_path[len(self.root) + 1 :]) in self.folders:
            self.note(path)
            if not WATCHES_TREES:  # The folder may have been replaced, and its watch lost.
                self._renew_hints()
        elif path.rpartition("/")[0] in self.folders:
            self.note(path, os.path.isdir(full_path))

    def _renew_hints(self) -> None:
        if self.wants_hints and not self.is_exact:
            self._watcher.renew_hints()


class Watcher:
    def __init__(self) -> None:
        self.inotify = Inotify()
        self.lock = threading.Lock()
        self.subscriptions: set[Subscription] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._hints_outdated = anyio.Event()

    def subscribe(
        self, root: str, wants_file: Callable[[str], bool] = lambda _path: True
    ) -> Subscription:
        """`wants_file` is a quick test, so that a build does not crowd out what matters."""
        subscription = Subscription(self, root, wants_file)
        with self.lock:
            self.subscriptions.add(subscription)
        return subscription

    def drop_if_unused(self, number: int | None) -> None:
        """Roots can nest and folders can be linked, so one watch can serve several."""
        if number is None or number in (ABSENT, UNHEARD):
            return
        if not any(each.folders.numbered(number) for each in self.subscriptions):
            self.inotify.remove(number)

    def deliver(self) -> None:
        for number, name, is_folder in self.inotify.events():
            with self.lock:
                for each in self.subscriptions:
                    for folder in [""] if number is None else each.folders.numbered(number):
                        each.note(f"{folder}/{name}".strip("/"), is_folder)

    def renew_hints(self) -> None:
        if self._loop and not self._hints_outdated.is_set():
            self._loop.call_soon_threadsafe(self._hints_outdated.set)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._give_hints)
            while self.inotify.is_open:
                await anyio.wait_readable(self.inotify.descriptor)
                self.deliver()
                await anyio.sleep(DRAIN_SECONDS)

    async def _give_hints(self) -> None:
        pause = RETRY_SECONDS
        while True:
            self._hints_outdated = anyio.Event()
            needy = [each for each in self.subscriptions if each.wants_hints and not each.is_exact]
            try:
                await self._hint_until_outdated(needy)
                pause = RETRY_SECONDS
            except Exception as error:  # A file whose name is not UTF-8 is enough.
                log.debug("watchfiles restarts after %s", type(error).__name__)
                for each in needy:
                    each.note("")
                with anyio.move_on_after(pause):
                    await self._hints_outdated.wait()
                # Each try costs a sweep, and the limit on watches does not pass by itself.
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    async def _hint_until_outdated(self, needy: list[Subscription]) -> None:
        places = {
            os.path.normpath(f"{each.root}/{folder}")
            for each in needy
            for folder in ([""] if WATCHES_TREES else each.folders.numbered(UNHEARD))
        }
        places = {one for one in places if os.path.isdir(one) and not UNSTORABLE.search(one)}
        if not places:
            await self._hints_outdated.wait()
            return
        from watchfiles import awatch  # Most daemons on Linux never get here.

        stop = anyio.Event()

        async def stop_when_outdated() -> None:
            try:
                await anyio.sleep(len(places) * SECONDS_PER_FOLDER)
                await self._hints_outdated.wait()
            finally:
                stop.set()  # Cancelling alone would wait for the library's timeout.

        batches = awatch(
            *places,
            recursive=WATCHES_TREES,
            watch_filter=None,
            step=STEP_MILLISECONDS,
            debounce=DEBOUNCE_MILLISECONDS,
            stop_event=stop,
            rust_timeout=QUIET_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_when_outdated)
            is_first = True
            async for batch in batches:
                for each in needy:
                    if is_first:  # Whatever happened before the watch began was missed.
                        each.note("")
                    for _, path in batch:
                        each.hint(path)
                is_first = False
