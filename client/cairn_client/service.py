"""Runs the daemon under the user's service manager: systemd or launchd.

An installation is noted in the data folder, so that every client starts the daemon through it.
"""

import json
import os
import plistlib
import re
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from cairn_client.errors import CairnError, DaemonUnavailable
from cairn_client.installation import unversioned
from cairn_common.connection import Connection
from cairn_common.places import Places
from cairn_common.stopping import POLL_SECONDS, stop_daemon

DAEMON_COMMAND = (unversioned(sys.executable), "-P", "-m", "cairnd")
# Long, because a start reads the whole of an unknown file, and copies it before a migration.
START_SECONDS = 120.0
# launchd waits 10 s before it starts a job again.
APPEAR_SECONDS = 15.0
COMMAND_SECONDS = 120

SERVICE, SOCKET = "cairnd.service", "cairnd.socket"
LABEL = "local.cairnd"
DOMAIN = f"gui/{os.getuid()}"


class ServiceManager(ABC):
    """What systemd and launchd have in common."""

    name: str

    @abstractmethod
    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        """The shipped files with their paths filled in, by where they belong."""

    @abstractmethod
    def serves(self, file: Path, places: Places) -> bool:
        """Does the first of the installed files name this data folder?"""

    @abstractmethod
    def enable(self, files: Sequence[Path]) -> None:
        """Load the files, and start the daemon now and at every login."""

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def state(self) -> str:
        """The manager's own word for the service's state."""

    def forget(self) -> None:  # noqa: B027
        """Called once the files are gone."""

    def shipped(self, file_name: str) -> bytes:
        here = Path(__file__).parent
        packaged = here / self.name
        folder = packaged if packaged.is_dir() else here.parents[1] / self.name  # a checkout
        return (folder / file_name).read_bytes()


def _run_tool(*command: str, **default_environment: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=default_environment | os.environ,
            timeout=COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CairnError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        raise CairnError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout.strip()


class Systemd(ServiceManager):
    name = "systemd"

    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        configured = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(configured if os.path.isabs(configured) else Path.home() / ".config")
        if re.search(r"""["'\\$]""", command[0]):
            # systemd refuses these in a program's name, but takes them in an argument.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        service = self._filled(
            SERVICE,
            ExecStart=" ".join(_quoted(word).replace("$", "$$") for word in command),
            Environment=_quoted(f"CAIRN_HOME={places.home}"),
        )
        socket = self._filled(SOCKET, ListenStream=_literal(str(places.socket)))
        return {
            folder / "systemd/user" / SERVICE: service,
            folder / "systemd/user" / SOCKET: socket,
        }

    def serves(self, file: Path, places: Places) -> bool:
        return _quoted(f"CAIRN_HOME={places.home}") in file.read_text("utf-8")

    def enable(self, files: Sequence[Path]) -> None:
        _systemctl("daemon-reload")
        _systemctl("enable", SOCKET, SERVICE)
        _systemctl("restart", SOCKET)  # An earlier installation may listen on another path.
        self.start()

    def disable(self) -> None:
        _systemctl("disable", "--now", SERVICE, SOCKET)

    def start(self) -> None:
        with suppress(CairnError):
            _systemctl("reset-failed", SERVICE, SOCKET)
        _systemctl("start", SERVICE)

    def state(self) -> str:
        return _systemctl("show", "--property=ActiveState", "--value", SERVICE)

    def forget(self) -> None:
        _systemctl("daemon-reload")

    def _filled(self, unit: str, **values: str) -> bytes:
        lines = []
        for line in self.shipped(unit).decode().splitlines():
            key = line.partition("=")[0]
            lines.append(f"{key}={values[key]}\n" if key in values else f"{line}\n")
        return "".join(lines).encode()


def _literal(text: str) -> str:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", text):
        raise CairnError(f"a unit file cannot hold {text!r}; use a path of printable UTF-8")
    return text.replace("%", "%%")


def _quoted(text: str) -> str:
    return '"' + _literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _systemctl(*arguments: str) -> str:
    # cron sets no XDG_RUNTIME_DIR, and systemctl finds the user's manager through it.
    return _run_tool("systemctl", "--user", *arguments, XDG_RUNTIME_DIR=f"/run/user/{os.getuid()}")


