"""Tells a process from a later one with its pid, and ends it with all that it started.

The daemon uses this too, to kill a run and to clean up after a dead runner.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

GRACE_SECONDS = 2.0
# Set for a command and inherited by its children, which can so be known after their leader died.
GROUP_VARIABLE = "CAIRN_PROCESS_GROUP"


def start_time_of(pid: int) -> str | None:
    """When the process started, as opaque text; None if it is gone or only a zombie."""
    try:
        if sys.platform == "linux":
            # Ticks since boot. psutil's wall-clock time shifts when the clock is set.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            return None if fields[0] in (b"Z", b"X") else f"{boot}:{int(fields[19])}"
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else repr(process.create_time())
    except (FileNotFoundError, ProcessLookupError, PermissionError, psutil.Error):
        return None


def end_tree(pid: int, start_time: str) -> None:
    """End a process, its group and its descendants. A reused pid is left alone."""

    def find() -> list[psutil.Process]:
        if start_time_of(pid) == start_time:
            leader = psutil.Process(pid)
            return [*leader.children(recursive=True), *group_members(pid), leader]
        everyone = psutil.process_iter()
        return [each for each in everyone if _mark_of(each) == f"{pid}:{start_time}"]

    end_all(find)


def group_members(group: int) -> list[psutil.Process]:
    members = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == group:
                members.append(psutil.Process(pid))
    return members


def end_all(find: Callable[[], list[psutil.Process]]) -> None:
    """Ask, then kill. `find` is called anew each round, since a dying process can still fork."""
    known: set[psutil.Process] = set()
    asked: set[psutil.Process] = set()
    began = time.monotonic()
    # A process that is stuck in the kernel, or is another user's, cannot be waited for forever.
    while (waited := time.monotonic() - began) < 3 * GRACE_SECONDS:
        with suppress(psutil.Error):
            known.update(find())
        known = {each for each in known if each.pid != os.getpid() and _is_running(each)}
        if not known:
            return
        for process in known if waited > GRACE_SECONDS else known - asked:
            # psutil checks that the pid still belongs to the same process.
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if waited > GRACE_SECONDS else signal.SIGTERM)
        asked |= known
        time.sleep(0.02)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _mark_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(GROUP_VARIABLE)
    except (OSError, psutil.Error):
        return None
