"""Calls git. Paths travel as NUL-separated bytes and are never read as patterns."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from cairn_client.errors import CairnError

# Set inside a git hook. Inherited, they would point a worktree's commands at the user's checkout.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")

CHANGED = ("diff", "--name-only", "--no-renames", "-z")
PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class GitFailed(CairnError):
    pass


def user_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


@dataclass(frozen=True)
class Git:
    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            ["git", "-C", self.directory, "--no-optional-locks", *arguments],
            input=stdin,
            capture_output=True,
            env=user_environment() | dict(self.variables),
        )

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            complaint = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise GitFailed(f"git failed in {self.directory}: {complaint}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None when git answers no."""
        try:
            return self.run(*arguments)
        except GitFailed:
            return None

    def entries(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*arguments).split("\0")[:-1]

    def with_variables(self, **variables: str) -> "Git":
        return Git(self.directory, {**self.variables, **variables})

    def path_of(self, name: str) -> Path:
        """Where a file of `.git` really lies."""
        return self.directory / self.run("rev-parse", "--git-path", name)

    def shared_folder(self) -> Path:
        """The `.git` that all worktrees have in common."""
        return self.directory / self.run("rev-parse", "--git-common-dir")

    def head(self) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", "HEAD")

    def branch(self) -> str | None:
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def has_branch(self, name: str) -> bool:
        return self.ask("show-ref", "--verify", f"refs/heads/{name}") is not None

    def dirty_paths(self) -> list[str]:
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        # A nested repository is listed with a slash, which its name in the index lacks.
        return [entry[3:].rstrip("/") for entry in self.entries(*status)]

    def ignored_paths(self) -> set[str]:
        """Ignored files, and ignored folders without what is in them."""
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        entries = self.entries(*status, "--ignored=matching", "--ignore-submodules")
        return {entry[3:].rstrip("/") for entry in entries if entry.startswith("!!")}


def open_repository(place: Path) -> Git | None:
    """The working tree around `place`, pinned: if its `.git` is lost, git finds no other."""
    if not any((folder / ".git").exists() for folder in (place, *place.parents)):
        return None
    unpinned = Git(place)
    top = unpinned.run("rev-parse", "--show-toplevel")
    private = unpinned.run("rev-parse", "--absolute-git-dir")
    return Git(Path(top), {"GIT_DIR": private, "GIT_WORK_TREE": top})


def with_parents(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and `a/b/c`."""
    return list(accumulate(path.split("/"), "{}/{}".format))


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def pathspec(paths: Iterable[str]) -> bytes:
    """Literal by a prefix, since the option that does this would reach the user's hooks too."""
    return nul_separated(f":(literal){path}" for path in sorted(paths))


def sendable(text: str) -> str:
    """A name or an argument as JSON can carry it: bytes that are not UTF-8 are spelled out."""
    return os.fsencode(text).decode(errors="backslashreplace")


def make_hidden_folder(folder: Path) -> None:
    """A folder that stays out of `git status`, with no change to the user's ignore rules."""
    folder.mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")
