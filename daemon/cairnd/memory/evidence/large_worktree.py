"""The working tree of a large repository, where a search looks only at what has changed.

Listing and reading every file is quicker for a small one, since it takes fewer runs of git.
"""

from contextlib import suppress
from functools import cached_property

from cairnd.memory.evidence.git import MOST_BYTES, GitUnavailable, OutOfTime
from cairnd.memory.evidence.worktree import Unverifiable, Worktree
from cairnd.memory.files import read_file
from cairnd.memory.layout import MEMORY
from cairnd.memory.records.record import Unreadable

# With more changed files than this, git is quicker at reading them all.
MOST_READ_FOR_A_WORD = 5000
# Git takes a file for binary if there is a NUL among its first bytes.
SNIFFED_BYTES = 8000

_DIFF = ("-z", "--name-only", "--no-renames", "--relative")


class LargeWorktree(Worktree):
    def __init__(self, root: str, seconds: float, may_list: bool) -> None:
        """Without `may_list`, whatever needs a look at every file is out of time."""
        super().__init__(root, seconds)
        self._may_list = may_list

    def has_files_at(self, name: str) -> bool:
        with suppress(GitUnavailable):
            return self.git.read(f"{name}^{{tree}}") is not None
        return False

    def files_added_since(self, name: str | None) -> list[str]:
        if name is None or not self.has_files_at(name):
            return super().files_added_since(name)
        # One that was only taken out of the index was there before.
        untracked = {*self._untracked()} - {*self._in_index("D", name)}
        return sorted({*self._in_index("A", name), *untracked})

    def files_holding(self, word: str, since: str | None, cited: str) -> list[str]:
        if since and not cited.startswith(MEMORY) and self.has_files_at(since):
            paths = {cited, *self._in_index("AMTU", since), *self._edited(), *self._untracked()}
            code = sorted(path for path in paths if not path.startswith(MEMORY))
            if len(code) <= MOST_READ_FOR_A_WORD:
                return [path for path in code if self._holds(path, word)]
        return super().files_holding(word, since, cited)

    def _maybe_lost(self, name: str) -> list[str]:
        edited = {*self._edited()} - {*self._in_index("A", name)}
        return sorted({*self._in_index("D", name), *edited})

    def _surely_lacks(self, name: str, path: str) -> bool:
        return self.git.output("ls-tree", name, "--", path) == b""

    def _in_index(self, kinds: str, name: str) -> list[str]:
        """How the index differs from the revision, which takes no look at any file."""
        return self._paths("diff-index", "--cached", *_DIFF, f"--diff-filter={kinds}", name, "--")

    def _edited(self) -> list[str]:
        """Also deleted, or only touched."""
        return self._paths(*self._plainly, "diff-files", *_DIFF, "--ignore-submodules")

    @cached_property
    def _plainly(self) -> list[str]:
        # Git would start 20 threads, and take every core from the hooks.
        return ["-c", "core.preloadIndex=false", *self.git.without_filters()]

    def _untracked(self) -> list[str]:
        return self._paths("ls-files", "-z", "--others", "--exclude-standard")

    def _holds(self, path: str, word: str) -> bool:
        """Like `git grep -I`, it passes over links and binary files."""
        self.git.check_time()
        with suppress(OSError, Unreadable, Unverifiable):
            if self.real_path(path) == path:
                data = read_file(f"{self.root}/{path}", MOST_BYTES)[0]
                return word.encode() in data and b"\0" not in data[:SNIFFED_BYTES]
        return False

    def _paths(self, *arguments: str) -> list[str]:
        if not self._may_list:
            raise OutOfTime
        return super()._paths(*arguments)
