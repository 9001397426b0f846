"""Every question that the daemon asks git. A record's text is data, and never an option.

`None` or an empty list means "no". When git fails, a verb raises `GitFailed` with git's complaint.
Without a repository or without the program, it raises `Unverifiable`.
"""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from subprocess import PIPE, TimeoutExpired
from typing import NamedTuple

from cairnd import limits
from cairnd.feature.checkouts import git_folders
from cairnd.memory.evidence.errors import GitFailed, OutOfTime, Unverifiable
from cairnd.memory.evidence.git_process import EMPTY_VARIABLE, GitObject, Reader, State, start_git

NOT_FETCHED = "git cannot read the file at that revision, as happens in a partial clone"
# Git skips the search for edited renames in a commit that adds and deletes more files than this.
RENAME_LIMIT = 2000
PATHS_AT_ONCE = 100
OBJECTS_AT_ONCE = 32

# Any fetch, commit, tag or `git add` touches one of these.
_WORKTREE_STATE = ("HEAD", "index", "FETCH_HEAD", "logs/HEAD", "reftable")
_SHARED_STATE = (
    *("FETCH_HEAD", "shallow", "objects", "objects/pack"),
    *("packed-refs", "refs/tags", "reftable"),
)
_DIFF = ("-z", "--name-status", "--relative", "--no-ext-diff", "--no-color")
# `git log` is no plumbing, so whatever could start another program is switched off.
_LOG = ("log", "--no-textconv", "--no-ext-diff", "--no-show-signature", "--no-notes")


class Commit(NamedTuple):
    id: str
    author: str
    date: str
    subject: str


class FileChange(NamedTuple):
    # None for a change that is not committed.
    commit: str | None
    seconds: int
    letter: str
    path: str
    # What `Git.read` takes for the file's text, before and after.
    old: str | None
    new: str | None


def repository_state(root: str) -> State:
    """Differs once git may know more than it did. None when there is no repository."""
    if (folders := git_folders(root)) is None:
        return None
    own, shared = folders
    files = [f"{own}/{name}" for name in _WORKTREE_STATE]
    return tuple(map(_modified, files + [f"{shared}/{name}" for name in _SHARED_STATE]))


def is_large(root: str) -> bool:
    """Whether a look at every file takes longer than a hook should."""
    with suppress(OSError):
        if folders := git_folders(root):
            return os.path.getsize(folders[0] / "index") > limits.LARGE_GIT_INDEX_BYTES
    return False


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


