"""Which checkout a path is in, and whose memory it uses."""

import os
import pwd
import re
import stat
from contextlib import suppress

MEMORY_FOLDER = ".agent-memory"
# In the data folder.
OWN_MEMORY_FOLDER = "memory"
_SUBMODULE_PATH = r'(?m)^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*)'
_GITMODULES_BYTES = 1 << 20


def is_checkout(folder: str) -> bool:
    return os.path.isdir(f"{folder}/{MEMORY_FOLDER}") or has_git(folder)


def has_git(folder: str) -> bool:
    """False for the empty `.git` that Codex's sandbox makes, and leaves when it is killed.

    That is in `/tmp`, and in its working folder, beside a `.codex` that `git clean` may remove.
    """
    if not os.path.exists(git := f"{folder}/.git"):
        return False
    with suppress(OSError):
        if not (os.path.exists(f"{git}/HEAD") or os.listdir(git)):
            is_shared = os.stat(folder).st_mode & stat.S_ISVTX
            return not (is_shared or os.path.lexists(f"{folder}/.codex") or _is_in_git(folder))
    return True


def _is_in_git(folder: str) -> bool:
    while folder != (folder := os.path.dirname(folder)):
        if os.path.isfile(f"{folder}/.git") or os.path.exists(f"{folder}/.git/HEAD"):
            return True
    return False


def nearest_checkout(path: str) -> str | None:
    """The nearest folder, at or above `path`, that holds `.agent-memory/` or `.git`."""
    folder = os.path.realpath(path)
    while not is_checkout(folder):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def memory_root(path: str) -> str | None:
    """The nearest checkout if it has a memory. A submodule without one uses its parent's."""
    checkout = nearest_checkout(path)
    while checkout and not os.path.isdir(f"{checkout}/{MEMORY_FOLDER}"):
        checkout = _around_submodule(checkout)
        if checkout and is_home(checkout):
            return None
    return checkout


def may_have_memory(path: str, data_folder: str) -> bool:
    """A quick test for clients. The user's own records may be for any place."""
    return bool(memory_root(path)) or os.path.isdir(f"{data_folder}/{OWN_MEMORY_FOLDER}")


def is_home(folder: str) -> bool:
    """The daemon may have been started with another HOME than the account's own."""
    homes = [os.path.expanduser("~")]
    with suppress(KeyError):  # A container may run under a uid that has no account.
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return folder in map(os.path.realpath, homes)


def _around_submodule(checkout: str) -> str | None:
    """The next checkout up, if this one is a submodule and not merely a clone inside another."""
    parent = os.path.dirname(checkout)
    while parent != "/" and not has_git(parent):
        parent = os.path.dirname(parent)
    listed = b""
    if os.path.isfile(f"{parent}/.gitmodules"):  # Opening a pipe would wait for ever.
        with suppress(OSError), open(f"{parent}/.gitmodules", "rb") as file:
            listed = file.read(_GITMODULES_BYTES)
    paths = re.findall(_SUBMODULE_PATH, os.fsdecode(listed))
    is_listed = os.path.relpath(checkout, parent) in map(str.rstrip, paths)
    return nearest_checkout(os.path.dirname(checkout)) if is_listed else None
