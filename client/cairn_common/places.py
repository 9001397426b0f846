"""Where Cairn keeps its files. The daemon and every client work this out the same way."""

from __future__ import annotations

import fcntl
import os
import stat
import sys
import time
from typing import TYPE_CHECKING

from cairn_common.errors import DaemonUnavailable

if TYPE_CHECKING:
    from pathlib import Path

SOCKET_PATH_BYTES = 103  # macOS's limit; Linux allows 107.
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp")

_PID_NOTE = "logs/pid"


class _InHome:
    """A path under the data folder. A search needs none, and so is spared the import of pathlib."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, places: Places, _owner: type) -> Path:
        from pathlib import Path

        return Path(places.home_name, self._name)


class Places:
    home = _InHome("")
    database = _InHome("cairn.db")
    log = _InHome("logs/cairnd.log")
    backups = _InHome("backups")
    model = _InHome("model")
    own_memory = _InHome("memory")
    pid_note = _InHome(_PID_NOTE)
    # Made when the daemon begins to serve.
    ready_note = _InHome("logs/ready")
    failure_note = _InHome("logs/last-failure")
    service_note = _InHome("service.json")

    def __init__(self, home: str | os.PathLike[str]) -> None:
        self.home_name = os.fspath(home)
        # Not under XDG_RUNTIME_DIR, which cron lacks: everyone must reach the same daemon.
        self.socket_name = os.path.join(home, "cairn.sock")
        if len(os.fsencode(self.socket_name)) > SOCKET_PATH_BYTES:
            self.socket_name = _short_socket_path(self.home_name)

    @property
    def socket(self) -> Path:
        from pathlib import Path

        return Path(self.socket_name)

    def prepare(self) -> None:
        """Create the folders, and check that they are this user's alone."""
        if any("\ud800" <= character <= "\udfff" for character in str(self.home)):
            raise DaemonUnavailable(f"{self.home} is not UTF-8; set CAIRN_HOME to a path that is")
        for folder in (self.home, self.log.parent, self.socket.parent):
            if not os.path.lexists(folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            mode = require_own_folder(folder).st_mode
            # Closing /tmp to others would break the machine. A new tmpfs is sticky too, and fine.
            if mode & stat.S_ISVTX and str(folder) in (*SHARED_FOLDERS, os.getenv("TMPDIR")):
                raise DaemonUnavailable(f"{folder} is shared; set CAIRN_HOME to a folder inside it")
            if mode & 0o077:
                folder.chmod(0o700)

    def try_lock(self, *, wait: bool = False) -> int | None:
        """Become the one owner of the data folder, until the returned descriptor is closed.

        The folder itself is locked, because a lock file can be deleted and made anew.
        """
        descriptor = os.open(self.home_name, os.O_RDONLY | os.O_DIRECTORY)
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                return descriptor
            except BlockingIOError:
                if self.is_locked():  # Otherwise a client's brief look was in the way.
                    os.close(descriptor)
                    return None
                time.sleep(0.001)

    def is_locked(self) -> bool:
        try:
            descriptor = os.open(self.home_name, os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def noted_daemon(self) -> tuple[int, str, str] | None:
        """The pid, version and Python of the daemon that started last. Never signal that pid."""
        try:
            with open(f"{self.home_name}/{_PID_NOTE}", "rb") as note:
                pid, _, rest = os.fsdecode(note.read()).rstrip("\n").partition(" ")
            version, _, python = rest.partition(" ")
            return int(pid), version, python
        except (OSError, ValueError):
            return None

    def why_silent(self) -> str:
        """What to tell a user when the folder is locked and nothing answers."""
        if (noted := self.noted_daemon()) is None:
            return (
                f"something holds {self.home} and does not answer; is a `cairn db` command running?"
            )
        pid = noted[0]
        advice = f"see `cairn logs`. `kill -CONT {pid}` wakes a paused one"
        if not self.ready_note.exists():
            return f"the daemon (pid {pid}) is still starting; {advice}"
        return (
            f"the daemon (pid {pid}) is alive and does not answer; {advice},"
            " and `kill -9` loses no acknowledged write"
        )

    def noted_failure(self) -> str | None:
        try:
            return self.failure_note.read_text("utf-8", "replace") or None
        except OSError:
            return None


def require_own_folder(folder: str | Path) -> os.stat_result:
    found = os.lstat(folder)
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
        raise DaemonUnavailable(f"{folder} is not a folder of your own; remove or rename it")
    return found


def locate(home: str | os.PathLike[str] | None = None) -> Places:
    """The places under `home`, else under `CAIRN_HOME`, else under the platform's data folder."""
    chosen = home or os.environ.get("CAIRN_HOME") or _platform_home()
    return Places(os.path.realpath(os.path.expanduser(chosen)))


def _platform_home() -> str:
    if sys.platform == "darwin":
        return "~/Library/Application Support/cairn"
    data_home = os.environ.get("XDG_DATA_HOME", "")
    return os.path.join(data_home if os.path.isabs(data_home) else "~/.local/share", "cairn")


def _short_socket_path(home: str) -> str:
    import hashlib

    digest = hashlib.sha256(os.fsencode(home)).hexdigest()[:24]
    return f"/tmp/cairn-{os.getuid()}/{digest}.sock"
