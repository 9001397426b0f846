"""Asks the daemon about a memory, and arranges the answers for the page."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cairn_client import Client
from cairn_client.api import typed
from cairn_client.records import INVERSES

MOST_REVIEWED = 1000
# Finding the commits is the slow part of a review.
MOST_WITH_COMMITS = 100
NOTE_CHARS = 200_000
SECONDS = 900.0


class Link(NamedTuple):
    words: str
    other: str
    # Set only on the side that states the relation.
    predicate: str | None


def read_memory(
    cairn: Client, root: str, own_files: list[str], since: str | None
) -> dict[str, Any]:
    branch = None if since is None else cairn.memory.check(root=root, since=since, seconds=SECONDS)
    check = cairn.memory.check(root=root, seconds=SECONDS)
    overview = cairn.memory.overview(
        root=root, seconds=SECONDS, opening_chars=NOTE_CHARS, uncounted=own_files
    )
    records = overview["records"]
    review = cairn.memory.review(
        root=root, limit=MOST_REVIEWED, details_limit=MOST_WITH_COMMITS, seconds=SECONDS
    )
    kinds = set(map(kind_of, records))
    below = defaultdict(list)
    for folder in overview["folders"][1:]:
        below[os.path.dirname(folder["path"])].append(folder)
    return {
        "root": overview["root"],
        "name": os.path.basename(overview["root"]),
        "check": check,
        "since": since,
        "branch": branch,
        "review": review,
        "queued": {item["id"] for item in review["items"]},
        "instructions": cairn.memory.instructions(root=root)["items"],
        "records": records,
        "titles": {record["id"]: record["title"] for record in records},
        "states": Counter(map(state_of, records)),
        "kinds": sorted(kinds | {kind.partition(" ")[0] for kind in kinds}),
        "links": _links(overview["relations"]),
        "conflicts": overview["conflicts"],
        "whole": overview["folders"][0] if overview["folders"] else None,
        "top_files": overview["top_files"],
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


def kind_of(record: typed.BriefRecord) -> str:
    """What the filter calls it: an ADR goes with its own word, also when it is out of force."""
    return f"ADR {record['stated_status'] or ''}".strip() if record["adr"] else record["kind"]


def ways_to_settle(record: typed.StaleRecord) -> Iterator[tuple[str, str]]:
    """Commands that the daemon will not refuse. A word in capitals is the reader's to fill in."""
    name = shlex.quote(record["id"])
    lost = [source["id"] for source in record["sources"] if source["needs_place"]]
    wrong = [claim["ordinal"] for claim in record["claims"] if claim["impact"] == "contradicted"]
    words = [f"cairn reaffirm {name}"]
    words += (f"--at {shlex.quote(source)}=PLACE" for source in lost)
    words += (f'--correct "{number}=TEXT"' for number in wrong)
    if lost:
        yield "To say where the code is now", " ".join(words)
        yield "To retire it", f"cairn update {name} --status superseded"
    else:
        yield "To correct it" if wrong else "If it still holds", " ".join(words)
