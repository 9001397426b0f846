"""Asks the daemon about a memory, and arranges the answers for the page."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cairn_client import Client
from cairn_client.api import typed
from cairn_client.records import INVERSES

MOST_REVIEWED = 100
SECONDS = 900.0

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Link(NamedTuple):
    words: str
    other: str
    # Set only on the side that states the relation.
    predicate: str | None


class DiffLine(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    # Every second piece is a word that the record's claims use.
    pieces: list[str]


def read_memory(cairn: Client, root: str) -> dict[str, Any]:
    check = cairn.memory.check(root=root, seconds=SECONDS)
    overview = cairn.memory.overview(root=root, seconds=SECONDS)
    records = overview["records"]
    below = defaultdict(list)
    for folder in overview["folders"][1:]:
        below[os.path.dirname(folder["path"])].append(folder)
    return {
        "root": overview["root"],
        "name": os.path.basename(overview["root"]),
        "check": check,
        "review": cairn.memory.review(root=root, limit=MOST_REVIEWED, seconds=SECONDS),
        "records": records,
        "titles": {record["id"]: record["title"] for record in records},
        "states": Counter(map(state_of, records)),
        "kinds": sorted({record["kind"] for record in records}),
        "links": _links(overview["relations"]),
        "conflicts": overview["conflicts"],
        "whole": overview["folders"][0] if overview["folders"] else None,
        "folders_below": below,
        "has_file_list": overview["has_file_list"],
    }


def state_of(record: typed.BriefRecord) -> str:
    """The one group that a record is counted in. Stale history needs nobody's attention."""
    flags = record["flags"]
    if flags:
        return "superseded" if "superseded" in flags else flags[0]
    return "intact" if record["evidence"] in ("unchanged", "moved") else "unverified"


def _links(relations: Sequence[typed.Relation]) -> dict[str, list[Link]]:
    links = defaultdict(list)
    for relation in relations:
        source, predicate, target = relation["record_id"], relation["predicate"], relation["target"]
        links[source].append(Link(predicate.replace("-", " "), target, predicate))
        links[target].append(Link(INVERSES.get(predicate, f"{predicate}, from"), source, None))
    return links


def diff_lines(diff: str, mentions: Sequence[str]) -> Iterator[DiffLine]:
    """A unified diff's lines with their numbers, and without the two that name the sides."""
    words = "|".join(map(re.escape, sorted(mentions, key=len, reverse=True)))
    mentioned = re.compile(rf"(?<!\w)({words})(?!\w)" if words else "(?!)")
    lines = diff.split("\n")
    old = new = 0
    for line in lines[2:] if diff.startswith("--- ") else lines:
        if hunk := _HUNK.match(line):
            if old or new:
                yield DiffLine("gap", None, None, ["⋯"])
            old, new = int(hunk[1]), int(hunk[2])
        elif line.startswith("-"):
            yield DiffLine("removed", old, None, mentioned.split(line[1:]))
            old += 1
        elif line.startswith("+"):
            yield DiffLine("added", None, new, mentioned.split(line[1:]))
            new += 1
        elif line.startswith(" "):
            yield DiffLine("same", old, new, [line[1:]])
            old, new = old + 1, new + 1
        else:
            yield DiffLine("gap", None, None, [line])
