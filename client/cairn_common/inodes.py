"""Tells files apart by what they are, not by their names."""

import os


def identity_of(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """Device and inode, or None where the path leads to nothing that can be looked at."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def is_same_file(one: str, other: str) -> bool:
    identity = identity_of(one)
    return identity is not None and identity == identity_of(other)
