"""A run as text for people: its report, its waterfall of attempts, and its events as a log."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from cairn_client.api.typed import PhaseAttempt, PhaseDetail, RunDetail, StaleEvidence, TraceEvent
from cairn_client.run_times import attempts_in_order, duration, seconds_text, worked_until
from cairn_client.runner.worktrees import is_unsettled
from cairn_client.terminal.output import (
    local_time,
    one_line,
    safe,
    styled,
    terminal_width,
    uses_colour,
)
from cairn_client.terminal.output import rounded_dollars as dollars

PIPED_WIDTH = 100
NARROWEST = 40
LABEL_CHARS = 10
REQUEST_LINES = 6
NAME_CHARS = range(12, 23)
OWNER_CHARS = 14
BAR_CHARS = range(6, 61)
EVIDENCE_LINES = 8
STATUS_STYLES = {
    **dict.fromkeys(("success", "accepted"), "green"),
    **dict.fromkeys(("fail", "rejected", "failed", "killed"), "red"),
    "running": "cyan",
    "skipped": "yellow",
    "queued": "dim",
}
_HEX_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
OUTPUT_LINES = 12
PAYLOAD_CHARS = 200
_ENDINGS = {"success": "passed", "fail": "failed"}


def print_run(detail: RunDetail) -> None:
    run, width = detail["run"], max(terminal_width() or PIPED_WIDTH, NARROWEST)
    status = styled(run["status"], "bold", STATUS_STYLES[run["status"]])
    print(f"Run {run['id']} of {safe(run['pipeline_id'])}: {status}")
    totals = [
        local_time(run["started_at"]),
        seconds_text(worked_until(detail, run["ended_at"])),
        _tokens(run["total_tokens"]),
        dollars(run["total_cost_micro_usd"]),
    ]
    print(styled(", ".join(filter(None, totals)), "dim"))
    request = _wrapped(run["request"], width - LABEL_CHARS)
    if len(request) > REQUEST_LINES:
        request[REQUEST_LINES:] = ["(the rest is in request.md)"]
    _print_field("request", request)
    print("", *waterfall(detail, width), "", sep="\n")
    for label, text in _prose(detail):
        _print_field(label, _wrapped(text, width - LABEL_CHARS))
    # Paths and commands are never wrapped, so that they can be copied.
    for label, text in _places(detail):
        _print_field(label, [text])


def _print_field(label: str, lines: list[str]) -> None:
    for number, line in enumerate(lines):
        print(styled(("" if number else label).ljust(LABEL_CHARS), "dim") + safe(line))


def _prose(detail: RunDetail) -> Iterator[tuple[str, str]]:
    run = detail["run"]
    if last := [each for each in detail["envelopes"] if each["valid"]][-1:]:
        payload = last[0]["payload"]
        yield "summary", str(payload.get("summary") or "")
        for label in ("findings", "blocking"):
            items = payload.get(label)
            yield label, "\n".join(map(_bullet, items if isinstance(items, list) else []))
    yield "memory", ", ".join(record["record_id"] for record in detail["records"])
    yield "records", "\n".join(f"{fate} {path}" for path, fate in detail["record_changes"].items())
    yield "stale", "\n".join(map(stale_line, detail["stale_records"]))
    for each in detail["resumptions"]:
        resumed = _with_reason(f"resumed from {each['phase']}", each["note"])
        yield "earlier", f"{each['status']}: {each['outcome_detail']}\n{resumed}"
    yield "outcome", run["outcome_detail"] or ""
    yield "question", run["question"] or ""


def stale_line(stale: StaleEvidence) -> str:
    return f"{stale['record_id']} cites {stale['reference']} ({stale['state']})"


def _bullet(item: Any) -> str:
    match item:
        case {"requirement": requirement, "met": met}:
            return f"- {'met' if met else 'unmet'}: {requirement}"
    return f"- {item}"


def _places(detail: RunDetail) -> Iterator[tuple[str, str]]:
    run = detail["run"]
    yield "files", detail["files_dir"]
    if is_unsettled(run):
        yield "worktree", str(run["worktree"])
    elif run["worktree"]:
        yield "branch", f"{run['branch']}, {'merged' if run['merged'] else 'discarded'}"
    if run["question"]:
        yield "next", f"cairn runs answer {run['id']} approve|reject"
    elif is_unsettled(run) and run["status"] == "accepted":
        yield "next", f"cairn runs merge {run['id']}, or cairn runs discard {run['id']}"
    elif run["status"] not in ("running", "accepted") and not (run["merged"] or run["discarded"]):
        look = f"cairn runs diff {run['id']}, then " if run["base_commit"] else ""
        yield "next", f"{look}cairn runs resume {run['id']} [--note TEXT]"


def waterfall(detail: RunDetail, width: int) -> Iterator[str]:
    attempts = attempts_in_order(detail)
    waiting = [phase for phase in detail["phases"] if phase["status"] == "queued"]
    pending = "queued" if detail["run"]["status"] == "running" else "not run"
    # Long names give way, so that a narrow terminal still has room for the bars.
    for name_chars in reversed(NAME_CHARS):
        rows = [_cells(detail, phase, attempt, name_chars) for phase, attempt in attempts] + [
            [_cut(phase["name"], name_chars), _owner(detail, phase), pending, "", "", ""]
            for phase in waiting
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        room = width - sum(each + 2 for each in widths if each)
        if room >= BAR_CHARS[0]:
            break
    room = min(max(room, BAR_CHARS[0]), BAR_CHARS[-1])

    for number, (name, owner, status, *figures) in enumerate(rows):
        shown = styled(status.ljust(widths[2]), STATUS_STYLES.get(status, "dim"))
        left = [name.ljust(widths[0]), owner.ljust(widths[1]), shown]
        if number >= len(attempts):
            yield "  ".join(left).rstrip()
            continue
        phase, attempt = attempts[number]
        right = [cell.rjust(each) for cell, each in zip(figures, widths[3:], strict=True) if each]
        yield "  ".join([*left, _bar(detail, phase, attempt, room), *right]).rstrip()
        for style, text in _evidence(detail, phase["name"], attempt):
            for line in _wrapped(text, width, "  ", "      "):
                yield styled(line, style)


def _wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    lines: list[str] = []
    for paragraph in safe(text).splitlines():
        lines += textwrap.wrap(
            paragraph,
            width,
            initial_indent=rest if lines else first,
            subsequent_indent=rest,
            break_on_hyphens=False,
        )
    return lines


def _cells(
    detail: RunDetail, phase: PhaseDetail, attempt: PhaseAttempt, name_chars: int
) -> list[str]:
    number = f" #{attempt['attempt']}" if len(phase["attempts"]) > 1 else ""
    return [
        _cut(phase["name"], name_chars - len(number)) + number,
        _owner(detail, phase),
        attempt["status"],
        duration(attempt["started_at"], attempt["ended_at"] or detail["run"]["ended_at"]),
        _tokens(attempt["tokens"]),
        dollars(attempt["cost_micro_usd"]),
    ]


def _agent(detail: RunDetail, phase: PhaseDetail) -> dict[str, Any]:
    return detail["agents"].get(phase["owner"], {}) if phase["kind"] == "agent" else {}


def _owner(detail: RunDetail, phase: PhaseDetail) -> str:
    # A longer emblem names an icon, which a terminal does not have.
    emblem = one_line(_agent(detail, phase).get("emblem") or "")
    return _cut(f"{emblem if len(emblem) == 1 else ' '} {phase['owner']}", OWNER_CHARS)


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars - 2]}.."


def _bar(detail: RunDetail, phase: PhaseDetail, attempt: PhaseAttempt, room: int) -> str:
    scale = room / max(worked_until(detail, detail["run"]["ended_at"]), 0.001)
    start = min(round(worked_until(detail, attempt["started_at"]) * scale), room - 1)
    end = min(max(round(worked_until(detail, attempt["ended_at"]) * scale), start + 1), room)
    block, dot = "█·" if sys.stdout.encoding.lower() == "utf-8" else "#."
    bar = block * (end - start)
    colour = _agent(detail, phase).get("color") or ""
    if uses_colour() and _HEX_COLOUR.fullmatch(colour):
        bar = f"\x1b[38;2;{';'.join(map(str, bytes.fromhex(colour[1:])))}m{bar}\x1b[0m"
    return styled(dot * start, "dim") + bar + styled(dot * (room - end), "dim")


def _evidence(detail: RunDetail, phase: str, attempt: PhaseAttempt) -> Iterator[tuple[str, str]]:
    place = (phase, attempt["attempt"])
    for envelope in detail["envelopes"]:
        if (envelope["phase"], envelope["attempt"]) == place and not envelope["valid"]:
            yield "yellow", f"invalid envelope: {envelope['error']}"
    gates = [gate for gate in detail["gates"] if (gate["phase"], gate["attempt"]) == place]
    for gate in gates:
        checks = [check for check in gate["checks"] if check["ok"] == gate["passed"]]
        lines = [line for each in checks for line in f"{each['item']}: {each['note']}".splitlines()]
        if len(lines) > EVIDENCE_LINES:
            lines[EVIDENCE_LINES:] = [f"and {len(lines) - EVIDENCE_LINES} more lines; see --json"]
        heading = f"gate {gate['gate']} {'passed' if gate['passed'] else 'failed'}"
        yield "dim" if gate["passed"] else "red", "\n".join([heading, *lines])
    if attempt["error"] and all(gate["passed"] for gate in gates):
        yield STATUS_STYLES[attempt["status"]], attempt["error"]


def event_line(event: TraceEvent) -> str:
    attempt = f" #{event['attempt']}" if (event["attempt"] or 0) > 1 else ""
    spent = [_tokens(event["tokens"] or 0), dollars(event["cost_micro_usd"] or 0)]
    first, *more = _describe(event).splitlines() or [""]
    text = ", ".join(filter(None, [first, *spent]))
    line = (
        f"{local_time(event['created_at'], '%H:%M:%S')} {event['phase'] or 'run'}{attempt}: {text}"
    )
    return "\n    ".join([line, *more])


def _describe(event: TraceEvent) -> str:
    """Other engines append events too, so a payload may have any shape."""
    name = one_line(event["name"])
    match event["type"], event["payload"]:
        case "phase_start", _:
            return "started"
        case "phase_end", {"status": str(status), "error": error}:
            return _with_reason(_ENDINGS.get(status, status), error)
        case "agent_start", {"model": model}:
            return f"asking {name}" + (f" ({model})" if model else "")
        case "agent_end", {"error": error}:
            return _with_reason(f"{name} {'stopped' if error else 'replied'}", error)
        case "tool_call", {"command": command, "exit_code": code, "output": str(output)}:
            shown = output.splitlines()[-OUTPUT_LINES:] if code else []
            return "\n".join([f"ran {one_line(command)}", *shown])
        case "tool_call", {"command": command}:
            return f"ran {one_line(command)}"
        case "handoff", {"summary": summary}:
            return _with_reason("handed off", summary)
        case "gate_pass" | "gate_fail", _:
            return f"gate {name} {'passed' if event['type'] == 'gate_pass' else 'failed'}"
        case "correction", {"to": target}:
            return f"going back to {target}"
        case "correction", {"fault": fault}:
            return "retrying" if name == "retry" else _with_reason("asking again", fault)
        case "interrupt", {"question": str(question)}:
            return question
        case "interrupt", {"approved": approved, "note": remark}:
            return _with_reason("approved" if approved else "rejected", remark)
        case "log", {"records": dict(records)}:
            return f"memory: {', '.join(records) or 'no records'}"
        case "log", {"path": path, "change": change}:
            return f"record {one_line(change)}: {one_line(path)}"
        case "log", {"resumed_from": phase, "note": remark}:
            return _with_reason(f"resumed from {one_line(phase)}", remark)
        case "log", {"status": status, "outcome_detail": detail}:
            return _with_reason(str(status), detail)
        case "error", {"error": error}:
            return one_line(error)
        case "error", {"paths": list(paths)}:
            return f"outside its boundary: {one_line(', '.join(map(str, paths)))}"
    payload = json.dumps(event["payload"], ensure_ascii=False) if event["payload"] else ""
    return f"{event['type']} {name} {payload[:PAYLOAD_CHARS]}".rstrip()


def _with_reason(text: str, reason: Any) -> str:
    return f"{text}: {one_line(reason)}" if reason else text


def _tokens(count: int) -> str:
    if count < 1000:
        return f"{count} tok" if count else ""
    return f"{count / 1e3:.1f}k tok" if count < 999_950 else f"{count / 1e6:.1f}M tok"
