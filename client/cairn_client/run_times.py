"""How long a pipeline's run and its attempts took, for the terminal and for the report."""

from datetime import UTC, datetime

from cairn_client.api.typed import PhaseAttempt, PhaseDetail, RunDetail


def moment(text: str | None) -> float:
    """Seconds since the epoch; the present for a span that has not ended."""
    return (datetime.fromisoformat(text) if text else datetime.now(UTC)).timestamp()


def worked_until(detail: RunDetail, time: str | None) -> float:
    """Seconds since the run's start, without those in which it waited to be resumed."""
    pauses = sum(
        moment(each["resumed_at"]) - moment(each["ended_at"])
        for each in detail["resumptions"]
        if moment(each["resumed_at"]) <= moment(time)
    )
    return max(moment(time) - moment(detail["run"]["started_at"]) - pauses, 0)


def attempts_in_order(detail: RunDetail) -> list[tuple[PhaseDetail, PhaseAttempt]]:
    attempts = [(phase, each) for phase in detail["phases"] for each in phase["attempts"]]
    return sorted(attempts, key=lambda pair: pair[1]["started_at"])


def duration(start: str, end: str | None) -> str:
    return seconds_text(max(moment(end) - moment(start), 0))


def seconds_text(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
