"""Knows whether a checkout may have changed, and looks at as little as will settle it."""

import os
from typing import NamedTuple

import anyio.to_thread

from cairnd.memory.files import UNTRUSTED
from cairnd.memory.index.scan import Scan, link_state
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS
from cairnd.memory.watching.journal import Inbox, Journal, is_on_shared_disk


class Look(NamedTuple):
    scan: Scan
    # The paths that were looked at, or None for all.
    paths: set[str] | None


class Lookout:
    def __init__(self, journal: Journal, root: str) -> None:
        self.folders: set[str] = set()
        self.has_includes = False
        # When False, nothing vouches for the files between sweeps.
        self.is_journalled = journal.is_open
        self._journal = journal
        self._root = root
        self._inbox = Inbox()
        self._scope: Scope | None = None
        self._links: dict[str, str] = {}

    @property
    def has_records_folder(self) -> bool:
        """Also one that a sweep skips, such as a link out of the checkout: its problem says why."""
        return RECORDS in self.folders or os.path.isdir(f"{self._root}/{RECORDS}")

    def distrust(self) -> None:
        self._inbox.needs_sweep = True

    def has_news(self) -> bool:
        self._journal.deliver()
        inbox = self._inbox
        inbox.needs_sweep = inbox.needs_sweep or not self.is_journalled or self._has_link_changed()
        inbox.paths = set(filter(self._matters, inbox.paths))
        return inbox.needs_sweep or bool(inbox.paths)

    async def look(self) -> Look:
        inbox = self._inbox
        paths, needs_sweep = inbox.paths, inbox.needs_sweep
        inbox.paths, inbox.needs_sweep = set(), False
        if not needs_sweep and (scan := await anyio.to_thread.run_sync(self._look_at, paths)):
            return Look(scan, paths)
        # Until the sweep has read cairn.toml again, any event may matter.
        self._scope = None
        scan, is_watched = await anyio.to_thread.run_sync(self._sweep, abandon_on_cancel=True)
        self._journal.keep_only(inbox, scan.folders)
        self._scope, self._links, self.is_journalled = scan.scope, scan.linked, is_watched
        self.folders, self.has_includes = scan.folders, scan.scope.has_includes
        return Look(scan, None)

    def close(self) -> None:
        self._inbox.is_closed = True
        self._journal.keep_only(self._inbox, set())

    def _matters(self, path: str) -> bool:
        scope = self._scope
        return not scope or path == CONFIG or scope.holds_file(path) or scope.reaches_folder(path)

    def _has_link_changed(self) -> bool:
        return any(
            state == UNTRUSTED or state != link_state(f"{self._root}/{path}")
            for path, state in self._links.items()
        )

    def _look_at(self, paths: set[str]) -> Scan | None:
        """None when more than plain files changed."""
        # A name that is not UTF-8 is stored in another spelling, which only a sweep can match.
        if self._scope is None or any(
            path == CONFIG or path in self.folders or path in self._links or not path.isprintable()
            for path in paths
        ):
            return None
        scan = Scan(self._root, self._scope, lambda _folder: None)
        return None if any(map(scan.look_at, paths)) or scan.linked else scan

    def _sweep(self) -> tuple[Scan, bool]:
        watched = [not is_on_shared_disk(self._root)]

        def watch(folder: str) -> None:
            watched.append(self._journal.watch(self._inbox, self._root, folder))
            self.is_journalled &= watched[0] and watched[-1]

        for folder in ("", MEMORY):  # Before cairn.toml is read.
            self._journal.watch(self._inbox, self._root, folder)
        scan = Scan(self._root, Scope(self._root), watch)
        scan.everything()
        return scan, all(watched)
