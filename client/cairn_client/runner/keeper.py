"""The small process that leads a command's process group: `keeper LIFELINE DIRECTORY ARGV...`.

It starts the command only when a byte arrives on the lifeline socket, by which time the daemon
knows its pid, and answers with one. When the socket closes, on a timeout or because the runner
died, it ends all that the command started. So no child outlives a runner, even with no daemon.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from cairn_common.processes import GROUP_VARIABLE, end_all, family_of, start_time_of

_PR_SET_CHILD_SUBREAPER = 36
CANNOT_RUN = 127
CUT_SHORT = 128 + signal.SIGTERM


def keep(lifeline: int, directory: str, argv: list[str]) -> int:
    if not os.read(lifeline, 1):
        return CUT_SHORT
    if sys.platform == "linux":
        # Orphans come to this process and not to init, so one that left the group is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    me = os.getpid()
    environment = os.environ | {GROUP_VARIABLE: f"{me}:{start_time_of(me)}", "PWD": directory}
    try:
        command = subprocess.Popen(argv, cwd=directory, env=environment)
    except OSError as error:
        print(f"cannot run {argv[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_RUN

    with suppress(OSError):
        os.write(lifeline, b"!")
    code = _wait(command.pid, lifeline, signals)
    if code is None:
        end_all(lambda running: family_of(me, running))
        return CUT_SHORT
    # What detached itself on purpose, such as a build server, may outlive a finished command.
    end_all(lambda running: [process for process in running if process.group == me])
    return code if code >= 0 else 128 - code


def _wait(command: int, lifeline: int, signals: int) -> int | None:
    """The command's exit code, or None when it has to be cut short."""
    while True:
        ready, _, _ = select.select([lifeline, signals], [], [])
        if lifeline in ready or set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            return None
        # Adopted orphans are reaped here as well.
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == command:
                    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
