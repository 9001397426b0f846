"""The answers of the memory tools that give one record whole, or the review queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cairn_client import records
from cairn_common.characters import one_line, safe
from cairn_common.record_view import RecordView, problem_text, unreadable_text
from cairn_common.rendering import (
    BYTES_PER_TOKEN,
    MOST_SHOWN,
    clipped,
    heading_lines,
    judged_lines,
    listed,
    source_line,
    warning_lines,
)
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

DIFF_BYTES = 2400


def whole_text(record: typed.MemoryRecord, max_tokens: int) -> str:
    """Warnings come before the body, so that the budget cuts them last."""
    view, room = RecordView(record), max_tokens * BYTES_PER_TOKEN
    lines = [*heading_lines(view), f"file: {view.file}"]
    lines += (f"{source_line(source)} ({source.id})" for source in view.sources)
    lines += warning_lines(view, MOST_SHOWN)
    told = {conflict["relation_id"] for conflict in view.conflicts}
    others = [relation for relation in record["relations"] if relation["id"] not in told]
    lines += (f"relation: {records.relation_text(relation)}" for relation in others)
    lines += (f"problem: {problem_text(problem)}" for problem in record["problems"])
    if record["sections"] and len(record["body"].encode()) > room * 0.9:
        outline = "; ".join(f"{each['line']} {each['heading']}" for each in record["sections"])
        advice = f"Too long to give whole. Pass `line` for one section: {outline}"
        lines.append(clipped(advice, room // 3, " [cut]"))
    judged = judged_lines(view) if view.needs_reading else []
    lines = [*map(one_line, lines), *judged, "", safe(records.body_text(record).strip())]
    for source in view.sources:
        if source.diff:
            lines += ["", f"What changed in {one_line(source.reference)}:", safe(source.diff)]
    return clipped("\n".join(lines), room)


def queue_text(queue: typed.ReviewQueue, max_tokens: int) -> str:
    notes = []
    if more := queue["total"] - len(queue["items"]):
        notes.append(f"{more} more beyond the limit.")
    if queue["unchecked"]:
        notes.append(f"{counted(queue['unchecked'], 'source')} could not be checked yet.")
    if queue.get("unreadable"):
        notes.append(unreadable_text(queue["unreadable"], one_line))
    if queue["items"]:
        notes.append("Settle each: reaffirm_memory, with `correct` for a false claim.")
    if count := len(queue["elsewhere"]):
        notes.append(f"reaffirm_memory(elsewhere=true) settles the {count} changed elsewhere.")
    return listed([*map(_stale_text, queue["items"])] or ["No record is stale."], notes, max_tokens)


def _stale_text(record: typed.StaleRecord) -> str:
    view = RecordView(record)
    lines = [*heading_lines(view), *judged_lines(view)]
    for source, history in zip(view.sources, record["sources"], strict=True):
        lines.append(f"{source_line(source)} ({one_line(source.id)})")
        lines += (f"changed by: {one_line(cause)}" for cause in records.cause_lines(history)[:3])
        if source.diff:
            lines.append(
                clipped(safe(source.diff), DIFF_BYTES, "\n[Cut; get_memory has the rest.]")
            )
        else:
            lines.append("No diff: git does not have the text as cited, so read the code.")
    return "\n".join(lines)


def section_text(record: typed.MemoryRecord, line: int, room: int) -> str:
    """The section that is the record's body, quoted. If it is too long, the part with the line."""
    lines = [f"> {each}".rstrip() for each in safe(record["body"]).split("\n")]
    if len((whole := "\n".join(lines[1:])).encode()) <= room:
        return whole
    start, lead = line - record["body_line"], 0
    while 1 < start < len(lines) and (lead := lead + len(lines[start - 1].encode())) < room // 3:
        start -= 1
    part = clipped("\n".join(["> …", *lines[start:]] if start > 1 else lines[start:]), room, "…")
    return f"{part}\n(The whole section: get_memory with line={record['body_line']})"


def written_text(verb: str, record: typed.WrittenRecord) -> str:
    lines = [f"{verb} {record['id']}", f"file: {record['file']}"]
    lines += map(source_line, RecordView(record).sources)
    lines += record["advice"]
    if (instruction := record["instruction"]) and instruction["waiting"]:
        lines.append(
            "It is NOT in force, since it is not whole sentences that the user typed in this"
            " conversation. Tell the user that it waits in `cairn inbox`."
        )
    elif instruction and instruction["kept_by"]:
        lines.append(f"Every agent now gets it. The user's undo: `cairn forget {record['id']}`")
    for other in record["similar"]:
        advice = "Similar, so supersede one if both say the same"
        if other["opposite"]:
            advice = "The opposite, so ask the user which holds"
        lines.append(f"{advice}: {other['id']} ({other['title']})")
    if record["unfit"]:
        lines.append(f"Tell the user that the brief has no room for {', '.join(record['unfit'])}")
    return "\n".join(map(one_line, lines))
