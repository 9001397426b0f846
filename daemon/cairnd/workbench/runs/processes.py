"""Telling a process from a later one that was given its pid."""

import os

from cairn_common.processes import start_time_of

_TOLERANCE_SECONDS = 0.05


def start_time(pid: int) -> float | None:
    """In seconds, as `owner_started` stores it. None for a process that is gone."""
    if (started := start_time_of(pid)) is None:
        return None
    boot, _, count = started.rpartition(":")  # Linux counts ticks since that boot.
    return float(count) / (os.sysconf("SC_CLK_TCK") if boot else 1)


def is_alive(pid: int, started: float | None) -> bool:
    now = start_time(pid)
    return now is not None and (started is None or abs(now - started) < _TOLERANCE_SECONDS)
