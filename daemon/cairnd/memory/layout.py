"""Where memory lives in a checkout. Paths here are relative to the checkout.

A file outside it, which `outside.py` tells of, keeps its absolute path.
"""

import posixpath
from collections.abc import Collection, Iterable

from cairn_common.checkouts import MEMORY_FOLDER

MEMORY = MEMORY_FOLDER
RECORDS = f"{MEMORY}/records"
CONFIG = f"{MEMORY}/cairn.toml"
SUFFIXES = (".md", ".markdown")


def is_in_records(path: str) -> bool:
    return path.startswith(RECORDS + "/")


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether the path is one of the places, or under one."""
    while path and path not in places:
        path = path.rpartition("/")[0]
    return path in places


def with_folders(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above each."""
    found: set[str] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def packet_path(path: str) -> str:
    """The path as packets give it: relative to the memory folder."""
    if path.startswith("/"):
        return path
    return path[len(MEMORY) + 1 :] if path.startswith(MEMORY + "/") else f"../{path}"


def checkout_path(packet_path: str) -> str:
    return posixpath.normpath(posixpath.join(MEMORY, packet_path))


def default_id(path: str) -> str:
    if path.startswith("/"):
        path = posixpath.basename(path)
    return posixpath.splitext(path.removeprefix(RECORDS + "/"))[0]
