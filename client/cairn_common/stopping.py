"""Stops the daemon, for `cairn stop` and for `cairnd --offline`."""

import os
import time

from cairn_common.connection import Connection
from cairn_common.errors import CairnError
from cairn_common.places import Places

STOP_SECONDS = 30.0
POLL_SECONDS = 0.01


def stop_daemon(places: Places) -> bool:
    """Return once the daemon has finished its writes and gone. False when none ran."""
    if not places.is_locked():
        return False
    deadline = time.monotonic() + STOP_SECONDS
    pid = None
    # The pid matters too, since another client may start the next daemon at once.
    while places.is_locked() and (pid is None or _exists(pid)):
        if time.monotonic() > deadline:
            raise CairnError(f"after {STOP_SECONDS:g} s, {silence_of(places)}")
        pid = pid or _ask_to_stop(places, deadline)
        time.sleep(POLL_SECONDS)
    return True


def silence_of(places: Places) -> str:
    noted = places.noted_daemon()
    if noted is None:
        return (
            f"something holds {places.home} and does not answer; is a `cairn db` command running?"
        )
    return (
        f"the daemon (pid {noted[0]}) is alive and does not answer; see `cairn logs`."
        f" `kill -CONT {noted[0]}` wakes a paused one, and `kill -9` loses no acknowledged write"
    )


def _ask_to_stop(places: Places, deadline: float) -> int | None:
    if connection := Connection.attempt(places):
        try:
            connection.send({"jsonrpc": "2.0", "id": 1, "method": "daemon.shutdown"}, deadline)
            pid: int = connection.receive(deadline)["result"]["pid"]
            return pid
        except (OSError, KeyError):
            return None
        finally:
            connection.close()
    return None


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
