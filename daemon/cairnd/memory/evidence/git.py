"""Git's read-only plumbing. A record's text reaches git as data, and never as an option."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from typing import IO, NamedTuple, cast

from cairnd.feature.checkouts import git_folders

MOST_BYTES = 16 << 20
NOT_FETCHED = "git cannot read the file at that revision, as happens in a partial clone"

_COMMAND = (
    *("git", "--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", "protocol.allow=never"),
)
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
# Any fetch, commit, tag or `git add` touches one of these.
_WORKTREE_STATE = ("HEAD", "index", "FETCH_HEAD", "logs/HEAD", "reftable")
_SHARED_STATE = (
    *("FETCH_HEAD", "shallow", "objects", "objects/pack"),
    *("packed-refs", "refs/tags", "reftable"),
)


class GitUnavailable(Exception):
    """Git gave no answer, which says nothing about the question. The text is the reason."""


class OutOfTime(Exception):
    pass


class GitObject(NamedTuple):
    kind: str
    data: bytes


def repository_state(root: str) -> tuple[int, ...] | None:
    """Differs once git may know more than it did. None when there is no repository."""
    if (folders := git_folders(root)) is None:
        return None
    own, shared = folders
    files = [f"{own}/{name}" for name in _WORKTREE_STATE]
    return tuple(map(_modified, files + [f"{shared}/{name}" for name in _SHARED_STATE]))


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


class Git:
    """Serves one request, and ends its processes at the deadline."""

    def __init__(self, root: str, seconds: float) -> None:
        self._root = root
        self._deadline = time.monotonic() + seconds
        self._reader: subprocess.Popen[bytes] | None = None
        self._alarm: threading.Timer | None = None

    @property
    def is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def check_time(self) -> float:
        if (seconds_left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return seconds_left

    def read(self, name: str) -> GitObject | None:
        """An object by a name such as `9fceb02:./src/a.py`, or None when there is none."""
        reader = self._reader or self._start_reader()
        requests, replies = cast(IO[bytes], reader.stdin), cast(IO[bytes], reader.stdout)
        with suppress(BrokenPipeError):
            requests.write(os.fsencode(name) + b"\n")
            requests.flush()
        header = replies.readline().split()
        if header and not header[-1].isdigit():  # Missing, ambiguous, or a submodule.
            return None
        if header and int(header[-1]) <= MOST_BYTES:
            data = replies.read(int(header[-1]) + 1)
            if len(data) > int(header[-1]):
                return GitObject(header[1].decode(), data[:-1])
        self.close()
        self.check_time()
        if header:
            raise GitUnavailable(f"the file was over {MOST_BYTES >> 20} MiB at that revision")
        raise GitUnavailable(NOT_FETCHED)

    def paths(self, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in self.run(*arguments).split(b"\0") if path]

    def run(self, *arguments: str) -> bytes:
        """The output, or nothing when git fails."""
        return self.output(*arguments) or b""

    def output(self, *arguments: str, given: bytes = b"") -> bytes | None:
        """None when git fails. `given` is its standard input."""
        seconds = self.check_time()
        with self._start(arguments, subprocess.PIPE if given else subprocess.DEVNULL) as process:
            try:
                output = process.communicate(given or None, timeout=seconds)[0]
            except subprocess.TimeoutExpired:
                process.kill()
                raise OutOfTime from None
        return output if process.returncode == 0 else None

    def close(self) -> None:
        if self._alarm and self._reader:
            self._alarm.cancel()
            with suppress(BrokenPipeError), self._reader:
                self._reader.kill()
        self._reader = self._alarm = None

    def _start_reader(self) -> "subprocess.Popen[bytes]":
        seconds = self.check_time()
        self._reader = self._start(("cat-file", "--batch"), subprocess.PIPE)
        self._alarm = threading.Timer(seconds, self._reader.kill)
        self._alarm.daemon = True
        self._alarm.start()
        return self._reader

    def _start(self, arguments: tuple[str, ...], stdin: int) -> "subprocess.Popen[bytes]":
        # A daemon started from a git hook inherits that one repository's variables.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith("GIT_") or "CONFIG" in k
        }
        try:
            return subprocess.Popen(
                [*_COMMAND, *arguments],
                cwd=self._root,
                env=inherited | _SETTINGS,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except OSError as error:
            raise GitUnavailable(f"no git: the program cannot be run ({error.strerror})") from None
