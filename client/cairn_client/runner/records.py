"""The memory records that a run changes, and those that it leaves stale."""

import os
import re
from pathlib import Path
from typing import Literal

from cairn_client.api.typed import StaleEvidence
from cairn_client.client import Client
from cairn_client.errors import CairnError
from cairn_client.runner.git import open_repository
from cairn_client.terminal.arguments import given
from cairn_common.checkouts import MEMORY_FOLDER

Fate = Literal["added", "reaffirmed", "superseded", "edited", "deleted"]

_RECORD_PATH = re.compile(rf"(.*/)?{re.escape(MEMORY_FOLDER)}/records/.+\.(md|markdown)", re.I)
_FRONT_MATTER = re.compile(r"\A\ufeff?---\r?\n(.*?)^---\r?$", re.DOTALL | re.MULTILINE)
_SUPERSEDED = re.compile(r"""^status:\s*["']?superseded\b""", re.MULTILINE)


def is_record(path: str) -> bool:
    return _RECORD_PATH.fullmatch(path) is not None


def fate_of(before: str | None, after: str | None) -> Fate:
    """From a record's two texts. Reaffirming and superseding touch only its front matter."""
    if before is None or after is None:
        return "added" if before is None else "deleted"
    if _FRONT_MATTER.sub("", before).strip() != _FRONT_MATTER.sub("", after).strip():
        return "edited"
    was, now = (_SUPERSEDED.search(text) for text in (before, after))
    return "superseded" if now and not was else "edited" if was and not now else "reaffirmed"


def stale_evidence(
    cairn: Client, root: Path, directory: Path, since: str | None = None
) -> list[StaleEvidence]:
    """The stale sources of current records. With `since`, only what happened after that commit."""
    if not (root / MEMORY_FOLDER).is_dir():
        return []
    report = cairn.call("memory.check", given(root=str(root), since=since))
    if report["unchecked"]:
        raise CairnError("the time ran out")
    stale: list[StaleEvidence] = []
    for each in report["evidence"]:
        if each["check"]["stale"] and not each["superseded"]:
            file = each["check"].get("file") or root / re.split("[:#]", each["reference"])[0]
            stale.append(
                {
                    "record_id": each["record_id"],
                    "reference": each["reference"],
                    "state": each["check"]["state"],
                    "file": os.path.relpath(file, directory),
                }
            )
    return stale


def made_stale(cairn: Client, run_id: int, directory: Path) -> list[StaleEvidence]:
    """In a run's working directory, since the run's base commit."""
    run = cairn.runs.get(id=run_id)["run"]
    # A project with a memory of its own may be one folder of its repository.
    repository = open_repository(Path(run["checkout"]))
    inside = os.path.relpath(run["checkout"], repository.directory) if repository else "."
    root = directory / inside
    stale = stale_evidence(cairn, root, directory, run["base_commit"])
    # Checking a worktree has the daemon watch it, which is of no use once its run has ended.
    if run["worktree"] and run["status"] != "running" and (root / MEMORY_FOLDER).is_dir():
        cairn.memory.unwatch(root=str(root))
    return stale