class Launchd(ServiceManager):
    name = "launchd"

    def files(self, command: Sequence[str], places: Places) -> dict[Path, bytes]:
        agent = plistlib.loads(self.shipped(f"{LABEL}.plist"))
        agent["ProgramArguments"] = list(command)
        agent["EnvironmentVariables"]["CAIRN_HOME"] = str(places.home)
        try:
            return {Path.home() / f"Library/LaunchAgents/{LABEL}.plist": plistlib.dumps(agent)}
        except ValueError:
            raise CairnError("a plist cannot hold these paths; use printable UTF-8") from None

    def serves(self, file: Path, places: Places) -> bool:
        try:
            agent = plistlib.loads(file.read_bytes())
        except ExpatError:
            return False
        return bool(agent["EnvironmentVariables"]["CAIRN_HOME"] == str(places.home))

    def enable(self, files: Sequence[Path]) -> None:
        with suppress(CairnError):
            self.disable()
        _run_tool("launchctl", "bootstrap", DOMAIN, str(files[0]))

    def disable(self) -> None:
        _run_tool("launchctl", "bootout", f"{DOMAIN}/{LABEL}")

    def start(self) -> None:
        _run_tool("launchctl", "kickstart", f"{DOMAIN}/{LABEL}")

    def state(self) -> str:
        found = re.search(r"state = (.+)", _run_tool("launchctl", "print", f"{DOMAIN}/{LABEL}"))
        return found[1] if found else "unknown"


MANAGERS: dict[str, ServiceManager] = {"systemd": Systemd(), "launchd": Launchd()}
NATIVE = "launchd" if sys.platform == "darwin" else "systemd"


def write_files(manager: ServiceManager, places: Places) -> list[Path]:
    files = manager.files(DAEMON_COMMAND, places)
    places.prepare()
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(files)


def install(manager: ServiceManager, places: Places) -> None:
    files = write_files(manager, places)
    places.service_note.unlink(missing_ok=True)
    stop_daemon(places)
    places.failure_note.unlink(missing_ok=True)
    try:
        manager.enable(files)
    except CairnError as error:
        raise CairnError(
            f"{places.noted_failure() or error}\nThe files are in {files[0].parent}, but the"
            " service does not run. `cairn` still starts the daemon on demand."
        ) from None
    noted = {"manager": manager.name, "files": list(map(str, files)), "python": DAEMON_COMMAND[0]}
    places.service_note.write_text(json.dumps(noted))
    _wait_for_daemon(manager, places)


def uninstall(manager: ServiceManager, places: Places) -> list[Path]:
    """Returns the files that it removed. The database stays."""
    files = [path for path in _files_of(manager, places) if path.exists()]
    if files:
        try:
            manager.disable()
        except CairnError:
            stop_daemon(places)  # The manager is not there, or never loaded the files.
        for path in files:
            path.unlink()
        with suppress(CairnError):
            manager.forget()
    places.service_note.unlink(missing_ok=True)
    return files


def describe(manager: ServiceManager, places: Places) -> dict[str, Any]:
    """The state of the installed service, whichever manager has it, or else of `manager`."""
    noted = installed(places)
    manager = MANAGERS[noted["manager"]] if noted else manager
    files = [str(path) for path in _files_of(manager, places) if path.exists()]
    state = None
    if files:
        try:
            state = manager.state()
        except CairnError as error:
            state = f"unknown: {error}"
    return {
        "manager": manager.name,
        "installed": noted is not None,
        "files": files,
        "python": noted and noted["python"],
        "state": state,
        "running": places.is_locked(),
    }


def installed(places: Places) -> dict[str, Any] | None:
    """The note of an installation for this data folder, if its files are still there."""
    try:
        noted: dict[str, Any] = json.loads(places.service_note.read_bytes())
        manager = MANAGERS[noted["manager"]]
        is_there = all(map(os.path.exists, noted["files"])) and "python" in noted
        # A later installation for another data folder takes the same files over.
        return noted if is_there and manager.serves(Path(noted["files"][0]), places) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def start_if_installed(places: Places) -> bool:
    if (noted := installed(places)) is None:
        return False
    manager = MANAGERS[noted["manager"]]
    places.failure_note.unlink(missing_ok=True)
    try:
        manager.start()
    except CairnError as error:
        advice = "`cairn service install` repairs the service, and `uninstall` does without it"
        reason = places.noted_failure() or f"{error}\n{advice}"
        raise DaemonUnavailable(f"the daemon cannot start: {reason}") from None
    _wait_for_daemon(manager, places)
    return True


def _wait_for_daemon(manager: ServiceManager, places: Places) -> None:
    began = time.monotonic()
    while not (connection := Connection.attempt(places)):
        if reason := places.noted_failure():
            raise DaemonUnavailable(f"the daemon cannot start: {reason}")
        if time.monotonic() - began > (START_SECONDS if places.is_locked() else APPEAR_SECONDS):
            raise DaemonUnavailable(f"{manager.name} started no daemon; see `cairn doctor`")
        time.sleep(POLL_SECONDS)
    connection.close()


def _files_of(manager: ServiceManager, places: Places) -> list[Path]:
    if (noted := installed(places)) and noted["manager"] == manager.name:
        return list(map(Path, noted["files"]))
    return list(manager.files(DAEMON_COMMAND, places))
