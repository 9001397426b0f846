"""Records and packets, for people."""

from __future__ import annotations

import argparse
import os
import re
from typing import TYPE_CHECKING

from cairn_client.records import (
    Hit,
    badges,
    check_text,
    dead_mention_lines,
    excerpt_pieces,
    hits,
    kind_text,
)
from cairn_client.terminal.output import note, one_line, print_json, safe, styled, terminal_width
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

INDENT = "   "
SOURCES_SHOWN = 3
WIDEST = 110
NO_RECORDS_FOLDER = "There is no .agent-memory/records/ folder; `cairn init` creates it."

_RELEVANCE: dict[str | None, str] = {"mention": "mentions it", "glob": "its globs cover it"}
_STATE_COLOURS = {
    "unchanged": "green",
    "moved": "cyan",
    "changed": "yellow",
    "missing": "red",
    "unverifiable": "dim",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def nearby(file: str, line: int | None = None) -> str:
    """A path that an editor or a terminal can open from here."""
    relative = os.path.relpath(file)
    return one_line(min(relative, file, key=len)) + (f":{line}" if line else "")


def headline(record: typed.Candidate | typed.MemoryRecord | typed.StaleRecord) -> str:
    warnings = [
        styled(label, "bold", "red" if flag == "stale" else "yellow")
        for flag, label in badges(record).items()
    ]
    confidence = "" if record["confidence"] is None else f", {record['confidence']}%"
    kind = styled(f"({one_line(kind_text(record))}{confidence})", "dim")
    return " ".join([styled(one_line(record["title"]), "bold"), kind, *warnings])


def evidence_line(reference: str, check: typed.EvidenceCheck | None) -> str:
    if check is None:
        return one_line(reference)
    verdict = one_line(check_text(reference, check, moved="moved to"))
    return f"{one_line(reference)}  {styled(verdict, _STATE_COLOURS[check['state']])}"


def source_line(source: typed.PrimarySource) -> str:
    if source["reference"] == "N/A":
        return styled("no source given", "dim")
    return evidence_line(source["reference"], source["check"])


def diff_lines(check: typed.EvidenceCheck | None) -> list[str]:
    if check is None or not check["diff"]:
        is_changed = check is not None and check["state"] == "changed"
        return [styled("No diff: git does not have the text as cited.", "dim")] * is_changed
    return [
        styled(line, colour) if (colour := _DIFF_COLOURS.get(line[:1])) else safe(line)
        for line in check["diff"].split("\n")
    ]


def print_packet(packet: typed.Packet, *, all_claims: bool = False) -> None:
    for number, hit in enumerate(hits(packet), 1):
        if number > 1:
            print()
        print(f"{number}. {headline(hit.record)}")
        _print_details(hit, all_claims)
    print_caveats(packet)


def _print_details(hit: Hit, all_claims: bool) -> None:
    record, claims = hit.record, hit.claims
    if section := record.get("section"):
        print(INDENT + styled(f"§ {one_line(section['heading'])}", "bold"))
    # A match in the title or the front matter says too little, so the first claim stands for it.
    if claims and (all_claims or record["line"] < claims[0]["line"]):
        for claim in claims if all_claims else claims[:1]:
            print_wrapped(one_line(claim["text"]))
    else:
        pieces = excerpt_pieces(record)
        marked = (styled(text, "bold", "cyan") if found else styled(text) for text, found in pieces)
        print_wrapped("".join(marked))
    sources = hit.sources_for([claim for claim in claims if claim["line"] == record["line"]])
    for source in sources[:SOURCES_SHOWN]:
        print(f"{INDENT}{styled('source', 'dim')} {source_line(source)}")
    if (more := len(sources) - SOURCES_SHOWN) > 0:
        print(styled(f"{INDENT}and {counted(more, 'more source')}", "dim"))
    for line in dead_mention_lines(record):
        print(f"{INDENT}{styled('out of date', 'yellow')} {one_line(line)}")
    if reason := _RELEVANCE.get(record.get("relevance")):
        loaders = ", ".join(record["loaded_by"])
        print(styled(INDENT + reason + f"; loaded by {loaders}" * bool(loaders), "dim"))
    for conflict in hit.conflicts:
        print(INDENT + _conflict_line(record["id"], conflict))
    print(styled(f"{INDENT}record {nearby(record['file'], record['line'])}", "dim"))


def print_caveats(packet: typed.Packet) -> None:
    """On stderr: what the answer lacks."""
    remarks = list(packet["omissions"])
    if packet["failures"]:
        first = packet["failures"][0]
        others = len({failure["path"] for failure in packet["failures"]}) > 1
        advice = "`cairn check` lists all problems" if others else first["fix"]
        place = nearby(first["file"], first["line"])
        remarks.append(f"{place}: {one_line(first['reason'])}; {advice}")
    if remarks:
        print(flush=True, end="\n" if packet["record_ids"] and terminal_width() else "")
        note("\n".join(remarks))


def print_written(args: argparse.Namespace, verb: str, record: typed.WrittenRecord) -> None:
    if args.json:
        print_json(record)
        return
    print(f"{verb} {styled(one_line(record['id']), 'bold')}")
    print(styled(INDENT + nearby(record["file"]), "dim"), flush=True)
    for similar in record["similar"]:
        note(f"Similar to {one_line(similar['id'])}: {one_line(similar['title'])}")


def print_wrapped(text: str) -> None:
    """Wraps on a terminal only. Colour codes in the text take no room."""
    if (width := terminal_width()) is None:
        print(INDENT + text)
        return
    line, used = "", 0
    for word in text.split(" "):
        size = len(re.sub(r"\x1b\[[0-9;]*m", "", word))
        if used and len(INDENT) + used + 1 + size > min(width, WIDEST):
            print(INDENT + line)
            line, used = "", 0
        line, used = (f"{line} {word}", used + 1 + size) if used else (word, size)
    print(INDENT + line)


def _conflict_line(record_id: str, conflict: typed.RecordConflict) -> str:
    """The conflict from this record's side."""
    if conflict.get("rivals"):
        return f"{styled('conflict', 'yellow')} {one_line(conflict['reason'])}"
    subject, target = conflict["record_ids"]
    if conflict["kind"] == "contradiction":
        verb = "contradicts" if record_id == subject else "contradicted by"
    else:
        verb = "supersedes" if record_id == subject else "superseded by"
    other = one_line(target if record_id == subject else subject)
    return f"{styled(verb, 'dim' if verb == 'supersedes' else 'yellow')} {other}"
