"""The `cairnd` command: runs the daemon, or mends its database while none runs."""

import argparse
import json
import logging
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from cairn_common.errors import CairnError
from cairn_common.exit_codes import (
    EXIT_ALREADY_RUNNING,
    EXIT_DATABASE_REFUSED,
    EXIT_FAILED,
    EXIT_INTERRUPTED,
)
from cairn_common.places import Places, locate
from cairn_common.version import VERSION
from cairnd.process.interpreter import lasting_objects, share_among_threads
from cairnd.process.logs import start_logging
from cairnd.process.parent import Parent
from cairnd.storage.errors import DatabaseRefused, StorageError

log = logging.getLogger(__name__)


def main() -> int:
    args = _parser().parse_args()
    parent = Parent()
    try:
        places = locate()
        places.prepare()
        if args.offline:
            from cairnd.memory.lost_records import lost_records
            from cairnd.storage.recovery import carry_out

            print(json.dumps(carry_out(args.offline, args.backup, places, lost_records)))
            return 0
        if args.detach:
            parent.detach()
        if parent.lock is None:
            # Under systemd, clients queue on its socket, so the daemon can wait out a restore.
            parent.lock = places.try_lock(wait=parent.listener is not None)
        if parent.lock is None:
            print(f"cairnd: a daemon already runs on {places.home}", file=sys.stderr)
            return EXIT_ALREADY_RUNNING
        return _serve(places, parent)
    except (CairnError, StorageError, OSError) as error:
        print(f"cairnd: {error}", file=sys.stderr)
        return parent.status_for_failure(EXIT_FAILED)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cairnd",
        description="Run the Cairn daemon in the foreground. `cairn` starts it on demand.",
        epilog="Example: CAIRN_HOME=/tmp/trial cairnd",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"cairnd {VERSION}")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--detach", action="store_true", help="return once it serves")
    mode.add_argument(
        "--offline",
        choices=[
            *("check", "reset", "salvage"),
            *("restore", "restore-preview", "restore-database", "restore-records"),
        ],
        help="work on the database instead of serving it; `cairn db` runs this for you",
    )
    parser.add_argument(
        "--backup", type=lambda name: Path(name).absolute(), metavar="FILE", help="what to restore"
    )
    return parser


def _serve(places: Places, parent: Parent) -> int:
    start_logging(places.log)
    share_among_threads()
    with suppress(OSError):  # Only messages need these, so a full disk is no reason to stop.
        places.failure_note.unlink(missing_ok=True)
        places.ready_note.unlink(missing_ok=True)
        places.pid_note.write_bytes(os.fsencode(f"{os.getpid()} {VERSION} {sys.executable}\n"))
    try:
        # Imported only by the process that won the lock: they take most of the start-up time.
        with lasting_objects():
            import anyio

            from cairnd import app

        if anyio.run(app.run, places, parent):
            parent.become_successor()
    except Exception as error:
        return parent.status_for_failure(_report(_only_cause(error), places, parent.listener))
    return 0


def _only_cause(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def _report(error: Exception, places: Places, inherited: socket.socket | None) -> int:
    """Leave the reason wherever a client that wanted this daemon will look."""
    if isinstance(error, CairnError | StorageError | OSError | ImportError):
        reason = str(error)
        log.error("%s", reason)
    else:
        reason = f"it failed with {type(error).__name__}; `cairn logs` has the details"
        log.error("the daemon failed", exc_info=error)
    with suppress(OSError):
        places.failure_note.write_text(reason, "utf-8", "backslashreplace")
    if inherited is not None:
        from cairnd.rpc.errors import StorageFailed
        from cairnd.rpc.server import turn_away

        with suppress(OSError):
            inherited.setblocking(False)
            while True:
                turn_away(
                    inherited.accept()[0], StorageFailed(f"the daemon cannot start: {reason}")
                )
    return EXIT_DATABASE_REFUSED if isinstance(error, DatabaseRefused) else EXIT_FAILED
