"""Records and packets, for people."""

from __future__ import annotations

import os

from cairn_client.terminal.output import (
    counted,
    note,
    one_line,
    styled,
    terminal_width,
    uses_colour,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cairn_client.api.typed import (
        Candidate,
        EvidenceCheck,
        MemoryRecord,
        Packet,
        PrimarySource,
        WrittenRecord,
    )

INDENT = "   "
SOURCES_SHOWN = 3
WIDEST = 110

_STATE_COLOURS = {
    "unchanged": "green",
    "moved": "cyan",
    "changed": "yellow",
    "missing": "red",
    "unverifiable": "dim",
}


def nearby(file: str, line: int | None = None) -> str:
    """A path that an editor or a terminal can open from here."""
    relative = os.path.relpath(file)
    return one_line(min(relative, file, key=len)) + (f":{line}" if line else "")


def headline(record: Candidate | MemoryRecord) -> str:
    marks = [
        styled(f"[{mark}]", "bold", colour)
        for mark, colour, applies in (
            ("STALE", "red", record["evidence"] in ("changed", "missing")),
            ("SUPERSEDED", "yellow", record["status"] == "superseded" or record["superseded_by"]),
            ("DISPUTED", "yellow", record["status"] == "disputed"),
        )
        if applies
    ]
    confidence = "" if record["confidence"] is None else f", {record['confidence']}%"
    kind = styled(f"({one_line(record['kind'])}{confidence})", "dim")
    return " ".join([styled(one_line(record["title"]), "bold"), kind, *marks])


def evidence_line(reference: str, check: EvidenceCheck | None) -> str:
    if check is None:
        return one_line(reference)
    state, now = check["state"], check["now"]
    verdict: str = state
    if now and now != reference:
        verdict += f" to {now}" if state == "moved" else f", now {now}"
    elif check["reason"]:
        verdict += f": {check['reason']}"
    return f"{one_line(reference)}  {styled(one_line(verdict), _STATE_COLOURS[state])}"


def source_line(source: PrimarySource) -> str:
    if source["reference"] == "N/A":
        return styled("no source given", "dim")
    return evidence_line(source["reference"], source["check"])


def print_packet(packet: Packet, *, all_claims: bool = False) -> None:
    for number, record in enumerate(packet["candidate_records"], 1):
        print(f"{chr(10) * (number > 1)}{number}. {headline(record)}")
        claims = [claim for claim in packet["claims"] if claim["record_id"] == record["id"]]
        # A match in the title or the front matter says too little by itself.
        if claims and (all_claims or record["line"] < claims[0]["line"]):
            for claim in claims if all_claims else claims[:1]:
                print_wrapped(one_line(claim["text"]))
        else:
            print_wrapped(_excerpt(record))
        sources = [s for s in packet["primary_sources"] if s["record_id"] == record["id"]]
        cited = [claim["primary_source_id"] for claim in claims if claim["line"] == record["line"]]
        sources.sort(key=lambda source: (not _is_stale(source), source["id"] not in cited))
        for source in sources[:SOURCES_SHOWN]:
            print(f"{INDENT}{styled('source', 'dim')} {source_line(source)}")
        if (more := len(sources) - SOURCES_SHOWN) > 0:
            print(styled(f"{INDENT}and {counted(more, 'more source')}", "dim"))
        for conflict in packet["conflicts"]:
            if conflict["relation_id"] and record["id"] in conflict["record_ids"]:
                print(INDENT + _side_of(record["id"], conflict["kind"], *conflict["record_ids"]))
        print(styled(f"{INDENT}record {nearby(record['file'], record['line'])}", "dim"))
    print_caveats(packet)


def print_caveats(packet: Packet) -> None:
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


def print_written(verb: str, record: WrittenRecord) -> None:
    print(f"{verb} {styled(one_line(record['id']), 'bold')}")
    print(styled(INDENT + nearby(record["file"]), "dim"), flush=True)
    for similar in record["similar"]:
        note(f"Similar to {one_line(similar['id'])}: {one_line(similar['title'])}")


def print_wrapped(text: str, indent: str = INDENT) -> None:
    """Wraps on a terminal only. Colour codes in the text take no room."""
    if (width := terminal_width()) is None:
        print(indent + text)
        return
    line, used = "", 0
    for word in text.split(" "):
        size = len(word) - word.count("\x1b[1;36m") * 7 - word.count("\x1b[0m") * 4
        if used and len(indent) + used + 1 + size > min(width, WIDEST):
            print(indent + line)
            line, used = "", 0
        line, used = (f"{line} {word}", used + 1 + size) if used else (word, size)
    print(indent + line)


def _excerpt(record: Candidate) -> str:
    """Matches are in colour where there is colour, and otherwise the text is as it was written."""
    text, done, shown = record["excerpt"], 0, ""
    for opening, closing in record["marks"]:
        match = text[opening + 1 : closing]
        shown += styled(text[done:opening]) + styled(match, *("bold", "cyan") * uses_colour())
        done = closing + 1
    return shown + styled(text[done:])


def _is_stale(source: PrimarySource) -> bool:
    return source["check"] is not None and source["check"]["state"] in ("changed", "missing")


def _side_of(record_id: str, kind: str, subject: str, target: str) -> str:
    if kind == "contradiction":
        verb = "contradicts" if record_id == subject else "contradicted by"
    else:
        verb = "supersedes" if record_id == subject else "superseded by"
    other = one_line(target if record_id == subject else subject)
    return f"{styled(verb, 'dim' if verb == 'supersedes' else 'yellow')} {other}"
