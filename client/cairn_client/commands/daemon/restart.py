"""Stop the daemon and start it again.

Example:
  cairn restart
"""

import argparse

from cairn_client import Client
from cairn_client.terminal.output import note, show
from cairn_common.stopping import stop_daemon


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        stop_daemon(cairn.places)
        status = cairn.daemon.status()
    show(args, status, lambda _: note(f"cairnd {status['version']} runs, pid {status['pid']}."))
