"""Knows whether a checkout's outside folders may have changed, and lists their files.

They are small, so any change has them all listed again. They are the user's own and not a
repository's, so links in them are followed wherever they lead, as into dotfiles.
"""

import os
import stat
from collections.abc import Callable

import anyio.to_thread

from cairn_common.characters import UNSTORABLE
from cairn_common.inodes import identity_of
from cairnd.memory.files import UNTRUSTED, cannot_read, path_state, signature_of
from cairnd.memory.index.scan import BAD_NAME, DANGLING, Sighting, printable, skipped
from cairnd.memory.layout import SUFFIXES
from cairnd.memory.outside import Folder
from cairnd.memory.records.record import Problem
from cairnd.watching.service import Subscription, Watcher

_NO_FOLDER = Problem(None, "it is not a folder", "move it away")


class OutsideTracker:
    def __init__(
        self,
        watcher: Watcher,
        folders: Callable[[], list[Folder]],
        follow: Callable[[Subscription], object],
    ) -> None:
        """`follow` is called with each new subscription."""
        self._watcher, self._folders, self._follow = watcher, folders, follow
        self._subscriptions: dict[Folder, Subscription] = {}
        # Links, which can change without an event in their own folder, and the state of each.
        self._links: dict[str, str] = {}
        self._is_due = True

    def present(self) -> list[Folder]:
        return [folder for folder in self._folders() if os.path.lexists(folder.path)]

    def request_sweep(self) -> None:
        self._is_due = True

    def has_changes(self) -> bool:
        present = self.present()
        for gone in self._subscriptions.keys() - present:
            self._subscriptions.pop(gone).close()
            self._is_due = True
        for folder in present:
            if (subscription := self._subscriptions.get(folder)) is None:
                subscription = self._subscriptions[folder] = self._watcher.subscribe(folder.path)
                self._follow(subscription)
            self._is_due |= subscription.take() != set() or not subscription.is_exact
        self._is_due |= any(
            state == UNTRUSTED or state != path_state(link) for link, state in self._links.items()
        )
        return self._is_due

    async def look(self) -> dict[str, Sighting] | None:
        """Every file by its absolute path, or None if nothing has changed."""
        if not self.has_changes():
            return None
        self._is_due = False
        files: dict[str, Sighting] = {}
        links: dict[str, str] = {}
        for folder, subscription in [*self._subscriptions.items()]:
            await anyio.to_thread.run_sync(
                _list, folder, subscription, files, links, abandon_on_cancel=True
            )
        self._links = links
        return files

    def close(self) -> None:
        while self._subscriptions:
            self._subscriptions.popitem()[1].close()


def _list(
    folder: Folder, subscription: Subscription, files: dict[str, Sighting], links: dict[str, str]
) -> None:
    unseen, listed = subscription.folders.within({""}), set()
    paths = [folder.path]
    for path in paths:
        is_link = os.path.islink(path)
        if is_link:
            links[path] = path_state(path)
        is_wanted = path == folder.path or path.lower().endswith(SUFFIXES)
        try:
            found = os.stat(path)
            if UNSTORABLE.search(path):
                files[printable(path)] = skipped(BAD_NAME)
            elif stat.S_ISDIR(found.st_mode):
                if identity_of(path) not in listed:
                    listed.add(identity_of(path))
                    subscription.watch(relative := path[len(folder.path) + 1 :])
                    unseen.discard(relative)
                    is_wanted = True
                    names = sorted(os.listdir(path))
                    paths += (f"{path}/{name}" for name in names if name[0] not in ".#~")
            elif path == folder.path:
                files[path] = skipped(_NO_FOLDER)
            elif is_wanted:
                files[path] = Sighting(signature_of(found), found.st_size, folder=folder)
        except FileNotFoundError:
            if is_link and is_wanted:
                files[printable(path)] = skipped(DANGLING)
        except OSError as error:
            if is_wanted:
                files[printable(path)] = skipped(cannot_read(error))
    subscription.release(unseen)
