"""A checkout's files as one request sees them: in the working tree, or in a git tree."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, Self

from cairnd.memory.evidence.errors import GitFailed, Unverifiable
from cairnd.memory.evidence.git import NOT_FETCHED, Git, is_large
from cairnd.memory.evidence.git_process import MOST_BYTES
from cairnd.memory.evidence.locating import code_in
from cairnd.memory.files import UNTRUSTED, read_file, relative_inside, signature_of
from cairnd.memory.layout import MEMORY
from cairnd.memory.records.record import Unreadable

# With more changed files than this, git is quicker at reading all files.
MOST_READ_FOR_A_WORD = 5000
MOST_RENAMES = 10
# Git takes a file for binary if there is a NUL among its first bytes.
SNIFFED_BYTES = 8000
MOST_KEPT_FILES, MOST_KEPT_BYTES = 3, 100_000

_FILTERED = (b"version https://git-lfs.", b"\0GITCRYPT")


class Seen(NamedTuple):
    """A file that a verdict rests on. Without a digest, it did not exist."""

    path: str
    signature: str = UNTRUSTED
    digest: bytes | None = None


class Worktree:
    def __init__(self, root: str, seconds: float = 0, *, may_list: bool = True) -> None:
        """`seconds` is how long git may take. Use it in a `with` block if git is asked."""
        self.root = root
        self.git = Git(root, seconds, may_list=may_list)
        # Of the files that `read_at` has read, by revision and real path.
        self.digests: dict[tuple[str, str], bytes] = {}
        # The last few of those files themselves, if they are small.
        self.last_read: dict[tuple[str, str], bytes] = {}
        # What searches for moved code have learnt, which the next one need not ask again.
        self.line_sets: dict[str, dict[int, int]] = {}
        self._indexes: dict[tuple[str, str | None], PathIndex] = {}
        # A file's citations are judged in a row, and share one reading of it, old and new.
        self.code_in = lru_cache(maxsize=2)(code_in)
        self._read: tuple[bytes, Seen] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.git.close()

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
        if self._read and self._read[1].path == path:
            return self._read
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
        self._read = data, Seen(path, signature, hashlib.sha256(data).digest())
        return self._read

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
        self.git.check_usable()
        path = self.real_path(path)
        if (name, path) in self.last_read:
            return self.last_read[name, path]
        if (found := self.git.read(f"{name}:./{path}")) is None:
            if (found := self.git.read(name)) is None:
                tag = name.removeprefix("refs/tags/")
                shown = f"commit {name[:12]}" if tag == name else f"tag {tag}"
                raise Unverifiable(f"unknown revision: git has no {shown} here")
            if found.kind != "blob":
                # In a partial clone, git lists a file whose text it lacks, or fails to list at all.
                with suppress(GitFailed):
                    if path not in self.git.present_at(name, [path]):
                        return None
                raise Unverifiable(NOT_FETCHED)
        if found.kind != "blob":
            raise Unverifiable("it is a folder")
        if found.data.startswith(_FILTERED):
            raise Unverifiable("git keeps the file through a filter, such as LFS")
        self.digests[name, path] = hashlib.sha256(found.data).digest()
        if len(found.data) <= MOST_KEPT_BYTES and not name.startswith("refs/"):
            kept = [*self.last_read.items(), ((name, path), found.data)]
            self.last_read = dict(kept[-MOST_KEPT_FILES:])
        return found.data

    def changes_since(self, name: str, *, with_edits: bool = True) -> dict[str, str]:
        return self.git.changes_since(name, with_edits=with_edits)

    def why_left_out(self, path: str) -> str | None:
        """Why an absent file need not be gone."""
        if self.git.state is None or path.startswith(("/", "../")):
            return None
        if path in self.git.left_out() and not isinstance(self, GitTree):
            return "the sparse checkout leaves the file out"
        if submodule := self.git.submodule_above(path):
            if not os.path.exists(f"{self.root}/{submodule}/.git"):
                return f"the file is in the submodule {submodule}, which is not initialised"
            return (
                f"the file is in the submodule {submodule}" if isinstance(self, GitTree) else None
            )
        if self.git.ignored([self.real_path(path)]):
            return "git ignores the file, and this checkout has none"
        return None

    def renamed(self, path: str) -> str | None:
        """Where git's chain of renames has taken a file that is gone, or else its folder."""
        # Git fails here before the first commit, and in a clone without the old texts.
        with suppress(GitFailed, Unverifiable):
            for _ in range(MOST_RENAMES):
                is_in_head = self.git.read(f"HEAD:./{path}") is not None
                last = [] if is_in_head else self.git.commits_to(path, 1)
                if not (last or is_in_head):
                    return None
                changes = self.git.renames(last[0][0] if last else None)
                if not (path := changes.get(path) or _with_its_folder(path, changes)):
                    return None
                if self._exists(path):
                    return path
        return None

    def files_added_since(self, name: str | None) -> list[str]:
        """Those that a rename could have made: all of them, when the revision is unknown."""
        if name and self.git.has_tree(name):
            changes = self.changes_since(name, with_edits=False)
            return sorted(path for path, letter in changes.items() if letter == "A")
        with suppress(Unverifiable):
            return self._files()
        return []

    def added_by_name(self, name: str | None) -> "PathIndex":
        if ("added", name) not in self._indexes:
            self._indexes["added", name] = PathIndex(self.files_added_since(name), self._exists)
        return self._indexes["added", name]

    def lost_by_name(self, name: str) -> "PathIndex":
        """The files of that revision that are gone."""
        if ("lost", name) not in self._indexes:
            changes = self.changes_since(name) if self.git.has_tree(name) else {}
            older = [path for path, letter in changes.items() if letter != "A"]
            self._indexes["lost", name] = PathIndex(older, lambda path: not self._exists(path))
        return self._indexes["lost", name]

    def files_holding(self, word: str, since: str | None, cited: str) -> list[str]:
        """Beside `cited`, it may leave out records, and files untouched since that commit."""
        if since and is_large(self.root) and self.git.has_tree(since):
            changed = {cited, *self.changes_since(since)}
            alike = [p for p in changed if p.startswith(MEMORY) == cited.startswith(MEMORY)]
            if len(alike) <= MOST_READ_FOR_A_WORD:
                return [path for path in sorted(alike) if self._holds(path, word)]
        with suppress(Unverifiable):
            return self.git.files_holding(word, None)
        return []

    def _holds(self, path: str, word: str) -> bool:
        """Like `git grep -I`, it passes over links and binary files."""
        self.git.check_time()
        with suppress(OSError, Unreadable, Unverifiable):
            if self.real_path(path) == path:
                data = read_file(f"{self.root}/{path}", MOST_BYTES)[0]
                return word.encode() in data and b"\0" not in data[:SNIFFED_BYTES]
        return False

    def _files(self) -> list[str]:
        return self.git.files()

    def _exists(self, path: str) -> bool:
        return os.path.lexists(f"{self.root}/{path}")


