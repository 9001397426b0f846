"""Reads what an agent's command printed: its reply, its conversation's id, and what it spent."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from cairn_client.runner.agent_commands import AgentCommand
from cairn_common.characters import storable

_LARGEST_AMOUNT = 10**12
# It goes back on a command line, where it must not pass for an option.
_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}")
_CODEX_EVENTS = ("thread.started", "turn.completed", "turn.failed")


@dataclass
class AgentOutput:
    reply: str = ""
    error: str | None = None
    session_id: str | None = None
    tokens: int | None = None
    # Codex counts the whole conversation, and not only this turn.
    tokens_are_cumulative: bool = False
    context_tokens: int | None = None
    cost_micro_usd: int | None = None
    tool_calls: list[str] = field(default_factory=list)


class Spending:
    """Turns an agent's running totals into what each turn has spent."""

    def __init__(self) -> None:
        self._printed: dict[str | None, tuple[int | None, int | None]] = {}

    def keep_own_part(self, output: AgentOutput, agent: AgentCommand, resumed: str | None) -> None:
        tokens, cost = self._printed.get(resumed, (None, None)) if resumed else (None, None)
        self._printed[output.session_id] = (output.tokens or tokens, output.cost_micro_usd or cost)
        if output.tokens_are_cumulative:
            output.tokens = _beyond(tokens, output.tokens)
        if cost and agent.prints_running_cost:
            output.cost_micro_usd = _beyond(cost, output.cost_micro_usd)


def _beyond(earlier: int | None, total: int | None) -> int | None:
    """A total below the earlier one has started again from nothing."""
    return total - earlier if earlier and total and total >= earlier else total


def read_output(text: str) -> AgentOutput:
    """The shape of what was printed tells its format, so a wrapper around an agent works too."""
    objects = _objects(text)
    if any(each.get("type") in _CODEX_EVENTS for each in objects):
        return _read_events(objects)
    # An envelope can have a field `result` too, but it always has a `status`.
    results = [
        each
        for each in objects
        if "status" not in each and (each.get("type") == "result" or "session_id" in each)
    ]
    if results and results[-1].keys() & {"result", "is_error"}:
        return _read_result(results[-1])
    if results and "stats" in results[-1] and "response" in results[-1]:
        return _read_response(results[-1])
    return AgentOutput(reply=text)


def _objects(text: str) -> list[dict[str, Any]]:
    """The objects of one JSON text, or else of those lines that are JSON."""
    whole = _parsed(text)
    values = list(map(_parsed, text.split("\n"))) if whole is None else whole
    return [
        each
        for each in (values if isinstance(values, list) else [values])
        if isinstance(each, dict)
    ]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _read_result(result: dict[str, Any]) -> AgentOutput:
    """The one object that claude and droid print."""
    output = AgentOutput(_text(result.get("result")), session_id=_id(result.get("session_id")))
    if result.get("is_error"):
        output.error = output.reply or _text(result.get("subtype")) or "it gave no reason"
    usage = _object(result.get("usage"))
    output.tokens = _total(usage, "input_tokens", "output_tokens")
    output.context_tokens = _total(
        usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
    )
    output.cost_micro_usd = _total(result, "total_cost_usd", scale=1_000_000)
    return output


def _read_response(result: dict[str, Any]) -> AgentOutput:
    """The one object that gemini prints."""
    output = AgentOutput(_text(result.get("response")), session_id=_id(result.get("session_id")))
    if error := _object(result.get("error")):
        output.error = _text(error.get("message")) or "it gave no reason"
    models = _object(_object(result.get("stats")).get("models")).values()
    counts = [_total(_object(_object(each).get("tokens")), "total") for each in models]
    output.tokens = min(sum(filter(None, counts)), _LARGEST_AMOUNT) or None
    return output


def _read_events(events: list[dict[str, Any]]) -> AgentOutput:
    """The lines that codex prints."""
    output = AgentOutput(tokens_are_cumulative=True, error="its output ended before its turn did")
    for event in events:
        item = _object(event.get("item"))
        match event.get("type"), item.get("type"):
            case "thread.started", _:
                output.session_id = _id(event.get("thread_id"))
            case "item.completed", "agent_message":
                output.reply = _text(item.get("text"))
            case "item.completed", "command_execution":
                output.tool_calls.append(_text(item.get("command")))
            case "turn.completed", _:
                # An earlier `error` was one that it got over, such as a dropped connection.
                output.error = None
                output.tokens = _total(_object(event.get("usage")), "input_tokens", "output_tokens")
            case "turn.failed" | "error", _:
                reason = _object(event.get("error")).get("message") or event.get("message")
                output.error = _text(reason) or "it gave no reason"
    return output


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return storable(value) if isinstance(value, str) else ""


def _id(value: Any) -> str | None:
    return value if isinstance(value, str) and _SESSION_ID.fullmatch(value) else None


def _total(source: dict[str, Any], *keys: str, scale: int = 1) -> int | None:
    amounts = [source[key] for key in keys if isinstance(source.get(key), int | float)]
    total: float = sum(amounts) * scale
    return round(total) if amounts and 0 <= total <= _LARGEST_AMOUNT else None
