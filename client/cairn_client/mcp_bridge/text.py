"""The tools' answers: records, history and tasks as text for a model, within a token budget."""

from collections.abc import Mapping, Sequence

from cairn_client import records
from cairn_client.api import typed
from cairn_client.terminal.output import one_line, safe
from cairn_common.wording import counted

BYTES_PER_TOKEN = 4
# How many claims, and how many sources, of one record an answer shows.
MOST_SHOWN = 6
DETAIL_BYTES = 400
DIFF_BYTES = 2400


def packet_text(
    packet: typed.Packet, max_tokens: int, nothing: str, sections: Mapping[str, str] | None = None
) -> str:
    """`sections` has the text of those hits that are sections, by record id."""
    hits = records.hits(packet)
    blocks = [_hit_text(hit, MOST_SHOWN, (sections or {}).get(hit.record["id"])) for hit in hits]
    shorter = [_hit_text(hit, most) for hit in hits[:1] for most in (1, 0)]
    notes = [*map(one_line, packet["omissions"])]
    if failures := packet["failures"]:
        first = f"{failures[0]['path']}: {records.problem_text(failures[0])}"
        others = " `cairn check` lists more problems." * (len(failures) > 1)
        notes.append(f"Not fully indexed: {one_line(first)}.{others}")
    if weakness := records.weakness_text(packet):
        opening = _clipped(one_line(weakness), max_tokens * BYTES_PER_TOKEN // 4, "…")
        if not blocks:
            return first_that_fit([f"{nothing}\n{opening}"], notes, max_tokens)
        blocks[0], *shorter = (f"{opening}\n\n{block}" for block in (blocks[0], *shorter))
    return first_that_fit(blocks or [nothing], notes, max_tokens, shorter)


def record_text(record: typed.MemoryRecord, max_tokens: int) -> str:
    """Warnings come before the body, so that the budget cuts them last."""
    lines = [*_heading(record), f"file: {one_line(record['file'])}"]
    lines += (f"{_source_text(source)} ({one_line(source['id'])})" for source in record["sources"])
    lines += map(_conflict_text, record["conflicts"])
    told = {conflict["relation_id"] for conflict in record["conflicts"]}
    lines += (
        one_line(f"relation: {records.relation_text(relation)}")
        for relation in record["relations"]
        if relation["id"] not in told
    )
    lines += (one_line(f"problem: {records.problem_text(p)}") for p in record["problems"])
    lines += (
        one_line(f"out of date: line {dead['line']}: {records.fate_text(dead)}")
        for dead in record.get("dead_mentions", ())[:MOST_SHOWN]
    )
    room = max_tokens * BYTES_PER_TOKEN
    if record.get("sections") and len(record["body"].encode()) > room * 0.9:
        outline = "; ".join(f"{each['line']} {each['heading']}" for each in record["sections"])
        advice = f"Too long to give whole. Pass `line` for one section: {outline}"
        lines.append(_clipped(one_line(advice), room // 3, " [cut]"))
    lines += ["", safe(records.body_text(record).strip())]
    for source in record["sources"]:
        if source["check"] and (diff := source["check"]["diff"]):
            lines += ["", f"What changed in {one_line(source['reference'])}:", safe(diff)]
    return _clipped("\n".join(lines), max_tokens * BYTES_PER_TOKEN)


def queue_text(queue: typed.ReviewQueue, max_tokens: int) -> str:
    notes = []
    if more := queue["total"] - len(queue["items"]):
        notes.append(f"{more} more beyond the limit.")
    if queue["unchecked"]:
        notes.append(f"There was no time to check {counted(queue['unchecked'], 'source')}.")
    if queue["items"]:
        notes.append("If the claims hold, reaffirm_memory; else update_memory or supersede_memory.")
    blocks = [*map(_stale_text, queue["items"])] or ["No record is stale."]
    return first_that_fit(blocks, notes, max_tokens)


def _stale_text(record: typed.StaleRecord) -> str:
    lines = [*_heading(record), *map(_claim_text, record["claims"])]
    if record["mentions"]:
        lines.append(one_line(f"the change touches: {', '.join(record['mentions'][:8])}"))
    for source in record["sources"]:
        lines.append(f"{_source_text(source)} ({one_line(source['id'])})")
        lines += (f"changed by: {one_line(cause)}" for cause in records.cause_lines(source)[:3])
        if diff := source["check"] and source["check"]["diff"]:
            lines.append(_clipped(safe(diff), DIFF_BYTES, "\n[Cut; get_memory has the rest.]"))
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
    part = _clipped("\n".join(["> …"] * (start > 1) + lines[start:]), room, "…")
    return f"{part}\n(The whole section: get_memory with line={record['body_line']})"


def written_text(verb: str, record: typed.WrittenRecord) -> str:
    lines = [f"{verb} {record['id']}", f"file: {record['file']}"]
    lines += map(_source_text, record["sources"])
    lines += (
        f"Similar, so supersede one if both say the same: {other['id']} ({other['title']})"
        for other in record["similar"]
    )
    return "\n".join(map(one_line, lines))


def _hit_text(hit: records.Hit, most: int, section_text: str | None = None) -> str:
    """With at most so many claims and sources. The claim that matched is the last to go."""
    record, claims = hit.record, hit.claims
    matched = [claim for claim in claims if claim["line"] <= record["line"]][-1:]
    ranked = matched + [claim for claim in claims if claim not in matched]
    shown = sorted(ranked[:most], key=lambda claim: claim["ordinal"])
    sources = hit.sources_for(shown)

    lines = _heading(record)
    lines += map(_conflict_text, hit.conflicts)
    if section := record.get("section"):
        span = f"{record['file']}:{section['line']}-{section['last_line']}"
        lines.append(one_line(f"section: {section['heading']} ({span})"))
    lines += (one_line(f"out of date: {line}") for line in records.dead_mention_lines(record))
    lines += map(_claim_text, shown)
    excerpt = one_line("".join(text for text, _ in records.excerpt_pieces(record)))
    said = [one_line(record["title"]), *(one_line(claim["text"]) for claim in claims)]
    if section_text:
        lines.append(section_text)
    elif most and not any(excerpt.strip("…. ") in text for text in said):
        lines.append(f"> {excerpt}")
    lines += map(_source_text, sources[:most])
    left_out = {"more claim": len(claims) - most, "more source": len(sources) - most}
    if rest := [counted(count, noun) for noun, count in left_out.items() if count > 0]:
        lines.append(f"({' and '.join(rest)}: get_memory)")
    return "\n".join(lines)


def _heading(record: typed.Candidate | typed.MemoryRecord | typed.StaleRecord) -> list[str]:
    confidence = None if record["confidence"] is None else f"confidence {record['confidence']}"
    facts = filter(
        None, [records.kind_text(record), confidence, record["updated"] or record["created"]]
    )
    return [
        one_line(" ".join(["##", *records.badges(record).values(), record["title"]])),
        one_line(f"id: {record['id']} ({', '.join(facts)})"),
    ]


def _conflict_text(conflict: typed.RecordConflict) -> str:
    is_settled = conflict["kind"] == "supersession" and not conflict.get("rivals")
    return f"{'history' if is_settled else 'conflict'}: {one_line(conflict['reason'])}"


def _claim_text(claim: typed.Claim) -> str:
    label = "" if claim["classification"] in (None, "Fact") else f"{claim['classification']}: "
    return one_line(f"- {label}{claim['text']}")


def _source_text(source: typed.PrimarySource) -> str:
    if source["reference"] == "N/A":
        return "source: none given"
    check = source["check"] and records.check_text(source["reference"], source["check"])
    return one_line(f"source: {source['reference']} {check or ''}")


def message_text(message: typed.Message, max_tokens: int) -> str:
    about = f"{_speaker(message)}, {message['created_at']}"
    heading = f"message {message['id']} ({about}) in conversation {message['conversation_id']}"
    text = f"{heading}\n\n{safe(message['content'])}"
    return _clipped(text, max_tokens * BYTES_PER_TOKEN)


def _speaker(said: typed.Message | typed.HistoryHit) -> str | None:
    return f"{said['role']}, rewound by the user" if said["rewound"] else said["role"]


def passage_text(messages: Sequence[typed.Message], max_tokens: int) -> str:
    """The budget is shared out evenly, and what a short message leaves goes to the longer ones."""
    room = max_tokens * BYTES_PER_TOKEN
    texts = {message["id"]: message_text(message, max_tokens) for message in messages}
    left = room
    for done, key in enumerate(sorted(texts, key=lambda key: len(texts[key]))):
        texts[key] = _clipped(texts[key], left // (len(texts) - done) - 2, " [cut]")
        left -= len(texts[key].encode()) + 2
    return _clipped("\n\n".join(texts.values()), room)


def conversation_text(conversation: typed.Conversation, last: Sequence[typed.Message]) -> str:
    about = ", ".join(filter(None, [conversation["source"], conversation["updated_at"][:10]]))
    lines = [f'conversation {conversation["id"]} ({about}) "{one_line(conversation["title"])}"']
    for message in last:
        start = _clipped(one_line(message["content"]), DETAIL_BYTES, " [cut]")
        lines.append(f"last, message {message['id']} ({_speaker(message)}): {start}")
    return "\n".join(lines)


def step_text(hit: typed.ActivityHit) -> str:
    after = f" after message {hit['message_id']}" if hit["message_id"] else ""
    heading = f"{hit['tool_name']} {hit['status']}{after} ({hit['created_at'][:10]})"
    return f'{one_line(heading)} "{one_line(hit["title"])}"\n{one_line(hit["excerpt"])}'


def history_text(hit: typed.HistoryHit) -> str:
    about = ", ".join(filter(None, [_speaker(hit), hit["created_at"][:10]]))
    heading = f'{hit["kind"]} {hit["id"]} ({about}) "{one_line(hit["title"])}"'
    return f"{heading}\n{one_line(hit['excerpt'])}"


def task_text(task: typed.AgentTask) -> str:
    lines = [f"task {task['id']} ({task['status']}): {one_line(task['title'])}"]
    if task["lock"]:
        lines.append(f"locked by {one_line(task['lock']['holder'])}")
    if task["description"]:
        lines.append(_detail(task["description"]))
    for step in task["steps"]:
        result = f" -> {_detail(step['result'])}" if step["result"] else ""
        lines.append(f"{step['seq']}. [{step['status']}] {one_line(step['title'])}{result}")
    return "\n".join(lines)


def _detail(text: str) -> str:
    return _clipped(one_line(text), DETAIL_BYTES, " [cut; `cairn tasks show` has all]")


def _clipped(text: str, room: int, ending: str = "\n[Cut here to fit max_tokens.]") -> str:
    data = text.encode()
    if len(data) <= room:
        return text
    return data[: max(0, room - len(ending))].decode(errors="ignore") + ending


def first_that_fit(
    blocks: Sequence[str], notes: Sequence[str], max_tokens: int, shorter_first: Sequence[str] = ()
) -> str:
    """Drops whole blocks from the end. If even the first is too long, tries its shorter forms."""
    room = max_tokens * BYTES_PER_TOKEN
    remarks = _clipped("\n".join(f"Note: {note}" for note in notes), room // 4, " [cut]")

    def ending(shown: int) -> str:
        dropped = f"Note: {len(blocks) - shown} more left out to fit max_tokens."
        lines = "\n".join(filter(None, [dropped * (shown < len(blocks)), remarks]))
        return lines and f"\n\n{lines}"

    for shown in range(len(blocks), 0, -1):
        if len((text := "\n\n".join(blocks[:shown]) + ending(shown)).encode()) <= room:
            return text
    room -= len(ending(1).encode())
    forms = [blocks[0], *shorter_first]
    first = next((form for form in forms if len(form.encode()) <= room), forms[-1])
    return _clipped(first, room) + ending(1)
