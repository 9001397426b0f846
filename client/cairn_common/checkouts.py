"""Which checkout a path is in."""

import os

MEMORY_FOLDER = ".agent-memory"


def is_checkout(folder: str) -> bool:
    return os.path.isdir(f"{folder}/{MEMORY_FOLDER}") or os.path.exists(f"{folder}/.git")


def nearest_checkout(path: str) -> str | None:
    """The nearest folder, at or above `path`, that holds `.agent-memory/` or `.git`."""
    folder = os.path.realpath(path)
    while not is_checkout(folder):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder
