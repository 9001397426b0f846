"""Starts the daemon. The lock on the data folder decides whether one is alive."""

import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cairn_client.errors import DaemonUnavailable
from cairn_client.service import DAEMON_COMMAND, START_SECONDS, start_if_installed
from cairn_common.connection import Connection
from cairn_common.exit_codes import EXIT_ALREADY_RUNNING
from cairn_common.places import Places
from cairn_common.stopping import POLL_SECONDS


def start_daemon(places: Places, patience: float | None = None) -> Connection:
    """Start a daemon, or wait up to `patience` seconds for one that is already alive."""
    try:
        places.prepare()
    except OSError as error:
        raise DaemonUnavailable(f"cannot use {error.filename}: {error.strerror}") from None
    began, patience = time.monotonic(), patience or START_SECONDS
    deadline = began + patience
    while not (connection := Connection.attempt(places)):
        if time.monotonic() > deadline:
            raise DaemonUnavailable(places.why_silent())
        with turn_to_start(places) as is_my_turn:
            if not is_my_turn:  # Another client is starting it, so wait for longer.
                deadline = max(deadline, min(time.monotonic() + patience, began + START_SECONDS))
            elif not places.is_locked():
                launch(places)
                if connection := Connection.attempt(places):
                    break
        time.sleep(POLL_SECONDS)
    return connection


@contextmanager
def turn_to_start(places: Places, *, wait: bool = False) -> Iterator[bool]:
    """Lets one of several clients launch. It only saves work: a second daemon would exit."""
    descriptor = os.open(places.log.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        yield False
    else:
        yield True
    finally:
        os.close(descriptor)


def launch(places: Places) -> None:
    if start_if_installed(places):
        return
    with suppress(OSError):
        places.failure_note.unlink(missing_ok=True)
    try:
        started = subprocess.run(
            [*DAEMON_COMMAND, "--detach"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=os.environ | {"CAIRN_HOME": str(places.home)},
            start_new_session=True,
            timeout=START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise DaemonUnavailable("the daemon is still starting; see `cairn logs`") from None
    if started.returncode not in (0, EXIT_ALREADY_RUNNING):
        complaint = started.stderr.decode(errors="replace").strip().removeprefix("cairnd: ")
        reason = places.noted_failure() or complaint or f"it exited with {started.returncode}"
        raise DaemonUnavailable(f"the daemon cannot start: {reason}")