class Git:
    """Serves one request, and waits for no process beyond its deadline."""

    def __init__(self, root: str, seconds: float, *, may_list: bool = True) -> None:
        """Without `may_list`, a verb that goes through every file is out of time at once."""
        self.root = root
        self._deadline = time.monotonic() + seconds
        self._may_list = may_list
        self._reader: Reader | None = None
        self._failure: GitFailed | None = None
        self._listings: dict[tuple[str, ...], list[str]] = {}
        self._tag_times: dict[str, int] = {}
        self._left_out: set[str] | None = None
        self._is_ignored: dict[str, bool] = {}

    @cached_property
    def state(self) -> State:
        """As it was when first asked for."""
        return repository_state(self.root)

    def state_for(self, name: str | None) -> State:
        """Also of a tag such as `api/v1.0`, which can move without touching `refs/tags`."""
        if self.state is None or name is None or name.count("/") <= 2:
            return self.state
        if name not in self._tag_times:
            folders = git_folders(self.root)
            self._tag_times[name] = _modified(f"{folders[1]}/{name}") if folders else 0
        return (*self.state, self._tag_times[name])

    def check_time(self) -> float:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return seconds_left

    def close(self) -> None:
        if self._reader:
            self._reader.give_back()
        self._reader = None

    # Objects and their names

    def read(self, name: str) -> GitObject | None:
        """An object by a name such as `9fceb02:./src/a.py`."""
        return self._read([name])[0]

    def read_each(self, names: Sequence[str]) -> Iterator[GitObject | None]:
        """Several at a time, so that git need not wait. One that is too large is None."""
        for at in range(0, len(names), OBJECTS_AT_ONCE):
            some = names[at : at + OBJECTS_AT_ONCE]
            try:
                yield from self._read(some)
            except Unverifiable as reason:
                if str(reason) == NOT_FETCHED:
                    raise
                yield from (next(self.read_each([n])) if len(some) > 1 else None for n in some)

    def _read(self, names: Sequence[str]) -> list[GitObject | None]:
        self.check_usable()
        # Git would answer twice to a name with a line break, and later questions get wrong files.
        names = ["" if "\n" in name else name for name in names]
        reader = self._reader or Reader.take(self.root, self.state)
        self._reader = None  # One that fails is not asked again.
        try:
            found = reader.read(names, self._deadline)
        except BaseException as error:
            reader.end()
            if isinstance(error, ConnectionError):
                raise self._why_reader_ended() from None
            raise
        self._reader = reader
        return found

    def has_tree(self, name: str) -> bool:
        with suppress(Unverifiable):
            return self.read(f"{name}^{{tree}}") is not None
        return False

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        name = name.replace("\0", " ")
        options = ("--verify", "--quiet", "--end-of-options")
        return self._run("rev-parse", *options, f"{name}^{{{kind}}}", may_deny=True).strip() or None

    def merge_base(self, commit: str) -> str | None:
        return self._run("merge-base", commit, "HEAD", may_deny=True).strip() or None

    def empty_tree(self) -> str:
        return self._run("hash-object", "-t", "tree", "--stdin").strip()

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == "true"

    # Files

    def files(self) -> list[str]:
        """All that are not ignored. The index still lists one whose deletion is not staged."""
        return self._list("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    def files_at(self, name: str) -> list[str]:
        return self._list("ls-tree", "-r", "-z", "--name-only", name)

    def tracked(self) -> Iterator[tuple[str, bool]]:
        """Each path, and whether a sparse checkout leaves it out."""
        return ((entry[2:], entry[0] == "S") for entry in self._list("ls-files", "-z", "-t"))

    def left_out(self) -> set[str]:
        """The files that a sparse checkout leaves out."""
        folders = git_folders(self.root)
        if not (folders and os.path.exists(folders[0] / "info/sparse-checkout")):
            return set()
        if self._left_out is None:
            self._left_out = {path for path, is_out in self.tracked() if is_out}
        return self._left_out

    def submodule_above(self, path: str) -> str | None:
        folders = [*accumulate(path.split("/")[:-1], "{}/{}".format)]
        # One that is not initialised is an empty folder.
        for folder in filter(self._is_empty_or_a_repository, folders):
            if self._run("ls-files", "--stage", "--", folder).startswith("160000 "):
                return folder
        return None

    def _is_empty_or_a_repository(self, folder: str) -> bool:
        with suppress(OSError), os.scandir(f"{self.root}/{folder}") as entries:
            return next(entries, None) is None or os.path.exists(f"{self.root}/{folder}/.git")
        return False

    def present_at(self, name: str, paths: Sequence[str]) -> list[str]:
        """Those that the revision has, as files or as folders, and the folders above them."""
        # One bad path would make git refuse all.
        paths = [p for p in paths if p.partition("/")[0] not in ("", "..") and "\0" not in p]
        command = ("ls-tree", "-t", "-z", "--name-only", name, "--")
        parts = (paths[at : at + PATHS_AT_ONCE] for at in range(0, len(paths), PATHS_AT_ONCE))
        return [path for part in parts for path in _fields(self._run(*command, *part))]

    def ignored(self, paths: Collection[str]) -> set[str]:
        if unknown := [path for path in paths if path not in self._is_ignored]:
            found = self._check_ignore(unknown)
            self._is_ignored |= {path: path in found for path in unknown}
        return {path for path in paths if self._is_ignored[path]}

    def _check_ignore(self, paths: list[str]) -> set[str]:
        # check-ignore refuses literal pathspecs, so `./` disarms a leading colon.
        command = ("--no-literal-pathspecs", "check-ignore", "--stdin", "-z")
        given = "".join(f"./{path}\0" for path in paths)
        # A tracked file is not ignored. But git reads its whole index for each path that it is
        # given, so only those that match a pattern are asked about in that way.
        matching = self._run(*command, "--no-index", given=given, may_deny=True)
        found = matching and self._run(*command, given=matching, may_deny=True)
        return {path.removeprefix("./") for path in _fields(found)}

    def files_holding(self, word: str, name: str | None) -> list[str]:
        """In that revision, or else in the working tree."""
        options = ("-l", "-z", "-I", "-F", "--no-color", "--no-textconv", "--no-full-name")
        where = ("--no-recurse-submodules", "-e", word, name or "--untracked")
        found = self._list("grep", *options, *where, may_deny=True)
        return [path.removeprefix(f"{name}:") for path in found] if name else found

    # Differences. Each path comes with git's letter for it, such as `A` for added.

    def changes_between(self, old: str, new: str) -> dict[str, str]:
        return _by_path(self._list("diff-tree", "-r", *_DIFF, "--no-renames", old, new, "--"))

    def changes_since(self, name: str, *, with_edits: bool = True) -> dict[str, str]:
        """In the working tree. Edits include files whose times alone have changed."""
        # In three parts, since only this one differs by revision, and it looks at no file.
        staged = _by_path(self._list("diff-index", "--cached", *_DIFF, "--no-renames", name, "--"))
        untracked = self._list("ls-files", "-z", "--others", "--exclude-standard")
        # One that was only taken out of the index was there before.
        changes = staged | {path: "M" if path in staged else "A" for path in untracked}
        if not with_edits:
            return changes
        # To tell whether a submodule is dirty, git would run that one's filters.
        edited = ("diff-files", *_DIFF, "--no-renames", "--ignore-submodules=dirty")
        return _by_path(self._list(*self._without_filters, *edited)) | changes

    def renames(self, commit: str | None) -> dict[str, str | None]:
        """The new name of each file that the commit, or else the index, renames or deletes."""
        command = ("diff-tree", "-r", "--no-commit-id") if commit else ("diff-index", "--cached")
        options = (*_DIFF, "-M", f"-l{RENAME_LIMIT}", "--diff-filter=DR")
        fields = iter(self._list(*command, *options, commit or "HEAD", "--"))
        return {next(fields): next(fields) if letter[0] == "R" else None for letter in fields}

    # History, the newest commit first

    def commits_to(self, path: str, most: int) -> list[tuple[str, str]]:
        """Each with its day."""
        log = self._run("rev-list", f"-{most}", "--format=%cs", "HEAD", "--", path).split()
        return [*zip(log[1::3], log[2::3], strict=True)]

    def commits_changing(
        self, path: str, part: range | str | None, most: int, *, after: str | None, day: str
    ) -> list[Commit]:
        """`part` is lines, or a text that came or went. Without a commit `after`, since `day`."""
        if isinstance(part, range):
            which = [f"-L{part.start},+{len(part)}:{path}"]
        else:
            which = [f"-S{part}", "--", path] if part else ["--", path]
        since = f"^{after}" if after else f"--since={day} 00:00"
        options = ("--no-patch", "--format=%x00%H%x1f%an%x1f%aI%x1f%s", f"-{most}", since, "HEAD")
        log = os.fsencode(self._run(*_LOG, *options, *which)).decode(errors="replace")
        return [Commit(*each.partition("\n")[0].split("\x1f", 3)) for each in log.split("\0")[1:]]

    def last_change_of(self, path: str, text: str) -> tuple[str, str] | None:
        """The last commit in which the text came or went, and the one before it."""
        found = self._run(*_LOG, "-1", "--format=%H %P", f"-S{text}", "--", path).split()
        return (found[0], found[-1]) if found else None

    def file_changes(self, span: str) -> Iterator[FileChange]:
        """Unlike the others, it gives the oldest commit first. Merges change nothing."""
        options = ("-z", "--raw", "--no-abbrev", "--relative", "--no-color", "--no-renames")
        order = ("--root", "--reverse", "--date-order", "--format=%H %ct")
        fields = iter(_fields(self._run(*_LOG, *options, *order, span, "--")))
        commit = seconds = ""
        for field in map(str.strip, fields):
            if field.startswith(":"):
                *_, old, new, letter = field.split()
                blobs = None if letter == "A" else old, None if letter == "D" else new
                yield FileChange(commit, int(seconds), letter, next(fields), *blobs)
            elif field:
                commit, _, seconds = field.partition(" ")

    @cached_property
    def _without_filters(self) -> list[str]:
        """Options for a comparison with the working tree, which would run the files' filters."""
        keys = self._run("config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_deny=True)
        options = []
        for key in _fields(keys):
            # `-c` ends a key at its first `=`, and the other form needs git 2.31.
            options += [f"--config-env={key}={EMPTY_VARIABLE}"] if "=" in key else ["-c", f"{key}="]
        return options

    def _why_reader_ended(self) -> Exception:
        """Either git refuses the whole repository, or it lacks that one object."""
        try:
            self._run("rev-parse", "--git-dir")
        except GitFailed as failure:
            self._failure = failure
        return self._failure or Unverifiable(NOT_FETCHED)

    def check_usable(self) -> float:
        if self.state is None:
            raise Unverifiable("no git: the checkout is not in a repository")
        if self._failure:
            raise GitFailed(*self._failure.args)
        return self.check_time()

    def _list(self, *arguments: str, may_deny: bool = False) -> list[str]:
        if not self._may_list:
            raise OutOfTime
        if arguments not in self._listings:
            self._listings[arguments] = _fields(self._run(*arguments, may_deny=may_deny))
        return self._listings[arguments]

    def _run(self, *arguments: str, given: str = "", may_deny: bool = False) -> str:
        """With `may_deny`, status 1 is how this command says no."""
        seconds = self.check_usable()
        with start_git(self.root, arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
            try:
                output, errors = process.communicate(os.fsencode(given), timeout=seconds)
            except TimeoutExpired:
                process.kill()
                raise OutOfTime from None
        if process.returncode and not (may_deny and process.returncode == 1):
            lines = errors.decode(errors="replace").splitlines() or [f"status {process.returncode}"]
            complaint = next((line for line in lines if line.startswith("fatal: ")), lines[0])
            raise GitFailed(f"git failed: {complaint.removeprefix('fatal: ')[:300]}")
        return os.fsdecode(output)


def _fields(output: str) -> list[str]:
    return output.split("\0")[:-1]


def _by_path(fields: list[str]) -> dict[str, str]:
    return dict(zip(fields[1::2], fields[::2], strict=True))
