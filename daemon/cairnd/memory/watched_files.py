"""Tells which of some files have changed, such as those that records cite."""

import os
import sys
from collections.abc import Iterable

import anyio
import anyio.to_thread

from cairnd.memory.files import UNTRUSTED, path_state
from cairnd.memory.layout import with_folders
from cairnd.watching.service import Watcher


class WatchedFiles:
    """Paths are relative to the root, and need not exist. Make one call at a time."""

    def __init__(self, watcher: Watcher, root: str) -> None:
        self._root = root
        # Events are trusted where they are exact. Elsewhere, and after a loss, these are compared.
        self._states: dict[str, str] = {}
        self._subscription = watcher.subscribe(root, self._is_wanted)

    async def add(self, paths: Iterable[str]) -> None:
        """Call it before reading the files."""
        if new := {sys.intern(path) for path in paths if path not in self._states}:
            above = {"", *with_folders(path.rpartition("/")[0] for path in new)}
            unwatched = [folder for folder in above if folder not in self._subscription.folders]
            await self._look(unwatched, new)

    def discard(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._states.pop(path, None)

    def note(self, paths: Iterable[str]) -> None:
        """Count them as changed."""
        for path in paths:
            self._subscription.note(path)

    async def changed(self) -> set[str]:
        """Those saved, removed or replaced since the last call. Cancelling it loses nothing."""
        subscription, before = self._subscription, self._states
        taken = subscription.take()
        told = before.keys() & (taken or ())
        has_new_folders = taken is None or any(path in subscription.folders for path in taken)
        if subscription.is_exact and not has_new_folders:
            self._states.update(dict.fromkeys(told, UNTRUSTED))
            return told
        before = before.copy()
        await self._look(subscription.folders if subscription.can_be_heard else (), before)
        now = self._states
        return told | {p for p in now if now[p] == UNTRUSTED or now[p] != before.get(p)}

    def close(self) -> None:
        self._subscription.close()

    def _is_wanted(self, path: str) -> bool:
        """To the kernel, a link to a folder is a file."""
        return path in self._states or path in self._subscription.folders

    async def _look(self, folders: Iterable[str], paths: Iterable[str]) -> None:
        def watch_and_stat() -> dict[str, str]:
            for folder in sorted(folders):
                self._subscription.watch(folder)
            return {path: path_state(os.path.join(self._root, path)) for path in paths}

        with anyio.CancelScope(shield=True):
            self._states.update(await anyio.to_thread.run_sync(watch_and_stat))
