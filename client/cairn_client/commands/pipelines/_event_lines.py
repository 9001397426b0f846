"""A run's events as lines of a log."""

import json
from typing import TYPE_CHECKING, Any

from cairn_client.commands.pipelines._figures import tokens
from cairn_client.terminal.output import local_time, one_line
from cairn_client.terminal.output import rounded_dollars as dollars

if TYPE_CHECKING:
    from cairn_client.api.typed import TraceEvent

OUTPUT_LINES = 12
PAYLOAD_CHARS = 200
_ENDINGS = {"success": "passed", "fail": "failed"}


def event_line(event: "TraceEvent") -> str:
    attempt = f" #{event['attempt']}" if (event["attempt"] or 0) > 1 else ""
    spent = [tokens(event["tokens"] or 0), dollars(event["cost_micro_usd"] or 0)]
    first, *more = _describe(event).splitlines() or [""]
    text = ", ".join(filter(None, [first, *spent]))
    line = (
        f"{local_time(event['created_at'], '%H:%M:%S')} {event['phase'] or 'run'}{attempt}: {text}"
    )
    return "\n    ".join([line, *more])


def is_run_end(event: "TraceEvent") -> bool:
    return (event["type"], event["name"]) == ("log", "run_end")


def _describe(event: "TraceEvent") -> str:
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
