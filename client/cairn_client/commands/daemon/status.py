"""Show whether the daemon runs, and what it watches.

Example:
  cairn status
"""

import argparse

from cairn_client import CairnError, Client
from cairn_client.terminal.output import print_fields, show


def run(args: argparse.Namespace) -> None:
    with Client(start=False, timeout=10) as cairn:
        if not cairn.places.is_locked():  # Connecting would wake a socket-activated daemon.
            raise CairnError("the daemon is not running; `cairn start` starts it")
        status = cairn.daemon.status()
    # A daemon from before an upgrade may lack the key.
    damage = "found in the database; run `cairn db check`" if status.get("damage_seen") else None
    fields = [
        ("running", f"cairnd {status['version']}, pid {status['pid']}"),
        ("socket", status["socket"]),
        ("database", f"{status['database']} (schema {status['schema_version']})"),
        ("damage", damage),
        ("writes", f"{status['queue']} queued, {status['wal_bytes']:,} bytes in the WAL"),
        *(("watching", root) for root in status["roots"]),
    ]
    show(args, status, lambda _: print_fields(fields))
