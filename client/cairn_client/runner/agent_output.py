"""Reads what an agent's command printed: its reply, its conversation's id, and what it spent."""

import json
from typing import Any

from cairn_agents import AGENTS
from cairn_agents.turns import AgentOutput
from cairn_client.runner.agent_commands import AgentCommand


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
    outputs = (agent.read_turn(objects) for agent in AGENTS.values())
    return next(filter(None, outputs), AgentOutput(reply=text))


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
