"""The working tree and its history, as one request sees them."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from cairnd.memory.evidence.git import (
    MOST_BYTES,
    NOT_FETCHED,
    Git,
    GitUnavailable,
    OutOfTime,
    State,
)
from cairnd.memory.files import UNTRUSTED, read_file, relative_inside, signature_of
from cairnd.memory.records.record import Unreadable

_FILTERED = (b"version https://git-lfs.", b"\0GITCRYPT")


class Unverifiable(Exception):
    """The text is the reason."""


class Seen(NamedTuple):
    """A file that a verdict rests on. Without a digest, it did not exist."""

    path: str
    signature: str = UNTRUSTED
    digest: bytes | None = None


class Worktree:
    # A git tree, for a subclass that reads its files from there.
    name = ""

    def __init__(self, root: str, seconds: float) -> None:
        self.root = root
        self.git = Git(root, seconds)
        # Of the files that `read_at` has read, by revision and real path.
        self.digests: dict[tuple[str, str], bytes] = {}
        # What searches for moved code have learnt, which the next one need not ask again.
        self.line_sets: dict[str, dict[int, int]] = {}
        self._added: dict[str | None, list[str]] = {}
        self._indexes: dict[tuple[str, str | None], PathIndex] = {}
        self._listings: dict[tuple[str, ...], list[str]] = {}

    @property
    def git_state(self) -> State:
        return self.git.state

    def check_time(self) -> None:
        self.git.check_time()

    def real_path(self, path: str) -> str:
        file = self.root  # Which has no link in it, so only the steps below it need a look.
        for step in path.split("/"):
            if step in ("", ".", "..") or os.path.islink(file := f"{file}/{step}"):
                file = os.path.realpath(os.path.join(self.root, path))
                break
        real = relative_inside(self.root, file)
        if real is None or "\n" in real:
            raise Unverifiable("the path leads outside the checkout")
        return real

    def read(self, path: str) -> tuple[bytes | None, Seen]:
        file = f"{self.root}/{self.real_path(path)}"
        try:
            data, signature = read_file(file, MOST_BYTES)
        except (FileNotFoundError, NotADirectoryError):
            return None, Seen(path)
        except OSError as error:
            raise Unverifiable(f"cannot read the file: {error.strerror}") from None
        except Unreadable as unreadable:
            raise Unverifiable(
                "it is a folder" if os.path.isdir(file) else str(unreadable)
            ) from None
        return data, Seen(path, signature, hashlib.sha256(data).digest())

    def seen_again(self, seen: Seen, may_read: bool) -> Seen | None:
        """None when the file differs from what was seen, or only reading it could tell."""
        try:
            found = os.stat(seen.path if seen.path[0] == "/" else f"{self.root}/{seen.path}")
        except OSError:
            return seen if seen.digest is None else None
        if seen.signature == signature_of(found):
            return seen
        with suppress(Unverifiable):
            if may_read and (again := self.read(seen.path)[1]).digest == seen.digest:
                return again
        return None

    def read_at(self, name: str, path: str) -> bytes | None:
        """The file in a commit, or the blob that `name` is. None when the commit lacks the file."""
        if self.git_state is None:
            raise Unverifiable("no git: the checkout is not in a repository")
        path = self.real_path(path)
        try:
            found = self.git.read(f"{name}:./{path}")
            if found is None:
                if (found := self.git.read(name)) is None:
                    tag = name.removeprefix("refs/tags/")
                    shown = f"commit {name[:12]}" if tag == name else f"tag {tag}"
                    raise Unverifiable(f"unknown revision: git has no {shown} here")
                if found.kind != "blob":
                    if not self._surely_lacks(name, path):
                        raise Unverifiable(NOT_FETCHED)
                    return None
        except GitUnavailable as unavailable:
            raise Unverifiable(str(unavailable)) from None
        if found.kind != "blob":
            raise Unverifiable("it is a folder")
        if found.data.startswith(_FILTERED):
            raise Unverifiable("git keeps the file through a filter, such as LFS")
        self.digests[name, path] = hashlib.sha256(found.data).digest()
        return found.data

    def files_added_since(self, name: str | None) -> list[str]:
        """Those that a rename could have made: all of them, when the revision is unknown."""
        if name not in self._added:
            if name is None:
                listed = self._paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            else:
                before = set(self._files_at(name))
                listed = [path for path in self.files_added_since(None) if path not in before]
            self._added[name] = listed
        return self._added[name]

    def added_by_name(self, name: str | None) -> "PathIndex":
        if ("added", name) not in self._indexes:
            self._indexes["added", name] = PathIndex(self.files_added_since(name), self._exists)
        return self._indexes["added", name]

    def lost_by_name(self, name: str) -> "PathIndex":
        """The files of that revision that are gone."""
        if ("lost", name) not in self._indexes:
            files = self._maybe_lost(name)
            self._indexes["lost", name] = PathIndex(files, lambda path: not self._exists(path))
        return self._indexes["lost", name]

    def files_holding(self, word: str, since: str | None, cited: str) -> list[str]:
        """Beside `cited`, it may leave out records, and files untouched since that commit."""
        options = ("-l", "-z", "-I", "-F", "--no-color", "--no-textconv", "--no-full-name")
        where = (self.name,) if self.name else ("--untracked",)
        found = self._paths("grep", *options, "--no-recurse-submodules", "-e", word, *where)
        return [path.removeprefix(f"{self.name}:") for path in found]

    def has_files_at(self, name: str) -> bool:
        return bool(self._files_at(name))

    def _files_at(self, name: str) -> list[str]:
        return self._paths("ls-tree", "-r", "-z", "--name-only", name)

    def _maybe_lost(self, name: str) -> list[str]:
        return self._files_at(name)

    def _surely_lacks(self, name: str, path: str) -> bool:
        """Git lists a file when only its text is absent, and nothing without the trees."""
        return self.has_files_at(name) and path not in self._files_at(name)

    def _exists(self, path: str) -> bool:
        """Git's index still lists a file that was deleted and not staged."""
        if self.name:
            return self.git.read(f"{self.name}:./{path}") is not None
        return os.path.lexists(f"{self.root}/{path}")

    def _paths(self, *arguments: str) -> list[str]:
        if arguments not in self._listings:
            listed = []
            with suppress(GitUnavailable):
                listed = [] if self.git_state is None else self.git.paths(*arguments)
            self._listings[arguments] = listed
        return self._listings[arguments]


