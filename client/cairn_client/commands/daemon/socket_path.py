"""Print the path of the daemon's socket.

Example:
  socat - "UNIX-CONNECT:$(cairn socket-path)"
"""

import argparse

from cairn_client.terminal.output import safe, show
from cairn_common.places import locate


def run(args: argparse.Namespace) -> None:
    path = str(locate().socket)
    show(args, {"socket": path}, lambda _: print(safe(path)))
