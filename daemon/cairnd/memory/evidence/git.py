"""Git's read-only plumbing. A record's text reaches git as data, and never as an option."""

import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from cairnd.feature.checkouts import git_folders

MOST_BYTES = 16 << 20
# From its start, so that its caches stay small and the daemon is soon alone again.
READER_SECONDS = 20
MOST_SPARE_READERS = 8
# The index of some 20,000 files. From there on, looking at them all takes a noticeable time.
LARGE_INDEX_BYTES = 2 << 20
NOT_FETCHED = "git cannot read the file at that revision, as happens in a partial clone"

_COMMAND = (
    *("git", "--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "protocol.allow=never"),
)
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
_EMPTY = "GIT_EMPTY_VALUE"
# Any fetch, commit, tag or `git add` touches one of these.
_WORKTREE_STATE = ("HEAD", "index", "FETCH_HEAD", "logs/HEAD", "reftable")
_SHARED_STATE = (
    *("FETCH_HEAD", "shallow", "objects", "objects/pack"),
    *("packed-refs", "refs/tags", "reftable"),
)

State = tuple[int, ...] | None


class GitUnavailable(Exception):
    """Git gave no answer, which says nothing about the question. The text is the reason."""


class OutOfTime(Exception):
    pass


class GitObject(NamedTuple):
    kind: str
    data: bytes


def repository_state(root: str) -> State:
    """Differs once git may know more than it did. None when there is no repository."""
    if (folders := git_folders(root)) is None:
        return None
    own, shared = folders
    files = [f"{own}/{name}" for name in _WORKTREE_STATE]
    return tuple(map(_modified, files + [f"{shared}/{name}" for name in _SHARED_STATE]))


def is_large(root: str) -> bool:
    with suppress(OSError):
        folders = git_folders(root)
        return folders is not None and os.path.getsize(folders[0] / "index") > LARGE_INDEX_BYTES
    return False


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


class Git:
    """Serves one request, and waits for no process beyond its deadline."""

    def __init__(self, root: str, seconds: float) -> None:
        self._root = root
        self._deadline = time.monotonic() + seconds
        self._reader: _Reader | None = None
        self._state: State = ()
        self._tag_times: dict[str, int] = {}

    @property
    def state(self) -> State:
        """As it was when first asked for."""
        if self._state == ():
            self._state = repository_state(self._root)
        return self._state

    def state_for(self, name: str | None) -> State:
        """Also of a tag such as `api/v1.0`, which can move without touching `refs/tags`."""
        if self.state is None or name is None or name.count("/") <= 2:
            return self.state
        if name not in self._tag_times:
            folders = git_folders(self._root)
            self._tag_times[name] = _modified(f"{folders[1]}/{name}") if folders else 0
        return (*self.state, self._tag_times[name])

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def check_time(self) -> float:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return seconds_left

    def read(self, name: str) -> GitObject | None:
        """An object by a name such as `9fceb02:./src/a.py`, or None when there is none."""
        self.check_time()
        if "\n" in name:  # Git would answer twice, and later questions get the wrong file.
            return None
        reader = self._reader or _Reader.take(self._root, self.state)
        self._reader = None  # One that fails is not asked again.
        try:
            found = reader.read(name, self._deadline)
        except BaseException:
            reader.end()
            self.check_time()
            raise
        self._reader = reader
        return found

    def paths(self, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in self.run(*arguments).split(b"\0") if path]

    def without_filters(self) -> list[str]:
        """Options for a comparison with the working tree, which would run the files' filters."""
        keys = self.paths("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        # `-c` ends a key at its first `=`, and the other form needs git 2.31.
        forms = ([f"--config-env={k}={_EMPTY}"] if "=" in k else ["-c", f"{k}="] for k in keys)
        return [option for form in forms for option in form]

    def run(self, *arguments: str) -> bytes:
        """The output, or nothing when git fails."""
        return self.output(*arguments) or b""

    def output(self, *arguments: str, given: bytes = b"") -> bytes | None:
        """None when git fails. `given` is its standard input."""
        seconds = self.check_time()
        stdin = subprocess.PIPE if given else subprocess.DEVNULL
        with _start(self._root, arguments, stdin) as process:
            try:
                output = process.communicate(given or None, timeout=seconds)[0]
            except subprocess.TimeoutExpired:
                process.kill()
                raise OutOfTime from None
        return output if process.returncode == 0 else None

    def close(self) -> None:
        if self._reader:
            self._reader.give_back()
        self._reader = None


class _Reader:
    """A `git cat-file --batch`. It lives on briefly, as starting it costs more than a search."""

    _spare: ClassVar[dict[str, "_Reader"]] = {}
    _lock = threading.Lock()

    def __init__(self, root: str, state: State) -> None:
        self._root = root
        self._state = state
        # Unlike a pipe, a socket can time out.
        self._socket, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = _start(root, ("cat-file", "--batch"), theirs, theirs)
            except GitUnavailable:
                self._socket.close()
                raise
        self._replies = self._socket.makefile("rb")
        self._is_old = False
        self._timer = threading.Timer(READER_SECONDS, self._retire)
        self._timer.daemon = True
        self._timer.start()

    @classmethod
    def take(cls, root: str, state: State) -> "_Reader":
        """Git caches what it has seen, so a reader from before a fetch or a commit will not do."""
        with cls._lock:
            spare = cls._spare.pop(root, None)
        if spare and spare._state == state and spare._process.poll() is None:
            return spare
        if spare:
            spare.end()
        return cls(root, state)

    def give_back(self) -> None:
        with self._lock:
            has_room = len(self._spare) < MOST_SPARE_READERS
            if has_room and not self._is_old and self._spare.setdefault(self._root, self) is self:
                return
        self.end()

    def read(self, name: str, deadline: float) -> GitObject | None:
        try:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            self._socket.sendall(os.fsencode(name) + b"\n")
            if header := self._replies.readline().split():
                if not header[-1].isdigit():  # Missing, ambiguous, or a submodule.
                    return None
                if (size := int(header[-1])) > MOST_BYTES:
                    limit = f"{MOST_BYTES >> 20} MiB"
                    raise GitUnavailable(f"the file was over {limit} at that revision")
                if len(data := self._replies.read(size + 1)) > size:
                    return GitObject(header[1].decode(), data[:-1])
        except TimeoutError:
            raise OutOfTime from None
        except ConnectionError:
            pass
        raise GitUnavailable(NOT_FETCHED)

    def end(self) -> None:
        self._timer.cancel()
        with self._socket, self._replies, self._process:
            self._process.kill()

    def _retire(self) -> None:
        with self._lock:
            self._is_old = True
            if self._spare.get(self._root) is not self:
                return  # Its user ends it.
            del self._spare[self._root]
        self.end()


def _start(
    root: str, arguments: tuple[str, ...], stdin: Any, stdout: Any = subprocess.PIPE
) -> "subprocess.Popen[bytes]":
    # A daemon started from a git hook inherits that one repository's variables.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "CONFIG" in k}
    try:
        return subprocess.Popen(
            [*_COMMAND, *arguments],
            cwd=root,
            env=inherited | _SETTINGS | {_EMPTY: ""},
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
        )
    except OSError as error:
        raise GitUnavailable(f"no git: the program cannot be run ({error.strerror})") from None
