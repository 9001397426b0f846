"""Show the end of the daemon's log. It holds no stored text.

The log starts a new file at 1 MiB, and three older ones are kept.

Example:
  cairn logs
  cairn logs --lines 200 --follow
"""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cairn_client.terminal.arguments import UsageError
from cairn_client.terminal.output import note, print_json, safe
from cairn_common.places import locate

FOLLOW_SECONDS = 0.2


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--lines", type=int, default=50, metavar="N", help="default: 50")
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing new lines")


def run(args: argparse.Namespace) -> None:
    if args.lines < 0:
        raise UsageError("--lines cannot be negative")
    log = locate().log
    positions: dict[int, int] = {}
    lines = list(_unread_lines(log, positions))
    lines = lines[max(len(lines) - args.lines, 0) :]
    if args.json and not args.follow:
        print_json({"path": str(log), "lines": lines})
        return
    if not positions:
        note(f"Nothing is logged yet in {log}.")
    while True:
        for line in lines:
            if args.json:
                print_json({"line": line}, indent=None)
            else:
                print(safe(line), flush=True)
        if not args.follow:
            return
        time.sleep(FOLLOW_SECONDS)
        lines = list(_unread_lines(log, positions))


def _unread_lines(log: Path, positions: dict[int, int]) -> Iterator[str]:
    """Oldest first. Positions go by inode, which a file keeps when it is rotated."""
    earlier = positions.copy()
    positions.clear()
    for path in sorted(log.parent.glob(f"{log.name}*"), reverse=True):
        with suppress(FileNotFoundError), path.open("rb") as file:
            found = os.fstat(file.fileno())
            start = earlier.get(found.st_ino, 0)
            start = file.seek(start if start <= found.st_size else 0)
            whole, line_end, _ = file.read().rpartition(b"\n")
            positions[found.st_ino] = start + len(whole + line_end)
            yield from whole.decode(errors="replace").splitlines()
