"""What a checkout has now, of the things that its notes name."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.files import read_file
from cairnd.memory.layout import with_folders
from cairnd.memory.notes.mentions import Place
from cairnd.memory.notes.signs import Search, Sign, is_code
from cairnd.memory.records.record import Unreadable

# A larger file is data, or was made by a tool.
MOST_BYTES = 2 << 20
MOST_MANIFESTS = 200

# Without its folder, such a name is as likely to mean what a program writes, unless it is long.
COMMON_NAME = re.compile(r"[^/-]*(?:-[^/-]*)?\.(?:md|json|ya?ml|toml|txt|log|csv|html)|\.[^/]*")
_BORROWED = re.compile(r"vendor|third.party|node_modules|testdata|fixtures|examples|templates")
_PROGRAM_FILE = re.compile(r"(?:^|/)(?:cmd|bin|exe)/([\w-]+)")
_MANIFEST = re.compile(r"(?:^|/)(?:package\.json|pyproject\.toml|Cargo\.toml|go\.mod)$")
_PROGRAM_NAME = re.compile(
    r"""(?m)^(?:name = |\s{0,4}"name": )"(?:@.*/)?([\w-]+)"|^module \S*?([\w-]+)(?:/v\d+)?$"""
    r"""|^"?([\w-]+)"? = "[\w.]+:[\w.]+"|"([\w-]+)": "[\w./-]+\.[cm]?[jt]s\""""
)


class Paths:
    """Files and their folders, to be found by how they end."""

    def __init__(self, files: Iterable[str]) -> None:
        self.all = with_folders(files)
        self._by_stem = defaultdict(list)
        for path in self.all:
            self._by_stem[_stem(path)].append(path)

    def meant_by(self, place: Place) -> list[str]:
        if exact := [path for path in place.readings if path in self.all]:
            return exact
        if COMMON_NAME.fullmatch(place.ending):
            return []
        longer = (p for p in self.named_like(place.ending) if _ends_in(p, place.ending))
        return sorted(p for p in longer if not _BORROWED.search(p.removesuffix(place.ending)))

    def named_like(self, path: str) -> list[str]:
        return self._by_stem.get(_stem(path), []) if path else []


def _stem(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0].lower()


