"""Records and packets, for people."""

from __future__ import annotations

import argparse
import os
import re
from typing import TYPE_CHECKING

from cairn_client.terminal.output import note, one_line, print_json, safe, styled, terminal_width
from cairn_common.record_view import Claim, Fields, RecordView, Source, change_lines, records_in
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

INDENT = "   "
# How many sources, and how many dead mentions, of one record a list shows.
MOST_SHOWN = 3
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
_IMPACT_COLOURS: dict[str | None, str] = {"contradicted": "red", "elsewhere": "dim"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def nearby(file: str, line: int | None = None) -> str:
    """A path that an editor or a terminal can open from here."""
    relative = os.path.relpath(file)
    return one_line(min(relative, file, key=len)) + (f":{line}" if line else "")


def headline(record: RecordView) -> str:
    warnings = [
        styled(label, "bold", "red" if flag == "stale" and record.needs_reading else "yellow")
        for flag, label in record.badges.items()
    ]
    confidence = "" if record.confidence is None else f", {record.confidence}%"
    kind = styled(one_line(f"({', '.join(record.kind)}{confidence})"), "dim")
    return " ".join([styled(one_line(record.title), "bold"), kind, *warnings])


def source_line(source: Source) -> str:
    if not source.is_given:
        return styled("no source given", "dim")
    verdict = styled(one_line(source.verdict), _STATE_COLOURS.get(source.state, "dim"))
    return f"{one_line(source.reference)}  {verdict}"


def diff_lines(source: Source) -> list[str]:
    if source.diff:
        return [
            styled(line, colour) if (colour := _DIFF_COLOURS.get(line[:1])) else safe(line)
            for line in source.diff.split("\n")
        ]
    excuse = styled("No diff: git does not have the text as cited.", "dim")
    return [excuse] if source.state == "changed" else []


def claim_lines(claim: Claim) -> list[str]:
    """A claim with its impact, and the changed lines that bear on it."""
    colour = _IMPACT_COLOURS.get(claim.impact, "yellow")
    verdict = f"  {styled(one_line(claim.verdict), colour)}" if claim.impact else ""
    lines = [f"{claim.ordinal}. {one_line(claim.text)}{verdict}"]
    if claim.overruled:
        lines.append(INDENT + styled(f"overruled earlier: {one_line(claim.overruled)}", "dim"))
    for line in change_lines(claim):
        lines.append(INDENT + styled(one_line(line), _DIFF_COLOURS.get(line[0], "dim")))
    return lines


def print_packet(packet: typed.Packet, *, all_claims: bool = False) -> None:
    for number, record in enumerate(records_in(packet), 1):
        if number > 1:
            print()
        print(f"{number}. {headline(record)}")
        _print_details(record, all_claims)
    print_caveats(packet)


def _print_details(record: RecordView, all_claims: bool) -> None:
    claims = record.claims
    if record.section:
        print(INDENT + styled(f"§ {one_line(record.section['heading'])}", "bold"))
    # A match in the title or the front matter says too little, so the first claim stands for it.
    if claims and (all_claims or record.line < claims[0].line):
        for claim in claims if all_claims else claims[:1]:
            print_wrapped(one_line(claim.text))
    else:
        pieces = record.excerpt_pieces
        marked = (styled(text, "bold", "cyan") if found else styled(text) for text, found in pieces)
        print_wrapped("".join(marked))
    for claim in [each for each in claims if each.impact == "contradicted"][:MOST_SHOWN]:
        print_wrapped(styled(one_line(f"claim {claim.ordinal} is {claim.verdict}"), "red"))
    for source in record.sources_for(record.matched_first()[:1])[:MOST_SHOWN]:
        print(f"{INDENT}{styled('source', 'dim')} {source_line(source)}")
    if (more := len(record.sources) - MOST_SHOWN) > 0:
        print(styled(f"{INDENT}and {counted(more, 'more source')}", "dim"))
    for line in record.out_of_date(MOST_SHOWN):
        print(f"{INDENT}{styled('out of date', 'yellow')} {one_line(line)}")
    if reason := _RELEVANCE.get(record.relevance):
        loaders = f"; loaded by {', '.join(record.loaded_by)}" if record.loaded_by else ""
        print(styled(INDENT + reason + loaders, "dim"))
    for conflict in record.conflicts:
        print(INDENT + _conflict_line(record.id, conflict))
    print(styled(f"{INDENT}record {nearby(record.file, record.line)}", "dim"))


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
    for advice in record["advice"]:
        note(one_line(advice))
    for similar in record["similar"]:
        relation = "The opposite of" if similar["opposite"] else "Similar to"
        note(f"{relation} {one_line(similar['id'])}: {one_line(similar['title'])}")
    if record["unfit"]:
        unfit = one_line(", ".join(record["unfit"]))
        note(f"The brief has no room for these instructions; shorten or forget some: {unfit}")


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


def _conflict_line(record_id: str, conflict: Fields) -> str:
    """The conflict from this record's side."""
    if conflict["rivals"]:
        return f"{styled('conflict', 'yellow')} {one_line(conflict['reason'])}"
    subject, target = conflict["record_ids"]
    if conflict["kind"] == "contradiction":
        verb = "contradicts" if record_id == subject else "contradicted by"
    else:
        verb = "supersedes" if record_id == subject else "superseded by"
    other = one_line(target if record_id == subject else subject)
    return f"{styled(verb, 'dim' if verb == 'supersedes' else 'yellow')} {other}"
