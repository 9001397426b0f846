"""Which checkout's memory a path belongs to. That is nearly always the nearest checkout."""

import os

from cairn_common.checkouts import MEMORY_FOLDER, is_home, memory_root
from cairnd.feature.checkouts import find_checkout
from cairnd.rpc.errors import NotFound


def find_memory(path: str) -> str:
    """The root whose records answer for the path, and take the records that are written there."""
    nearest = str(find_checkout(path))
    if os.path.isdir(f"{nearest}/{MEMORY_FOLDER}"):
        return nearest
    if root := memory_root(nearest):
        return root
    if is_home(nearest) and _folder_of(path) != nearest:
        raise NotFound(
            f"{path} is not inside a checkout, other than the repository of your home folder;"
            " run `cairn init` in the project's top folder"
        )
    return nearest


def _folder_of(path: str) -> str:
    real = os.path.realpath(path)
    return real if os.path.isdir(real) else os.path.dirname(real)
