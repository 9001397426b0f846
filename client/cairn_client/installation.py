"""Paths to this installation that outlast an upgrade."""

import os
import re
import sys


def program() -> list[str]:
    """This installation's `cairn` in full, by way of a link on PATH if one leads to it."""
    script = os.path.join(os.path.dirname(sys.executable), "cairn")
    if not os.path.isfile(script):
        return [sys.executable, "-P", "-m", "cairn_client"]
    on_path = [os.path.join(folder, "cairn") for folder in os.get_exec_path() if folder[:1] == "/"]
    links = [path for path in on_path if _is_same(path, script) and path != script]
    return [min([*links, unversioned(script)], key=names_version)]


def names_version(path: str) -> bool:
    return bool(re.search(r"\d\.\d", path))


def unversioned(path: str) -> str:
    """Homebrew keeps a link, `opt/NAME`, to the current `Cellar/NAME/VERSION`."""
    linked = re.sub("/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", path)
    return linked if _is_same(linked, path) else path


def _is_same(path: str, other: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)
