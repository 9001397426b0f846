"""The runner's git, with a verb for each question. `None` or an empty answer means "no".

When git fails, `GitFailed` has its complaint. Only `attempt` leaves that to its caller.
Paths travel as NUL-separated bytes and are never read as patterns.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_common.characters import one_line

# Set inside a git hook. Inherited, they would point a worktree's commands at the user's checkout.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")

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
        return self._output_of(self.attempt(*arguments, stdin=stdin))

    def with_variables(self, **variables: str) -> "Git":
        return Git(self.directory, {**self.variables, **variables})

    def path_of(self, name: str) -> Path:
        """Where a file of `.git` really lies."""
        return self.directory / self.run("rev-parse", "--git-path", name)

    def shared_folder(self) -> Path:
        """The `.git` that all worktrees have in common."""
        return self.directory / self.run("rev-parse", "--git-common-dir")

    def own_folder(self) -> str:
        return self.run("rev-parse", "--absolute-git-dir")

    def resolve(self, name: str) -> str | None:
        return self._ask("rev-parse", "--quiet", "--verify", name)

    def head(self) -> str | None:
        return self.resolve("HEAD")

    def branch(self) -> str | None:
        ref = self._ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def has_branch(self, name: str) -> bool:
        return self.resolve(f"refs/heads/{name}") is not None

    def contains(self, commit: str) -> bool:
        return self._ask("merge-base", "--is-ancestor", commit, "HEAD") is not None

    def changed(self, *sides: str) -> set[str]:
        """The paths that `git diff` names, given these revisions and options."""
        return {*self.entries("diff", "--name-only", "--no-renames", "-z", *sides, "--")}

    def added(self, *sides: str) -> set[str]:
        return self.changed("--diff-filter=A", *sides)

    def files_at(self, tree: str) -> set[str]:
        return {*self.entries("ls-tree", "-r", "-z", "--name-only", tree)}

    def index_entries(self) -> dict[str, str]:
        """By path, as `update-index --index-info` takes them."""
        return {each.partition("\t")[2]: each for each in self.entries("ls-files", "--stage", "-z")}

    def untracked(self, *, or_modified: bool = False) -> set[str]:
        kinds = ("--others", "--modified") if or_modified else ("--others",)
        return {p.rstrip("/") for p in self.entries("ls-files", "-z", *kinds, "--exclude-standard")}

    def dirty_paths(self) -> list[str]:
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        # A nested repository is listed with a slash, which its name in the index lacks.
        return [entry[3:].rstrip("/") for entry in self.entries(*status)]

    def ignored_paths(self) -> set[str]:
        """Ignored files, and ignored folders without what is in them."""
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        entries = self.entries(*status, "--ignored=matching", "--ignore-submodules")
        return {entry[3:].rstrip("/") for entry in entries if entry.startswith("!!")}

    def entries(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*arguments).split("\0")[:-1]

    def _ask(self, *arguments: str) -> str | None:
        """For a command that says no by status 1."""
        done = self.attempt(*arguments)
        return None if done.returncode == 1 else self._output_of(done)

    def _output_of(self, done: subprocess.CompletedProcess[bytes]) -> str:
        if done.returncode:
            complaint = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise GitFailed(f"git failed in {self.directory}: {complaint}")
        return os.fsdecode(done.stdout).removesuffix("\n")


def open_repository(place: Path) -> Git | None:
    """The working tree around `place`, pinned: if its `.git` is lost, git finds no other."""
    if not any((folder / ".git").exists() for folder in (place, *place.parents)):
        return None
    unpinned = Git(place)
    top = unpinned.run("rev-parse", "--show-toplevel")
    return Git(Path(top), {"GIT_DIR": unpinned.own_folder(), "GIT_WORK_TREE": top})


def staged_tree(folder: str | None) -> str:
    """Unlike the other verbs it keeps git's variables, which name the index of a commit's hook."""
    done = subprocess.run(["git", "write-tree"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise GitFailed(f"cannot read what is staged: {one_line(done.stderr)[:300]}")
    return done.stdout.strip()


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
