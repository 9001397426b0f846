"""Tells a process from a later one with its pid, and ends it with all that it started.

Linux describes its processes in /proc. macOS has no /proc, so there `ps` is asked.
"""

import calendar
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HAS_PROC = sys.platform == "linux"
GRACE_SECONDS = 2.0
# Set for a command and inherited by its children, so they can be found after their leader died.
GROUP_VARIABLE = "CAIRN_PROCESS_GROUP"


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    # On Linux, the boot's id and the ticks since it, which do not shift when the clock is set.
    # Elsewhere, whole seconds since 1970.
    start_time: str


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def start_time_of(pid: int) -> str | None:
    """When the process started, as opaque text; None if it is gone or only a zombie."""
    return next((process.start_time for process in _running(pid)), None)


def is_alive(pid: int, start_time: str) -> bool:
    return start_time_of(pid) == start_time


def children_of(pid: int) -> list[int]:
    return [process.pid for process in _running() if process.parent == pid]


def ancestors_of(pid: int) -> Iterator[int]:
    """Its parent comes first."""
    while pid and (pid := next((process.parent for process in _running(pid)), 0)):
        yield pid


def command_of(pid: int) -> list[str]:
    if HAS_PROC:
        return os.fsdecode(_read_proc(pid, "cmdline")).split("\0")
    lines = _ps("-ww", "-p", str(pid), "-opid=", "-ocommand=")
    return [os.fsdecode(word) for _, words in lines for word in words]


def variable_of(pid: int, name: str) -> str | None:
    """Its value in the environment that the process began with."""
    start = f"{name}=".encode()
    own = (each for found, all_ in _environments(_running(pid)) if found == pid for each in all_)
    return next((os.fsdecode(each[len(start) :]) for each in own if each.startswith(start)), None)


def all_commands() -> list[list[str]]:
    if HAS_PROC:
        return [command_of(process.pid) for process in _running()]
    return [[*map(os.fsdecode, words)] for _, words in _ps("-Aww", "-opid=", "-ocommand=")]


def end_tree(pid: int, start_time: str) -> None:
    """End a process, its group and its descendants. A reused pid is left alone."""

    def find(running: list[Process]) -> list[Process]:
        if is_alive(pid, start_time):
            return family_of(pid, running)
        mark = f"{GROUP_VARIABLE}={pid}:{start_time}".encode()
        marked = {each for each, variables in _environments(running) if mark in variables}
        return [process for process in running if process.pid in marked]

    end_all(find)


def family_of(leader: int, running: list[Process]) -> list[Process]:
    """The leader, its descendants and the members of its group."""
    tree = {leader}
    while children := {process.pid for process in running if process.parent in tree} - tree:
        tree |= children
    return [process for process in running if process.pid in tree or process.group == leader]


def end_all(find: Callable[[list[Process]], Iterable[Process]]) -> None:
    """Ask, then kill. `find` chooses anew each round, since a dying process can still fork."""
    known: set[tuple[int, str]] = set()
    asked: set[tuple[int, str]] = set()
    began = time.monotonic()
    # A process that is stuck in the kernel, or is another user's, cannot be waited for forever.
    while (waited := time.monotonic() - began) < 3 * GRACE_SECONDS:
        running = [process for process in _running() if process.pid != os.getpid()]
        known |= {(process.pid, process.start_time) for process in find(running)}
        known = {each for each in known if is_alive(*each)}
        if not known:
            return
        for pid, _ in known if waited > GRACE_SECONDS else known - asked:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL if waited > GRACE_SECONDS else signal.SIGTERM)
        asked |= known
        time.sleep(0.02)


def _running(pid: int | None = None) -> list[Process]:
    """All processes, or only the one with this pid. Zombies are left out."""
    found = []
    if HAS_PROC:
        boot = boot_id()
        pids = map(int, filter(str.isdigit, os.listdir("/proc"))) if pid is None else [pid]
        for each in pids:
            if stat := _read_proc(each, "stat"):
                state, parent, group, *rest = stat.rpartition(b")")[2].decode().split()
                if state not in "ZX":
                    found.append(Process(each, int(parent), int(group), f"{boot}:{rest[16]}"))
        return found
    which = ["-A"] if pid is None else ["-p", str(pid)]
    for each, fields in _ps(*which, "-opid=", "-oppid=", "-opgid=", "-ostat=", "-olstart="):
        parent, group, state, *date = map(bytes.decode, fields)
        if not state.startswith("Z"):
            started = calendar.timegm(time.strptime(" ".join(date[1:]), "%b %d %H:%M:%S %Y"))
            found.append(Process(each, int(parent), int(group), str(started)))
    return found


def _environments(running: list[Process]) -> list[tuple[int, list[bytes]]]:
    if HAS_PROC:
        return [(each.pid, _read_proc(each.pid, "environ").split(b"\0")) for each in running]
    return _ps("axeww", "-opid=", "-ocommand=")


def _read_proc(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _ps(*options: str) -> list[tuple[int, list[bytes]]]:
    """Each line's pid and its other words. `ps` has a session of its own, out of Ctrl-C's reach."""
    with subprocess.Popen(
        ["/bin/ps", *options],
        stdout=subprocess.PIPE,
        env={"LC_ALL": "C", "TZ": "UTC0"},
        start_new_session=True,
    ) as ps:
        lines = map(bytes.split, ps.communicate()[0].splitlines())
    if ps.returncode not in (0, 1):  # 1 says that no process matched.
        raise OSError(f"ps ended with status {ps.returncode}")
    return [(int(pid), words) for pid, *words in lines if int(pid) != ps.pid]
