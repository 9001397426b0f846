"""Print the path of the daemon's socket.

For editors, --json also names the folder of your own records.

Example:
  socat - "UNIX-CONNECT:$(cairn socket-path)"
"""

import argparse

from cairn_client.terminal.output import safe, show
from cairn_common.checkouts import OWN_MEMORY_FOLDER
from cairn_common.places import locate


def run(args: argparse.Namespace) -> None:
    places = locate()
    found = {"socket": str(places.socket), "own_memory": f"{places.home_name}/{OWN_MEMORY_FOLDER}"}
    show(args, found, lambda _: print(safe(found["socket"])))
