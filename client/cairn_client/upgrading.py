"""What a client does about a running daemon of another version.

It is imported at once, and imports little: a client that runs across an upgrade would otherwise
mix its own modules with the new ones.
"""

import os
import sys
import time
from contextlib import closing, suppress

from cairn_common import version
from cairn_common.connection import Connection
from cairn_common.places import Places
from cairn_common.version import VERSION

WAIT_SECONDS = 10.0


def finish_upgrade(places: Places) -> None:
    """If the daemon's own installation has been upgraded, wait until the old daemon is gone.

    A daemon that is importing goes on until it has finished.
    """
    if (noted := _other_version(places)) is None:
        return
    pid, _, python = noted
    if python:
        _ask_to_upgrade(places)
    elif _folder_of(_python_of(pid)) == _folder_of(sys.executable):
        _replace(places, pid)


def version_difference(places: Places) -> str | None:
    """What to tell the user when the running daemon has another version than this client."""
    if (noted := _other_version(places)) is None:
        return None
    pid, theirs, python = noted
    there, here = _folder_of(python or _python_of(pid)), _folder_of(sys.executable)
    if there != here:
        return (
            f"The daemon is Cairn {theirs} in {there}, and this is {VERSION} in {here}."
            " Upgrade the older one."
        )
    with suppress(OSError), open(version.__file__, encoding="utf-8") as installed:
        if f'"{VERSION}"' in installed.read():  # If not, it is this process that is outdated.
            return (
                f"The daemon is still {theirs}. {VERSION} replaces it once its work is done, or on"
                " `cairn restart`."
            )
    return None


def _other_version(places: Places) -> tuple[int, str, str] | None:
    noted = places.noted_daemon()
    return noted if noted and noted[1] != VERSION and places.is_locked() else None


def _ask_to_upgrade(places: Places) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    if connection := Connection.attempt(places):
        with closing(connection), suppress(OSError):
            connection.send({"jsonrpc": "2.0", "id": 1, "method": "daemon.upgrade"}, deadline)
            if connection.receive(deadline).get("result", {}).get("is_stopping"):
                connection.receive(deadline)  # It raises when the daemon hangs up.


def _replace(places: Places, pid: int) -> None:
    """Up to 0.2.0, a daemon noted no Python, and could not replace itself."""
    from cairn_client.launch import launch, turn_to_start
    from cairn_common.processes import children_of, command_of
    from cairn_common.stopping import stop_daemon

    with turn_to_start(places, wait=True):
        is_importing = any("cairnd.transcripts.worker" in command_of(p) for p in children_of(pid))
        if (noted := _other_version(places)) and noted[0] == pid and not is_importing:
            stop_daemon(places)
            launch(places)


def _python_of(pid: int) -> str:
    from cairn_common.processes import command_of

    return next(iter(command_of(pid)), "")


def _folder_of(python: str) -> str:
    """A virtual environment's Python has several names, and all are links to one outside it."""
    return os.path.realpath(os.path.dirname(python)) if os.path.isabs(python) else "another place"
