"""Pipeline runs and tokens by day.

Only names, times and amounts are taken from a run. Its request, replies, errors and gates' notes
may quote a conversation, so they never reach the templates.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any

from cairn_client import Client
from cairn_client.api import typed
from cairn_client.run_times import attempts_in_order, duration, seconds_text, worked_until
from cairn_client.terminal.listing import rows

DAYS = 30
MOST_RUNS = 20


def read_activity(cairn: Client, root: str) -> dict[str, Any]:
    today = datetime.now(UTC).date()
    days = [str(today - timedelta(days=back)) for back in reversed(range(DAYS))]
    imported: Counter[str] = Counter()
    for use in cairn.usage.tokens(root=root, days=DAYS)["items"]:
        imported[use["day"]] += use["input_tokens"] + use["output_tokens"]
    in_runs: Counter[str] = Counter()
    cost: Counter[str] = Counter()
    for run in rows(cairn, "runs.list", root=root, include_archived=True):
        if (day := run["started_at"][:10]) < days[0]:
            break
        in_runs[day] += run["total_tokens"]
        cost[day] += run["total_cost_micro_usd"]
    latest = cairn.runs.list(root=root, limit=MOST_RUNS)
    return {
        "days": [
            {"day": day, "conversations": imported[day], "pipelines": in_runs[day]}
            | {"tokens": imported[day] + in_runs[day], "cost": cost[day]}
            for day in days
        ],
        "runs": [_run(cairn.runs.get(id=run["id"])) for run in latest["items"]],
        "has_more_runs": latest["next_cursor"] is not None,
    }


def _run(detail: typed.RunDetail) -> dict[str, Any]:
    run = detail["run"]
    attempts = attempts_in_order(detail)
    seconds = worked_until(detail, run["ended_at"])
    return {
        "id": run["id"],
        "pipeline": run["pipeline_id"],
        "status": run["status"],
        "started_at": run["started_at"],
        "duration": seconds_text(seconds),
        "tokens": run["total_tokens"],
        "cost": run["total_cost_micro_usd"],
        "attempts": [_attempt(detail, *pair, max(seconds, 0.001)) for pair in attempts],
        "not_run": [phase["name"] for phase in detail["phases"] if not phase["attempts"]],
    }


def _attempt(
    detail: typed.RunDetail, phase: typed.PhaseDetail, attempt: typed.PhaseAttempt, seconds: float
) -> dict[str, Any]:
    ended_at = attempt["ended_at"] or detail["run"]["ended_at"]
    start = 100 * worked_until(detail, attempt["started_at"]) / seconds
    end = 100 * worked_until(detail, ended_at) / seconds
    return {
        "phase": phase["name"],
        "number": attempt["attempt"] if len(phase["attempts"]) > 1 else None,
        "owner": phase["owner"],
        "status": attempt["status"],
        "start_percent": round(min(start, 99), 2),
        "width_percent": round(max(end - start, 1), 2),
        "duration": duration(attempt["started_at"], ended_at),
        "tokens": attempt["tokens"],
        "cost": attempt["cost_micro_usd"],
        "gates": [
            {"name": gate["gate"], "passed": gate["passed"]}
            for gate in detail["gates"]
            if (gate["phase"], gate["attempt"]) == (phase["name"], attempt["attempt"])
        ],
    }
