"""Stops the daemon, for `cairn stop` and for `cairnd --offline`."""

import time
from contextlib import closing, suppress

from cairn_common.connection import Connection
from cairn_common.errors import CairnError
from cairn_common.places import Places
from cairn_common.processes import start_time_of

STOP_SECONDS = 30.0
POLL_SECONDS = 0.01


def stop_daemon(places: Places) -> bool:
    """Return once the daemon has finished its writes and gone. False when none ran."""
    if not places.is_locked():
        return False
    deadline = time.monotonic() + STOP_SECONDS
    pid = None
    # The pid matters too, since another client may start the next daemon at once.
    while places.is_locked() and (pid is None or start_time_of(pid)):
        if time.monotonic() > deadline:
            raise CairnError(f"after {STOP_SECONDS:g} s, {places.why_silent()}")
        pid = pid or _ask_to_stop(places, deadline)
        time.sleep(POLL_SECONDS)
    return True


def _ask_to_stop(places: Places, deadline: float) -> int | None:
    if connection := Connection.attempt(places):
        with closing(connection), suppress(OSError, KeyError):
            connection.send({"jsonrpc": "2.0", "id": 1, "method": "daemon.shutdown"}, deadline)
            return int(connection.receive(deadline)["result"]["pid"])
    return None
