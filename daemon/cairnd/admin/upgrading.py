"""Notices that the daemon's own installation has been upgraded, and stops it for its successor.

An installer writes `version.py` anew, so that file is looked at once a second, and when a client
of another version asks. The daemon goes on serving until the new files are all there and can be
imported, and until no import or other long write is under way. `process/parent.py` then puts the
new version in its place.
"""

import logging
import os
import sys
import time

import anyio

from cairn_common import version
from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import NoParams, Result

LOOK_SECONDS = 1.0
TRIAL_SECONDS = 60

# It fails while an installer is at work. Compiled files have no hash, and may be absent.
_TRIAL = """
import csv, importlib.metadata
installed = importlib.metadata.distribution("cairnd")
for name, digest, _size in csv.reader((installed.read_text("RECORD") or "").splitlines()):
    if digest and not name.startswith(".."):
        installed.locate_file(name).stat()
import cairnd.app
"""

methods = Methods(internal=True)
log = logging.getLogger(__name__)


def _stamp() -> tuple[int, int] | None:
    try:
        found = os.stat(version.__file__)
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


_STARTED_WITH = _stamp()


class Upgrade:
    def __init__(self) -> None:
        self._looking = anyio.Lock()
        self._seen = _STARTED_WITH
        self._seen_since = self._next_trial_at = 0.0
        self._has_warned = False

    async def look(self, daemon: Daemon) -> None:
        if (stamp := _stamp()) != self._seen:
            self._seen, self._has_warned = stamp, False
            self._seen_since = self._next_trial_at = time.monotonic()
        if stamp == _STARTED_WITH:
            return
        async with self._looking:
            if not _is_free(daemon) or time.monotonic() < self._next_trial_at:
                return
            if fault := await _try_installation():
                self._note_failure(fault)
            elif _stamp() == stamp and _is_free(daemon):
                log.info("the installation has changed, so its new version takes over")
                daemon.stop(for_successor=True)

    def _note_failure(self, fault: str) -> None:
        """An installer ends within seconds. One that was removed or broken is tried ever less."""
        waited = time.monotonic() - self._seen_since
        self._next_trial_at = time.monotonic() + min(waited / 10, limits.CHORE_SECONDS)
        if not self._has_warned:
            self._has_warned = True
            log.warning("the installation has changed, and cannot take over yet: %s", fault)


def _is_free(daemon: Daemon) -> bool:
    return not (daemon.long_writes or daemon.stopping.is_set())


async def _try_installation() -> str | None:
    """Why the installed version could not run, if it could not."""
    try:
        with anyio.fail_after(TRIAL_SECONDS):
            trial = await anyio.run_process([sys.executable, "-P", "-c", _TRIAL], check=False)
    except OSError as error:
        return repr(error)
    last_line = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_line or f"status {trial.returncode}") if trial.returncode else None


class Upgrading(Result):
    is_stopping: bool


@methods.action("daemon.upgrade", writes=False)
async def upgrade(call: Call, params: NoParams) -> Upgrading:
    """Look for an upgrade of the daemon's own installation now. Later versions rely on this."""
    await call.daemon.service(Upgrade).look(call.daemon)
    return Upgrading(is_stopping=call.daemon.stopping.is_set())