class GitTree(Worktree):
    """The files of a commit or of a git tree. It shares the git and the deadline of a worktree."""

    def __init__(self, worktree: Worktree, name: str) -> None:
        super().__init__(worktree.root)
        self.git, self.name = worktree.git, name

    def read(self, path: str) -> tuple[bytes | None, Seen]:
        data = self.read_at(self.name, path)
        return data, Seen(path, digest=None if data is None else hashlib.sha256(data).digest())

    def changes_since(self, name: str, *, with_edits: bool = True) -> dict[str, str]:
        return self.git.changes_between(name, self.name)

    def files_holding(self, word: str, since: str | None, cited: str) -> list[str]:
        return self.git.files_holding(word, self.name)

    def _files(self) -> list[str]:
        return self.git.files_at(self.name)

    def _exists(self, path: str) -> bool:
        return self.git.read(f"{self.name}:./{path}") is not None


def new_name(path: str, changes: dict[str, str | None]) -> str | None:
    """By `Git.renames`. A folder goes where most of its files went."""
    if path in changes:
        return changes[path]
    inside = {old[len(path) :]: new for old, new in changes.items() if old.startswith(f"{path}/")}
    folders = Counter(
        new.removesuffix(rest) for rest, new in inside.items() if new and new.endswith(rest)
    )
    return next((folder for folder, count in folders.items() if 2 * count > len(inside)), None)


def _with_its_folder(path: str, changes: dict[str, str | None]) -> str:
    """A file that was much edited on the way is no rename to git, though its neighbours are."""
    folder, _, name = path.rpartition("/")
    others = {old: new for old, new in changes.items() if old != path}
    moved = folder and path in changes and new_name(folder, others)
    return f"{moved}/{name}" if moved else ""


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
