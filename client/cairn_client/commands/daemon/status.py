"""Show whether the daemon runs, and what it watches.

Example:
  cairn status
"""

import argparse
from typing import TYPE_CHECKING

from cairn_client import CairnError, Client
from cairn_client.terminal.output import print_fields, show

if TYPE_CHECKING:
    from cairn_client.api.typed import Status


def run(args: argparse.Namespace) -> None:
    with Client(start=False, timeout=10) as cairn:
        if not cairn.places.is_locked():  # Connecting would wake a socket-activated daemon.
            raise CairnError("the daemon is not running; `cairn start` starts it")
        status = cairn.daemon.status()
    show(args, status, _print_status)


def _print_status(status: "Status") -> None:
    # A daemon from before an upgrade may lack the key.
    damage = "found in the database; run `cairn db check`" if status.get("damage_seen") else None
    print_fields(
        [
            ("running", f"cairnd {status['version']}, pid {status['pid']}"),
            ("socket", status["socket"]),
            ("database", f"{status['database']} (schema {status['schema_version']})"),
            ("damage", damage),
            ("writes", f"{status['queue']} queued, {status['wal_bytes']:,} bytes in the WAL"),
            *(("watching", root) for root in status["roots"]),
        ]
    )