def _ends_in(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def _is_meant(place: Place, path: str) -> bool:
    """An import names a module without its suffix."""
    names = (path, posixpath.splitext(path)[0]) if is_code(path) else (path,)
    return any(name in place.readings or _ends_in(name, place.ending) for name in names)


def as_files(sign: Sign) -> list[Place]:
    """Some tools make a task or a command of each file in a folder."""
    endings = []
    if sign.kind == "command":
        folders = [sign.detail] if sign.detail else ["cmd", "commands"]
        endings = [f"{folder}/{name}" for folder in folders for name in sign.spellings()]
    elif sign.kind == "task" and sign.detail == "mise":
        folders = ["mise-tasks", ".mise-tasks", "tasks"]
        endings = [f"{folder}/{sign.name.replace(':', '/')}" for folder in folders]
    return [Place((ending,), ending) for ending in endings]


class Present:
    """For one check. Each answer is a witness: the path that shows the thing."""

    def __init__(self, tree: Worktree) -> None:
        self.tree = tree
        self.is_on_disk = not isinstance(tree, GitTree)
        # Those with no link on the way to them.
        self._folders: set[str] = set()
        self._texts: dict[str, str] = {}

    @cached_property
    def files(self) -> list[str]:
        """On disk, also those whose deletion is not staged."""
        tree = self.tree
        return tree.git.files_at(tree.name) if isinstance(tree, GitTree) else tree.git.files()

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.files)

    @cached_property
    def left_out(self) -> set[str]:
        """By a sparse checkout."""
        return with_folders(path for path, is_out in self.tree.git.tracked() if is_out)

    @cached_property
    def programs(self) -> set[str]:
        """The names by which the project's own commands may be run."""
        names = {found[1] for path in self.files if (found := _PROGRAM_FILE.search(path))}
        for path in self.files_like(_MANIFEST):
            text = self.read(path).decode(errors="replace")
            names.update(name for found in _PROGRAM_NAME.findall(text) for name in found)
        return names

    def has(self, path: str) -> bool:
        if self.is_on_disk:
            return os.path.lexists(f"{self.tree.root}/{path}")
        return path in self.paths.all

    def read(self, path: str) -> bytes:
        file = f"{self.tree.root}/{path}"
        with suppress(Unverifiable, Unreadable, OSError):
            if not self.is_on_disk:
                data = self.tree.read(path)[0] or b""
                return data if len(data) <= MOST_BYTES else b""
            # A search reads every file, so each folder is looked at only once.
            if (folder := path.rpartition("/")[0]) not in self._folders or os.path.islink(file):
                if (real := self.tree.real_path(path)) == path:
                    self._folders.add(folder)
                file = f"{self.tree.root}/{real}"
            return read_file(file, MOST_BYTES)[0]
        return b""

    def is_foreign(self, path: str) -> bool:
        """Whether it lies in a submodule or behind a link, where this history says nothing."""
        top = posixpath.dirname(path)
        return any(folder in self._listed and self.has(folder) for folder in with_folders([top]))

    def find(
        self, targets: Collection[Place | Sign], files: Iterable[str]
    ) -> dict[Place | Sign, str]:
        """Texts are searched only in `files`."""
        found: dict[Place | Sign, str] = {}
        for target in targets:
            places = [target] if isinstance(target, Place) else as_files(target)
            if path := next(filter(None, map(self.find_place, places)), None):
                found[target] = path
        signs = [s for s in targets if isinstance(s, Sign) and s not in found and self.is_own(s)]
        in_one_file = {sign for sign in signs if sign.file}
        found.update((s, s.file) for s in in_one_file if self.shows(s, s.file))
        found.update(self.find_signs({*signs} - in_one_file, files).items())
        return found

    def lacks(self, targets: set[Place | Sign]) -> set[Place | Sign]:
        return targets - self.find(targets, self.files).keys()

    def is_own(self, sign: Sign) -> bool:
        return not sign.program or sign.program in self.programs

    def is_beyond(self, target: Place | Sign) -> bool:
        """Another program's command, or a name in a file that is gone itself."""
        if isinstance(target, Place):
            return False
        return not (self.has(target.file) if target.file else self.is_own(target))

    def shows(self, sign: Sign, path: str) -> bool:
        if any(_is_meant(place, path) for place in as_files(sign)):
            return self.has(path)
        if path not in self._texts:
            self._texts[path] = self.read(path).decode(errors="replace")
        return sign.is_in(path, self._texts[path])

    def find_place(self, place: Place) -> str | None:
        if exact := next(filter(self.has, place.readings), None):
            return exact
        for path in self.paths.named_like(place.ending or place.readings[0]):
            if _is_meant(place, path) and (self.has(path) or path in self.left_out):
                return path
        return None

    def find_signs(self, signs: Collection[Sign], files: Iterable[str]) -> dict[Sign, str]:
        search, found = Search(signs), {}
        for path in files:
            if not search.wanted:
                break
            if search.wants(path):
                self.tree.git.check_time()
                for sign, text in search.likely_in(path, self.read(path) or self._unseen(path)):
                    if sign.is_in(path, text):
                        found[sign] = path
                        search.drop(sign)
        return found

    def files_like(self, pattern: re.Pattern[str]) -> list[str]:
        return sorted(filter(pattern.search, self.files), key=len)[:MOST_MANIFESTS]

    @cached_property
    def _listed(self) -> set[str]:
        return {path.rstrip("/") for path in self.files}

    def inside(self, folder: str) -> list[str]:
        return self._by_folder.get(folder, [])

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            found[path.rpartition("/")[0]].append(path)
        return found

    def _unseen(self, path: str) -> bytes:
        """The text of a file that a sparse checkout leaves out."""
        if self.is_on_disk and not self.has(path) and path in self.left_out:
            with suppress(Unverifiable):
                return self.tree.read_at("HEAD", path) or b""
        return b""
