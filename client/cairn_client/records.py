"""What the Python front ends share for presenting records, and for citing code in new ones.

The daemon decides what is stale, superseded or disputed; this module only arranges its answers.
Text comes back as it was stored, so each front end escapes it for its own medium.
Hooks wait for this import: it must stay quick, and use the standard library alone.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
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


class Hit:
    """One record of a packet, with its share of the packet's other lists."""

    def __init__(self, packet: typed.Packet, record: typed.Candidate) -> None:
        self.record = record
        self.claims = [claim for claim in packet["claims"] if claim["record_id"] == record["id"]]
        self.sources = [s for s in packet["primary_sources"] if s["record_id"] == record["id"]]
        # Only those between records. The record's flags tell of the others.
        self.conflicts = [
            conflict
            for conflict in packet["conflicts"]
            if (conflict["relation_id"] or conflict.get("rivals"))
            and record["id"] in conflict["record_ids"]
        ]

    def sources_for(self, claims: Sequence[typed.Claim]) -> list[typed.PrimarySource]:
        """All sources: the stale ones first, and then those that these claims rest on."""
        cited = {claim["primary_source_id"] for claim in claims}

        def order(source: typed.PrimarySource) -> tuple[bool, bool]:
            return not (source["check"] and source["check"].get("stale")), source["id"] not in cited

        return sorted(self.sources, key=order)


def hits(packet: typed.Packet) -> list[Hit]:
    """The packet's records, in its order."""
    return [Hit(packet, record) for record in packet["candidate_records"]]


def badges(record: typed.Candidate | typed.MemoryRecord | typed.StaleRecord) -> dict[str, str]:
    """The label of each of the record's flags, and of a weak match."""
    if "flags" not in record:  # A daemon from before an upgrade. No label would mean "all is well".
        return {"unknown": "[run `cairn restart` for warnings]"}
    flags = [*record["flags"], *(["weak"] if record.get("weak") else [])]
    # A rejected or deprecated note goes by its own word.
    words = {"superseded": record["status"] == "superseded" and record.get("stated_status")}
    return {flag: f"[{(words.get(flag) or flag).upper()}]" for flag in flags}


def kind_text(record: typed.Candidate | typed.MemoryRecord | typed.StaleRecord) -> str:
    """Such as `fact`, or `ADR, proposed`. A badge tells of an ADR that is out of force."""
    if not record.get("adr"):
        return record["kind"]
    word = None if "superseded" in record["flags"] else record["stated_status"]
    return f"ADR, {word}" if word else "ADR"


def fate_text(dead: typed.DeadMention) -> str:
    """What became of something that a note mentions."""
    fate = f"{dead['reason']} to {dead['now']}" if dead["now"] else dead["reason"]
    return f"{dead['mention']} {fate}" + (f" in {dead['commit'][:7]}" if dead["commit"] else "")


def dead_mention_lines(record: typed.Candidate, most: int = 3) -> list[str]:
    """Those nearest to the excerpt."""
    dead = sorted(record.get("dead_mentions", ()), key=lambda m: abs(m["line"] - record["line"]))
    lines = [f"line {each['line']}: {fate_text(each)}" for each in dead[:most]]
    return lines + [f"and {len(dead) - most} more, which `cairn check` lists"] * (len(dead) > most)


def weakness_text(packet: typed.Packet) -> str | None:
    """What to say first when a search has no strong result."""
    if not (coverage := packet.get("coverage")):
        return None
    weak = "No record matches well, so these may be beside the point. " * bool(packet["record_ids"])
    tags = f" Its tags: {', '.join(coverage['tags'])}." * bool(coverage["tags"])
    titles = ", ".join(f'"{title}"' for title in coverage["titles"])
    return f"{weak}This memory has records such as {titles}.{tags}"


def excerpt_pieces(record: typed.Candidate) -> Iterator[tuple[str, bool]]:
    """The excerpt without the brackets that mark matches, as `(text, is_match)`."""
    text, done = record["excerpt"], 0
    for opening, closing in record["marks"]:
        yield text[done:opening], False
        yield text[opening + 1 : closing], True
        done = closing + 1
    yield text[done:], False


def body_text(record: typed.MemoryRecord) -> str:
    """The body without a heading that only repeats the title."""
    return record["body"].removeprefix(f"# {record['title']}\n").strip("\n")


def check_text(reference: str, check: typed.EvidenceCheck, moved: str = "moved, now") -> str:
    """The state of the evidence, with its new place or else the reason."""
    state, now = check["state"], check["now"]
    if now and now != reference:
        return f"{moved} {now}" if state == "moved" else f"{state}, now {now}"
    return f"{state}: {check['reason']}" if check["reason"] else state


def states_text(counts: Mapping[str, int]) -> str:
    """Such as `12 unchanged, 1 moved`. Empty without sources."""
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def cause_lines(source: typed.StaleSource) -> list[str]:
    """What made a source stale, newest first."""
    return ["uncommitted edits"] * source["uncommitted"] + [
        f"{commit['id'][:8]} {commit['date'][:10]} {commit['author']}: {commit['subject']}"
        for commit in source["commits"]
    ]


def new_relation(text: str) -> dict[str, str] | None:
    """From `PREDICATE:ID`, or None when it is not that."""
    found = re.fullmatch(r"([a-z-]+)[:\s]\s*(\S.*)", text.strip())
    return {"predicate": found[1], "target": found[2]} if found and found[1] in PREDICATES else None


def relation_text(relation: typed.Relation) -> str:
    return "{record_id} {predicate} {target}".format_map(relation)


def problem_text(problem: typed.RecordProblem) -> str:
    return "{reason}; {fix}".format_map(problem)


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
