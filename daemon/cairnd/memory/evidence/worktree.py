"""The working tree and its history, as one request sees them."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from cairnd.memory.evidence.git import MOST_BYTES, Git, GitUnavailable, repository_state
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
    def __init__(self, root: str, seconds: float) -> None:
        self.root = root
        self.git = Git(root, seconds)
        self._added: dict[str | None, list[str]] = {}

    @cached_property
    def git_state(self) -> tuple[int, ...] | None:
        return repository_state(self.root)

    def real_path(self, path: str) -> str:
        real = relative_inside(self.root, os.path.realpath(os.path.join(self.root, path)))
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
        try:
            found = self.git.read(f"{name}:./{self.real_path(path)}")
            if found is None:
                if (found := self.git.read(name)) is None:
                    tag = name.removeprefix("refs/tags/")
                    shown = f"commit {name[:12]}" if tag == name else f"tag {tag}"
                    raise Unverifiable(f"unknown revision: git has no {shown} here")
                if found.kind != "blob":
                    if self.git.run("ls-tree", name, "--", self.real_path(path)):
                        raise Unverifiable("this partial clone lacks the file at that revision")
                    return None
        except GitUnavailable as unavailable:
            raise Unverifiable(str(unavailable)) from None
        if found.kind != "blob":
            raise Unverifiable("it is a folder")
        if found.data.startswith(_FILTERED):
            raise Unverifiable("git keeps the file through a filter, such as LFS")
        return found.data

    def files_added_since(self, name: str | None) -> list[str]:
        """Those that a rename could have made: all of them, when the revision is unknown."""
        if name not in self._added:
            self._added[name] = []
            with suppress(GitUnavailable):
                if self.git_state is not None:
                    self._added[name] = self._list_added(name)
        return self._added[name]

    def _list_added(self, name: str | None) -> list[str]:
        if name is None:
            return self.git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        before = set(self.git.paths("ls-tree", "-r", "-z", "--name-only", name))
        return [path for path in self.files_added_since(None) if path not in before]
