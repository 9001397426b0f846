"""Installs the service, and notes that in the data folder, where every client will look."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from cairn_client.errors import CairnError, DaemonUnavailable
from cairn_client.launch import DAEMON_COMMAND, START_SECONDS
from cairn_client.service.launchd_agent import Launchd
from cairn_client.service.supervisor import Supervisor
from cairn_client.service.systemd_units import Systemd
from cairn_common.connection import Connection
from cairn_common.places import Places
from cairn_common.stopping import POLL_SECONDS, stop_daemon

SUPERVISORS: dict[str, Supervisor] = {"systemd": Systemd(), "launchd": Launchd()}
NATIVE = "launchd" if sys.platform == "darwin" else "systemd"
# launchd waits 10 s before it starts a job again.
APPEAR_SECONDS = 15.0


def write_files(supervisor: Supervisor, places: Places) -> list[Path]:
    files = supervisor.files(DAEMON_COMMAND, places)
    places.prepare()
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(files)


def install(supervisor: Supervisor, places: Places) -> None:
    files = write_files(supervisor, places)
    places.service_note.unlink(missing_ok=True)
    stop_daemon(places)
    places.failure_note.unlink(missing_ok=True)
    try:
        supervisor.enable(files)
    except CairnError as error:
        raise CairnError(
            f"{places.noted_failure() or error}\nThe files are in {files[0].parent}, but the"
            " service does not run. `cairn` still starts the daemon on demand."
        ) from None
    noted = {"manager": supervisor.name, "files": list(map(str, files)), "python": sys.executable}
    places.service_note.write_text(json.dumps(noted))
    _wait_for_daemon(supervisor, places)


def uninstall(supervisor: Supervisor, places: Places) -> list[Path]:
    """Returns the files that it removed. The database stays."""
    files = [path for path in _files_of(supervisor, places) if path.exists()]
    if files:
        try:
            supervisor.disable()
        except CairnError:
            stop_daemon(places)  # The manager is not there, or never loaded the files.
        for path in files:
            path.unlink()
        with suppress(CairnError):
            supervisor.forget()
    places.service_note.unlink(missing_ok=True)
    return files


def describe(supervisor: Supervisor, places: Places) -> dict[str, Any]:
    noted = installed(places)
    supervisor = SUPERVISORS[noted["manager"]] if noted else supervisor
    files = [str(path) for path in _files_of(supervisor, places) if path.exists()]
    state = None
    if files:
        try:
            state = supervisor.state()
        except CairnError as error:
            state = f"unknown: {error}"
    return {
        "manager": supervisor.name,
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
        supervisor = SUPERVISORS[noted["manager"]]
        is_there = all(map(os.path.exists, noted["files"])) and "python" in noted
        # A later installation for another data folder takes the same files over.
        return noted if is_there and supervisor.serves(Path(noted["files"][0]), places) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def start_if_installed(places: Places) -> bool:
    if (noted := installed(places)) is None:
        return False
    supervisor = SUPERVISORS[noted["manager"]]
    places.failure_note.unlink(missing_ok=True)
    try:
        supervisor.start()
    except CairnError as error:
        advice = "`cairn service install` repairs the service, and `uninstall` does without it"
        reason = places.noted_failure() or f"{error}\n{advice}"
        raise DaemonUnavailable(f"the daemon cannot start: {reason}") from None
    _wait_for_daemon(supervisor, places)
    return True


def _wait_for_daemon(supervisor: Supervisor, places: Places) -> None:
    began = time.monotonic()
    while not (connection := Connection.attempt(places)):
        if reason := places.noted_failure():
            raise DaemonUnavailable(f"the daemon cannot start: {reason}")
        if time.monotonic() - began > (START_SECONDS if places.is_locked() else APPEAR_SECONDS):
            raise DaemonUnavailable(f"{supervisor.name} started no daemon; see `cairn doctor`")
        time.sleep(POLL_SECONDS)
    connection.close()


def _files_of(supervisor: Supervisor, places: Places) -> list[Path]:
    if (noted := installed(places)) and noted["manager"] == supervisor.name:
        return list(map(Path, noted["files"]))
    return list(supervisor.files(DAEMON_COMMAND, places))
