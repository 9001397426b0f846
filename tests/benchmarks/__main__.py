"""Measures Cairn through its socket, beside each baseline. docs/performance.md has the method."""

import argparse
import os
import platform
import sqlite3

from benchmarks import (
    day,
    evidence,
    features,
    hooks,
    impact,
    importing,
    meaning,
    memory,
    mentions,
    scale,
    soak,
    transcripts,
    turns,
    without_inotify,
    writes,
)
from benchmarks.rig import Report

PARTS = {
    "memory": memory,
    "writes": writes,
    "scale": scale,
    "soak": soak,
    "import": importing,
    "transcripts": transcripts,
    "meaning": meaning,
    "evidence": evidence,
    "impact": impact,
    "mentions": mentions,
    "hooks": hooks,
    "no-inotify": without_inotify,
    "features": features,
    "inbox": turns,
    "day": day,
}

parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default the first two")
args = parser.parse_args()
if unknown := set(args.parts) - PARTS.keys():
    parser.error(f"there is no part {unknown.pop()!r}")

print(
    f"{os.cpu_count()} cores, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
)
report = Report()
for name in args.parts or ("memory", "writes"):
    print(f"\n{PARTS[name].__doc__.splitlines()[0]}")
    PARTS[name].measure(report)
