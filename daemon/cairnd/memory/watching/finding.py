"""Which checkout's memory a path belongs to. That is nearly always the nearest checkout."""

import os
import pwd
import re
from contextlib import suppress
from pathlib import Path

from cairnd.feature.checkouts import find_checkout
from cairnd.memory.files import read_file
from cairnd.memory.index.entries import MOST_BYTES
from cairnd.memory.layout import MEMORY
from cairnd.memory.records.record import Unreadable
from cairnd.rpc.errors import NotFound

_SUBMODULE_PATH = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*)', re.MULTILINE)


def find_memory(path: str) -> str:
    """The root whose records answer for the path, and take the records that are written there."""
    nearest = find_checkout(path)
    checkout: Path | None = nearest
    while checkout and not os.path.isdir(checkout / MEMORY):
        checkout = _around_submodule(checkout)
    if checkout and (checkout == nearest or not is_home(checkout)):
        return str(checkout)
    if is_home(nearest) and _folder_of(path) != nearest:
        raise NotFound(
            f"{path} is not inside a checkout, other than the repository of your home folder;"
            " run `cairn init` in the project's top folder"
        )
    return str(nearest)


def is_home(folder: Path) -> bool:
    """The daemon may have been started with another HOME than the account's own."""
    homes = [os.path.expanduser("~")]
    with suppress(KeyError):  # A container may run under a uid that has no account.
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    return str(folder) in map(os.path.realpath, homes)


def _folder_of(path: str) -> Path:
    real = Path(os.path.realpath(path))
    return real if os.path.isdir(real) else real.parent


def _around_submodule(checkout: Path) -> Path | None:
    """The next checkout up, if this one is a submodule and not merely a clone inside another."""
    parent = next((up for up in checkout.parents if os.path.exists(up / ".git")), None)
    if parent is None:
        return None
    try:
        listed = read_file(str(parent / ".gitmodules"), MOST_BYTES)[0]
    except (OSError, Unreadable):
        return None
    paths = _SUBMODULE_PATH.findall(os.fsdecode(listed))
    if str(checkout.relative_to(parent)) not in map(str.rstrip, paths):
        return None
    return find_checkout(str(checkout.parent))
