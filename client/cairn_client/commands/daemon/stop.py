"""Stop the daemon, once it has finished every accepted write.

Example:
  cairn stop
"""

import argparse

from cairn_client.terminal.output import note, show
from cairn_common.places import locate
from cairn_common.stopping import stop_daemon


def run(args: argparse.Namespace) -> None:
    was_running = stop_daemon(locate())
    message = "The daemon has stopped." if was_running else "The daemon was not running."
    show(args, {"stopped": was_running}, lambda _: note(message))
