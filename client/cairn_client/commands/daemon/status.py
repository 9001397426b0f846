"""Show whether the daemon runs, what it watches, and the health of this project's memory.

Example:
  cairn status
"""

import argparse
from collections.abc import Mapping
from typing import Any

from cairn_client import CairnError, Client
from cairn_client.records import states_text
from cairn_client.terminal.output import local_time, print_fields, show
from cairn_common.checkouts import memory_root
from cairn_common.wording import counted

EVIDENCE_SECONDS = 4


def run(args: argparse.Namespace) -> None:
    with Client(start=False, timeout=10) as cairn:
        if not cairn.places.is_locked():  # Connecting would wake a socket-activated daemon.
            raise CairnError("the daemon is not running; `cairn start` starts it")
        health = _health(cairn)
        status = cairn.daemon.status()
        following = cairn.imports.following()
        masking = cairn.db.masking()
    damage = "found in the database; run `cairn db check`" if status["damage_seen"] else None
    fields = [
        ("running", f"cairnd {status['version']}, pid {status['pid']}"),
        ("socket", status["socket"]),
        ("database", f"{status['database']} (schema {status['schema_version']})"),
        ("damage", damage),
        *_secrets(masking),
        ("writes", f"{status['queue']} queued, {status['wal_bytes']:,} bytes in the WAL"),
        ("meaning", _meaning(status["meaning"])),
        *(("watching", root) for root in status["roots"]),
    ]
    for folder in following["items"]:
        fields.append(("following", f"{folder['path']} ({counted(folder['files'], 'file')} read)"))
        fields.append(("only since", folder["starts_at"] and local_time(folder["starts_at"])))
        fields += (("problem", f"{one['path']}: {one['message']}") for one in folder["problems"])
    for one in following["exclusions"]:
        if one["reason"] == "named":
            fields.append(("excluding", one["path"]))
        elif one["reason"] == "guess":
            doubt = f"gone, and perhaps a worktree of {one['project']}"
            fields.append(("excluding", f"{one['path']} ({doubt})"))
    data = {**status, "memory": health, "following": following["items"], "masking": masking}
    data["exclusions"] = following["exclusions"]
    show(args, data, lambda _: print_fields(fields + _told(health)))


def _secrets(masking: Mapping[str, Any]) -> list[tuple[str, Any]]:
    if masking["state"] == "running":
        return [("secrets", "stored history is being masked again")]
    return [("secrets", f"still in clear in {path}") for path in masking["exposed_backups"]]


def _health(cairn: Client) -> dict[str, Any] | None:
    """None outside a project with a memory, so that asking starts no watch there."""
    if (root := memory_root(".")) is None:
        return None
    try:
        report = cairn.memory.check(root=root, seconds=EVIDENCE_SECONDS)
    except CairnError as error:  # Such as a first index that takes long. The daemon still runs.
        return {"root": root, "error": str(error)}
    health = {name: value for name, value in report.items() if name != "evidence"}
    return health | {"problems": len(report["problems"]), "warnings": len(report["warnings"])}


def _told(health: dict[str, Any] | None) -> list[tuple[str, Any]]:
    if health is None:
        return []
    if "error" in health:
        return [("project", health["root"]), ("memory", f"not checked: {health['error']}")]
    records = counted(health["records"] - health["superseded"], "record")
    if health["superseded"]:
        records += f", and {health['superseded']:,} superseded"
    sources = states_text(health["sources"])
    to_do = [
        (health["stale"], "stale record", "cairn review"),
        (health["sources"]["moved"], "moved source", "cairn reaffirm --moved"),
        (health["problems"], "problem", "cairn check"),
        (health["warnings"], "warning", "cairn check"),
        (health["unchecked"], "unchecked source", "cairn check"),
    ]
    return [
        ("project", health["root"]),
        ("memory", records),
        ("sources", sources or None),
        *(("to do", f"{counted(count, noun)}: `{how}`") for count, noun, how in to_do if count),
    ]


def _meaning(state: Mapping[str, Any] | None) -> str | None:
    if state is None:
        return None
    waiting = f"vectors are still to be made for {counted(state['waiting'], 'record')}"
    return state["problem"] or f"on; {waiting if state['waiting'] else 'vectors are current'}"
