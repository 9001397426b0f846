"""Runs `cairnd --offline`, for work on a database that no daemon has open."""

import json
import os
import subprocess
from typing import Any

from cairn_client import CairnError
from cairn_client.launch import DAEMON_COMMAND
from cairn_client.terminal.waiting import patient_client
from cairn_common.places import Places


def run_offline(places: Places, action: str, *arguments: str) -> dict[str, Any]:
    done = subprocess.run(
        [*DAEMON_COMMAND, "--offline", action, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"CAIRN_HOME": str(places.home)},
    )
    if done.returncode:
        reason = done.stderr.strip().removeprefix("cairnd: ")
        raise CairnError(reason or f"cairnd exited with {done.returncode}")
    return dict(json.loads(done.stdout))


def check_database(places: Places) -> dict[str, Any]:
    """Ask the daemon if one runs, and start none."""
    if not places.is_locked():
        return run_offline(places, "check")
    with patient_client(start=False) as cairn:
        return dict(cairn.db.check())


def only_search_is_damaged(found: dict[str, Any]) -> bool:
    """Such a problem names its own mend, and calls for no backup."""
    return all(problem.startswith("the search index ") for problem in found["problems"])
