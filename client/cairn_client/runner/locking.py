"""Makes Cairn's changes to one repository take turns.

Making a worktree, merging, removing and committing share one `flock`, on a file in git's folder.
The user's own git commands do not take it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cairn_client.runner.git import Git
from cairn_client.terminal.output import note

_LOCK_FILE = "cairn-flock"
# Git's hooks inherit it, so that a hook which calls Cairn does not wait for its own caller.
_HELD_VARIABLE = "CAIRN_REPOSITORY_LOCK"


@contextmanager
def repository_lock(git: Git | None) -> Iterator[tuple[int, ...]]:
    """One lock for all worktrees. Pass its descriptors to a child, and it outlasts this process."""
    path = os.path.realpath(git.shared_folder() / _LOCK_FILE) if git else None
    if path is None or os.getenv(_HELD_VARIABLE) == path:
        yield ()
        return
    with open(path, "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note("Waiting for another cairn command in this repository.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        os.environ[_HELD_VARIABLE] = path
        try:
            yield (lock.fileno(),)
        finally:
            del os.environ[_HELD_VARIABLE]
            # Closing is not enough: what a hook left in the background may share the descriptor.
            fcntl.flock(lock, fcntl.LOCK_UN)
