"""Records as text for a model, and the one budget in which all such text is kept."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cairn_common.characters import one_line
from cairn_common.record_view import (
    Claim,
    Fields,
    RecordView,
    Source,
    change_lines,
    problem_text,
    records_in,
    weakness_text,
)
from cairn_common.wording import counted

BYTES_PER_TOKEN = 4
# How many claims, and how many sources, of one record a list shows.
MOST_SHOWN = 6
DEAD_MENTIONS_SHOWN = 3


class Style(NamedTuple):
    heading: str = "##"
    most_shown: int = MOST_SHOWN
    # How the reader gets what was left out.
    rest: str = "get_memory"


TOOL_STYLE = Style()


def fitting(entries: Iterable[Iterable[str]], room: int, gap: int = 1) -> list[tuple[int, str]]:
    """Each entry comes in several forms, fullest first. It gets the first that still fits.

    Gives the number and the text of each such form, and ends at an entry that has none. `room`
    is in bytes, and each entry takes `gap` more than its text.
    """
    chosen = []
    for forms in entries:
        fits = (form for form in enumerate(forms) if len(form[1].encode()) + gap <= room)
        if (form := next(fits, None)) is None:
            break
        chosen.append(form)
        room -= len(form[1].encode()) + gap
    return chosen


def clipped(text: str, room: int, ending: str = "\n[Cut here to fit max_tokens.]") -> str:
    data = text.encode()
    if len(data) <= room:
        return text
    return data[: max(0, room - len(ending.encode()))].decode(errors="ignore") + ending


def listed(texts: Sequence[str], notes: Sequence[str], max_tokens: int) -> str:
    """Drops whole texts from the end, and says how many."""
    return _listed([[text] for text in texts], notes, max_tokens)[0]


def _listed(
    entries: Sequence[Sequence[str]], notes: Sequence[str], max_tokens: int
) -> tuple[str, int]:
    """The entries that fit and the notes, and how many entries that is. The first is never lost."""
    room = max_tokens * BYTES_PER_TOKEN
    ending = clipped("\n".join(f"Note: {note}" for note in notes), room // 4, " [cut]")
    room -= len(ending.encode())
    more = "Note: {} more left out to fit max_tokens.\n"
    if len(chosen := fitting(entries, room, gap=2)) < len(entries):
        room -= len(more.format(len(entries)))
        chosen = fitting(entries, room, gap=2)
    texts = [text for _, text in chosen] or [clipped(entries[0][-1], room - 2)]
    if left := len(entries) - len(texts):
        ending = (more.format(left) + ending).rstrip()
    return "\n\n".join(filter(None, [*texts, ending])), len(texts)


def packet_text(
    packet: Fields,
    max_tokens: int,
    nothing: str,
    style: Style = TOOL_STYLE,
    sections: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> tuple[str, list[RecordView]]:
    """Also the records that it shows. `sections` has text to give in place of their excerpts."""
    records = records_in(packet)
    entries: list[list[str]] = []
    for record in records:
        forms = [record_text(record, style, style.most_shown, (sections or {}).get(record.id))]
        # Only the best record is worth giving with hardly any claims.
        counts = [MOST_SHOWN] if entries else [MOST_SHOWN, 1, 0]
        entries.append(forms + [record_text(record, style, most) for most in counts])
    if weakness := weakness_text(packet):
        opening = clipped(one_line(weakness), max_tokens * BYTES_PER_TOKEN // 4, "…")
        nothing = f"{nothing}\n{opening}"
        if entries:
            entries[0] = [f"{opening}\n\n{form}" for form in entries[0]]
    notes = [*packet["omissions"], *notes]
    if failures := packet["failures"]:
        others = " `cairn check` lists more problems." if failures[1:] else ""
        first = f"{failures[0]['path']}: {problem_text(failures[0])}"
        notes.append(f"Not fully indexed: {first}.{others}")
    text, shown = _listed(entries or [[nothing]], [*map(one_line, notes)], max_tokens)
    return text, records[:shown]


def record_text(record: RecordView, style: Style, most: int, section: str | None = None) -> str:
    """With at most so many claims and sources. The claim that matched is the last to go."""
    kept = record.matched_first()[:most]
    shown = sorted(kept, key=lambda claim: (claim.impact != "contradicted", claim.ordinal))
    lines = [*heading_lines(record, style), *warning_lines(record, DEAD_MENTIONS_SHOWN)]
    if place := record.section:
        span = f"{record.file}:{place['line']}-{place['last_line']}"
        lines.append(one_line(f"section: {place['heading']} ({span})"))
    lines += map(claim_line, shown)
    excerpt = one_line(record.excerpt)
    said = map(one_line, [record.title, *(claim.text for claim in record.claims)])
    if section:
        lines.append(section)
    elif most and not any(excerpt.strip("…. ") in text for text in said):
        lines.append(f"> {excerpt}")
    lines += map(source_line, record.sources_for(shown)[:most])
    left_out = {"more claim": len(record.claims) - most, "more source": len(record.sources) - most}
    if rest := [counted(count, noun) for noun, count in left_out.items() if count > 0]:
        lines.append(f"({' and '.join(rest)}: {style.rest})")
    return "\n".join(lines)


def heading_lines(record: RecordView, style: Style = TOOL_STYLE) -> list[str]:
    confidence = None if record.confidence is None else f"confidence {record.confidence}"
    facts = filter(None, [*record.kind, confidence, record.date])
    return [
        one_line(" ".join([style.heading, *record.badges.values(), record.title])),
        one_line(f"id: {record.id} ({', '.join(facts)})"),
    ]


def warning_lines(record: RecordView, most_mentions: int) -> list[str]:
    lines = []
    for conflict in record.conflicts:
        is_settled = conflict["kind"] == "supersession" and not conflict["rivals"]
        lines.append(f"{'history' if is_settled else 'conflict'}: {conflict['reason']}")
    lines += (f"out of date: {line}" for line in record.out_of_date(most_mentions))
    return [*map(one_line, lines)]


def claim_line(claim: Claim) -> str:
    label = "" if claim.classification in (None, "Fact") else f"{claim.classification}: "
    verdict = f" [{claim.verdict}]" if claim.needs_reading else ""
    return one_line(f"- {label}{claim.text}{verdict}")


def judged_lines(record: RecordView) -> list[str]:
    """Its claims by number, the worst first, with all that a reviewer needs of each."""
    lines = []
    for claim in record.worst_first():
        verdict = f" [{claim.verdict}]" if claim.impact else ""
        lines.append(one_line(f"claim {claim.ordinal}{verdict}: {claim.text}"))
        overruled = [f"overruled earlier: {claim.overruled}"] if claim.overruled else []
        lines += (f"  {one_line(line)}" for line in (*overruled, *change_lines(claim)))
    return lines


def source_line(source: Source) -> str:
    text = f"{source.reference} {source.verdict}" if source.is_given else "none given"
    return one_line(f"source: {text}")
