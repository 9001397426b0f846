"""What only front ends need for records: their vocabulary, and how to cite code in new ones."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cairn_client.api import typed

KINDS = ("fact", "decision", "handoff", "research")
STATUSES = ("active", "superseded", "disputed")
PREDICATES = ("supports", "contradicts", "supersedes", "implements", "depends-on")
# How a relation reads from its target's side.
INVERSES = {
    "supports": "supported by",
    "contradicts": "contradicted by",
    "supersedes": "superseded by",
    "implements": "implemented by",
    "depends-on": "needed by",
    "links-to": "linked from",
}

_NUMBERED = re.compile(r"\s*([0-9]{1,4}) ?=(?!=)\s*(.+)", re.DOTALL)


def body_text(record: typed.MemoryRecord) -> str:
    """The body without a heading that only repeats the title."""
    return record["body"].removeprefix(f"# {record['title']}\n").strip("\n")


def states_text(counts: Mapping[str, int]) -> str:
    """Such as `12 unchanged, 1 moved`. Empty without sources."""
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def cause_lines(source: typed.StaleSource) -> list[str]:
    """What made a source stale, newest first."""
    commits = [
        f"{commit['id'][:8]} {commit['date'][:10]} {commit['author']}: {commit['subject']}"
        for commit in source["commits"]
    ]
    return ["uncommitted edits", *commits] if source["uncommitted"] else commits


def new_claims(
    claims: Sequence[str] | None, quotes: Sequence[str] | None, title: str | None
) -> list[object] | None:
    """The `claims` param of a write. A quote is `N=code`, or only code if there is one claim."""
    if not quotes:
        return [*claims] if claims else None
    texts = claims or ([title] if title else [])
    own: list[list[str]] = [[] for _ in texts]
    for quote in quotes:
        found = _NUMBERED.fullmatch(quote)
        number = int(found[1]) if found else 1 if len(texts) == 1 else 0
        if not 1 <= number <= len(texts):
            raise ValueError(f"a quote is N=code, where N is one of the {len(texts)} claims given")
        own[number - 1].append(found[2] if found else quote)
    return [{"text": text, "quotes": each} for text, each in zip(texts, own, strict=True)]


def corrections_of(typed: Sequence[str] | None) -> dict[str, str] | None:
    """The `corrections` param, from `N=text` for each claim."""
    found = [*filter(None, map(_NUMBERED.fullmatch, typed or ()))]
    if len(found) != len(typed or ()):
        raise ValueError("a correction is N=text, where N is the claim's number")
    return {each[1]: each[2] for each in found} or None


def new_relation(text: str) -> dict[str, str] | None:
    """From `PREDICATE:ID`, or None when it is not that."""
    found = re.fullmatch(r"([a-z-]+)[:\s]\s*(\S.*)", text.strip())
    return {"predicate": found[1], "target": found[2]} if found and found[1] in PREDICATES else None


def relation_text(relation: typed.Relation) -> str:
    return "{record_id} {predicate} {target}".format_map(relation)


def resolve_reference(reference: str, folder: str) -> str:
    """A path that exists in the folder is made absolute. Any other is relative to the checkout."""
    paths = (reference[: end.start()] for end in re.finditer(r"[:#]| lines? | \(|$", reference))
    is_here = any(path and os.path.exists(os.path.join(folder, path)) for path in paths)
    return os.path.join(folder, reference) if is_here else reference


def new_sources(
    folder: str, references: Sequence[str] | None, commands: Sequence[str] | None
) -> list[object] | None:
    """The `sources` param of a write, from references and commands typed in the folder."""
    sources: list[object] = [resolve_reference(each, folder) for each in references or ()]
    sources += ({"type": "command", "reference": command} for command in commands or ())
    return sources or None
