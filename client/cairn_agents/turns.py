"""One turn of an agent in a pipeline, as its command prints it."""

import re
from dataclasses import dataclass, field
from typing import Any

from cairn_common.characters import storable

LARGEST_AMOUNT = 10**12
NO_REASON = "it gave no reason"
# It goes back on a command line, where it must not pass for an option.
_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}")


@dataclass
class AgentOutput:
    reply: str = ""
    error: str | None = None
    session_id: str | None = None
    tokens: int | None = None
    # They count the whole conversation, and not only this turn.
    tokens_are_cumulative: bool = False
    context_tokens: int | None = None
    cost_micro_usd: int | None = None
    tool_calls: list[str] = field(default_factory=list)


def last_result(objects: list[dict[str, Any]]) -> dict[str, Any]:
    """A phase's own envelope can have a field `result` too, but it always has a `status`."""
    results = (
        each
        for each in reversed(objects)
        if "status" not in each and (each.get("type") == "result" or "session_id" in each)
    )
    return next(results, {})


def members(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str:
    return storable(value) if isinstance(value, str) else ""


def session_id(value: Any) -> str | None:
    return value if isinstance(value, str) and _SESSION_ID.fullmatch(value) else None


def total(source: Any, *keys: str, scale: int = 1) -> int | None:
    amounts = [n for key in keys if isinstance(n := members(source).get(key), int | float)]
    found: float = sum(amounts) * scale
    return round(found) if amounts and 0 <= found <= LARGEST_AMOUNT else None
