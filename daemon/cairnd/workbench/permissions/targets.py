"""Every place that a path, as an agent spelled it, may mean."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from urllib.parse import unquote

from cairn_common.checkouts import is_checkout
from cairn_common.inodes import is_same_file
from cairn_common.places import Places
from cairnd.feature.checkouts import find_checkout, find_project
from cairnd.rpc.errors import InvalidParams, NotFound

_FILE_URI = re.compile(r"file:(?://[^/]*)?(/[^\0]*)", re.IGNORECASE)
# The names that an absolute pattern starts with, up to the first that holds a wildcard.
_LITERAL_START = re.compile(r"(?:~|/(?=/))?(?:/[^/*?\[\\]+(?=/|\Z))+")


@dataclass(frozen=True)
class Target:
    """One reading of a path."""

    absolute: str
    # From the checkout, "." for the checkout itself; None outside it.
    relative: str | None
    is_directory: bool = False
    # Under .git or in Cairn's own folder, where no mode allows a write.
    protected: bool = False
    # On this file system `Private` and `private` are one name.
    ignores_case: bool = False
    # Every checkout that holds it, however nested: its project, and the path from its top.
    checkouts: tuple[tuple[str, str], ...] = ()

    @property
    def directory(self) -> str:
        """The folder that a group answer for this target covers."""
        path = self.relative or self.absolute
        return path if self.is_directory else os.path.dirname(path) or "."


class Locator:
    """Looks paths up for one call, which is made from `root`."""

    def __init__(self, root: str, places: Places) -> None:
        self.folder = root if os.path.isdir(root) else os.path.dirname(root)
        self.project: str | None = None
        self._checkout = os.path.realpath(self.folder)
        with suppress(NotFound):  # An agent also works in folders that are no checkout.
            self._checkout, self.project = str(find_checkout(root)), find_project(root)
        guarded = (places.home, places.socket.parent, f"{self._checkout}/.git")
        self._guarded = [os.path.realpath(folder) for folder in guarded]
        self._ignores_case = _ignores_case(self._checkout)
        self._project_at = cache(_project_at)
        self.targets = cache(self._targets)

    def _targets(self, path: str) -> list[Target]:
        """The readings of `path`, starting with where its links lead from the checkout.

        Tools differ in whether they normalise before following links, expand `~`, take a `file:`
        URI, or start from the checkout or from `root`, so each of these gives a reading and the
        strictest answer counts.
        """
        checkout = self._checkout
        spellings = [os.path.join(start, path) for start in (checkout, self.folder)]
        if path.startswith("~"):
            spellings.insert(0, os.path.join(checkout, os.path.expanduser(path)))
        if uri := _FILE_URI.fullmatch(path):
            spellings.insert(0, unquote(uri[1]))

        readings: list[str] = []
        for spelling in dict.fromkeys(one.partition("\0")[0] for one in spellings):
            written = _from_checkout(_normalised(spelling), checkout)
            readings += [os.path.realpath(spelling), written, os.path.realpath(written)]
        return [
            Target(
                absolute=reading,
                relative=_relative(reading, checkout),
                is_directory=os.path.isdir(reading),
                protected=_is_protected(reading, checkout, self._guarded),
                ignores_case=self._ignores_case,
                checkouts=tuple(self._checkouts(reading)),
            )
            for reading in dict.fromkeys(readings)
        ]

    def projects_around(self, folder: str) -> frozenset[str]:
        folder = folder.partition("\0")[0]
        real = os.path.realpath(os.path.join(self.folder, os.path.expanduser(folder)))
        return frozenset(filter(None, map(self._project_at, _upwards(real))))

    def _checkouts(self, path: str) -> Iterator[tuple[str, str]]:
        for folder in _upwards(path):
            if project := self._project_at(folder):
                yield project, _relative(path, folder) or "."


def enclosing_projects(folder: str) -> set[str]:
    """A folder's project, and those that it lies in, as a submodule does in its parent."""
    return set(filter(None, map(_project_at, _upwards(os.path.realpath(folder)))))


def _upwards(path: str) -> Iterator[str]:
    yield path
    while path != "/":
        yield (path := os.path.dirname(path))


def _project_at(folder: str) -> str | None:
    with suppress(InvalidParams, NotFound):  # No rule can have been added there.
        return find_project(folder) if is_checkout(folder) else None
    return None


def through_links(pattern: str) -> str | None:
    """An absolute pattern respelled for where its links lead, or None if it holds no link."""
    if not (start := _LITERAL_START.match(pattern)):
        return None
    written = _normalised(os.path.expanduser(start[0]))
    real = os.path.realpath(written)
    rest = start.string[start.end() :]
    return None if real == written else "/" + re.sub(r"([*?\[\\])", r"\\\1", real) + rest


def _normalised(path: str) -> str:
    # POSIX lets normpath keep two leading slashes.
    return "/" + os.path.normpath(path).lstrip("/")


def _from_checkout(path: str, checkout: str) -> str:
    """Respell a path that enters the checkout by another name, keeping the links inside it."""
    if _relative(path, checkout) is not None:
        return path
    written = PurePosixPath(path)
    for ancestor in (*reversed(written.parents), written):
        if not os.path.exists(ancestor):
            break
        if is_same_file(str(ancestor), checkout):
            return str(checkout / written.relative_to(ancestor))
    return path


def _relative(path: str, folder: str) -> str | None:
    inside = folder.rstrip("/") + "/"
    if path == folder:
        return "."
    return path.removeprefix(inside) if path.startswith(inside) else None


def _is_protected(path: str, checkout: str, guarded: list[str]) -> bool:
    names = (_relative(path, checkout) or path).casefold().split("/")
    return ".git" in names or any(
        _relative(path.casefold(), folder.casefold()) is not None for folder in guarded
    )


def _ignores_case(folder: str) -> bool:
    return folder != folder.swapcase() and is_same_file(folder.swapcase(), folder)