class Glance(Worktree):
    """Looks only at which files exist. Reading one, or asking git, is out of time."""

    def __init__(self, root: str) -> None:
        super().__init__(root, 0)

    def check_time(self) -> None:
        pass

    def read(self, path: str) -> tuple[bytes | None, Seen]:
        try:
            os.stat(f"{self.root}/{self.real_path(path)}")
        except OSError as error:
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                return None, Seen(path)
        raise OutOfTime


class PathIndex:
    """Finds a path among thousands that end in the same file name."""

    def __init__(self, paths: list[str], counts: Callable[[str], bool]) -> None:
        self._counts = counts
        self._by_name: dict[str, list[str]] = {}
        self._by_folder: dict[str, dict[str, set[str]]] = {}
        for path in paths:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)

    def most_like(self, path: str) -> list[str]:
        """Those of the same name that share the rarest of its folders. At most two are given."""
        *folders, name = path.split("/")
        if name not in self._by_folder:
            by_folder: dict[str, set[str]] = {"": set()}
            for other in filter(self._counts, self._by_name.get(name, ())):
                for folder in ("", *other.split("/")[:-1]):
                    by_folder.setdefault(folder, set()).add(other)
            self._by_folder[name] = by_folder
        by_folder = self._by_folder[name]
        sharing = sorted((by_folder[each] for each in folders if each in by_folder), key=len)
        best = sharing[0] if sharing else by_folder[""]
        for paths in sharing[1:]:
            best = best & paths or best
        return [*islice(best, 2)]
