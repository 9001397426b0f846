"""The memory records that a run changes, and those that it leaves stale."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Literal

from cairn_client.api.typed import StaleEvidence
from cairn_client.client import Client
from cairn_client.errors import CairnError
from cairn_client.runner.git import open_repository
from cairn_client.terminal.arguments import given
from cairn_common.checkouts import MEMORY_FOLDER

Fate = Literal["added", "reaffirmed", "superseded", "linked", "edited", "deleted"]

_RECORD_PATH = re.compile(rf"(.*/)?{re.escape(MEMORY_FOLDER)}/records/.+\.(md|markdown)", re.I)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TOP_KEY = re.compile(r"^(\w[\w-]*):", re.MULTILINE)
_SUPERSEDED = re.compile(r"""\s*["']?superseded["']?\s*(#.*)?""")
# The lines that reaffirming writes in a source, and the entry that superseding gives a successor.
_PIN = re.compile(
    r"^[ -]+(reference|revision|content_hash|fingerprint|context|retrieved|freshness): .+\n",
    re.MULTILINE,
)
_TYPE = re.compile(r"^[ -]+type: (.+)\n", re.MULTILINE)
_LINK = re.compile(r"^ *- id: .+\n +predicate: supersedes\n +target: .+\n", re.MULTILINE)


def is_record(path: str) -> bool:
    return _RECORD_PATH.fullmatch(path) is not None


def fate_of(before: str | None, after: str | None) -> Fate:
    """From a record's two texts. Whatever reaffirming and superseding never write is an edit."""
    if before is None or after is None:
        return "added" if before is None else "deleted"
    was, now = _parts(before), _parts(after)
    changed = {key for key in {*was, *now} if was.get(key) != now.get(key)} - {"updated"}
    fates: list[Fate] = []
    if "status" in changed and _SUPERSEDED.fullmatch(now.get("status", "").rstrip()):
        fates.append("superseded")
    if "relations" in changed and _gains_links(was.get("relations", ""), now.get("relations", "")):
        fates.append("linked")
    if "sources" in changed and _is_pinned_again(was.get("sources", ""), now.get("sources", "")):
        fates.append("reaffirmed")
    return fates[0] if fates and len(fates) == len(changed) else "edited"


def _parts(text: str) -> dict[str, str]:
    """The text under each key of the front matter, and under "" all the rest.

    Texts are compared and not values, since the daemon also reads headers that are not valid YAML.
    """
    text = text.replace("\r\n", "\n").removeprefix("\ufeff")
    header = _FRONT_MATTER.match(text)
    comments, *pieces = _TOP_KEY.split(header[1] if header else "")
    parts = {"": comments + text[header.end() if header else 0 :].strip()}
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        parts[key] = parts.get(key, "") + value
    return parts


def _gains_links(was: str, now: str) -> bool:
    old, new = (_LINK.sub("", each).replace("[]", "").split() for each in (was, now))
    return old == new and set(_LINK.findall(was)) < set(_LINK.findall(now))


def _is_pinned_again(was: str, now: str) -> bool:
    """No source comes or goes, loses a pin, or takes a type that is not checked."""
    old, new = (_TYPE.sub("", _PIN.sub("", each)) for each in (was, now))
    lost_pins = Counter(_PIN.findall(was)) - Counter(_PIN.findall(now))
    new_types = Counter(_TYPE.findall(now)) - Counter(_TYPE.findall(was))
    return old == new and not lost_pins and new_types.keys() <= {"repository"}


def stale_evidence(
    cairn: Client, root: Path, directory: Path, since: str | None = None
) -> list[StaleEvidence]:
    """The stale sources of current records. With `since`, only what happened after that commit."""
    if not (root / MEMORY_FOLDER).is_dir():
        return []
    report = cairn.call("memory.check", given(root=str(root), since=since))
    if report["unchecked"]:
        raise CairnError(report["limitations"][0])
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
