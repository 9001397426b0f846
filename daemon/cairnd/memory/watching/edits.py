"""Counts the edits to a checkout's cited files, so that an editor knows when to look again."""

import anyio

from cairnd.memory.watched_files import WatchedFiles
from cairnd.watching.service import Watcher


class CitedEdits:
    """It watches nothing until it is first asked."""

    def __init__(self, watcher: Watcher, root: str) -> None:
        self._watcher = watcher
        self._root = root
        self._files: WatchedFiles | None = None
        self._paths: frozenset[str] = frozenset()
        self._count = 0
        self._lock = anyio.Lock(fast_acquire=True)

    async def count(self, cited: frozenset[str]) -> int:
        async with self._lock:
            self._files = self._files or WatchedFiles(self._watcher, self._root)
            if cited is not self._paths:
                self._files.discard(self._paths - cited)
                self._paths = cited
                await self._files.add(cited)
            self._count += len(await self._files.changed())
            return self._count

    def close(self) -> None:
        if self._files:
            self._files.close()
