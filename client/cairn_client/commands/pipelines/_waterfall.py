"""Draws a run's attempts against time, each with its cost and the evidence of its gates."""

import re
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cairn_client.commands.pipelines._figures import duration, moment, tokens
from cairn_client.terminal.output import one_line, safe, styled, uses_colour
from cairn_client.terminal.output import rounded_dollars as dollars

if TYPE_CHECKING:
    from cairn_client.api.typed import PhaseAttempt, PhaseDetail, RunDetail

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


def waterfall(detail: "RunDetail", width: int) -> Iterator[str]:
    attempts = [(phase, each) for phase in detail["phases"] for each in phase["attempts"]]
    attempts.sort(key=lambda pair: pair[1]["started_at"])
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
            for line in wrapped(text, width, "  ", "      "):
                yield styled(line, style)


def wrapped(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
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
    detail: "RunDetail", phase: "PhaseDetail", attempt: "PhaseAttempt", name_chars: int
) -> list[str]:
    number = f" #{attempt['attempt']}" if len(phase["attempts"]) > 1 else ""
    return [
        _cut(phase["name"], name_chars - len(number)) + number,
        _owner(detail, phase),
        attempt["status"],
        duration(attempt["started_at"], attempt["ended_at"] or detail["run"]["ended_at"]),
        tokens(attempt["tokens"]),
        dollars(attempt["cost_micro_usd"]),
    ]


def _agent(detail: "RunDetail", phase: "PhaseDetail") -> dict[str, Any]:
    return detail["agents"].get(phase["owner"], {}) if phase["kind"] == "agent" else {}


def _owner(detail: "RunDetail", phase: "PhaseDetail") -> str:
    # A longer emblem names an icon, which a terminal does not have.
    emblem = one_line(_agent(detail, phase).get("emblem") or "")
    return _cut(f"{emblem if len(emblem) == 1 else ' '} {phase['owner']}", OWNER_CHARS)


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars - 2]}.."


def _bar(detail: "RunDetail", phase: "PhaseDetail", attempt: "PhaseAttempt", room: int) -> str:
    run = detail["run"]
    origin = moment(run["started_at"])
    scale = room / max(moment(run["ended_at"]) - origin, 0.001)
    start = min(max(round((moment(attempt["started_at"]) - origin) * scale), 0), room - 1)
    end = min(max(round((moment(attempt["ended_at"]) - origin) * scale), start + 1), room)
    block, dot = "█·" if sys.stdout.encoding.lower() == "utf-8" else "#."
    bar = block * (end - start)
    colour = _agent(detail, phase).get("color") or ""
    if uses_colour() and _HEX_COLOUR.fullmatch(colour):
        bar = f"\x1b[38;2;{';'.join(map(str, bytes.fromhex(colour[1:])))}m{bar}\x1b[0m"
    return styled(dot * start, "dim") + bar + styled(dot * (room - end), "dim")


def _evidence(
    detail: "RunDetail", phase: str, attempt: "PhaseAttempt"
) -> Iterator[tuple[str, str]]:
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
