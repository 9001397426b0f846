"""Values from a transcript's JSON, where any member may be absent or of an unexpected type."""

from datetime import UTC, datetime
from typing import Any

from cairn_common.characters import storable

_LAST_SECOND = 1e11  # As seconds this is in the year 5138, and as milliseconds in 1973.


def text_or_none(value: object) -> str | None:
    return storable(value) if isinstance(value, str) and value and not value.isspace() else None


def time_or_none(value: object) -> datetime | None:
    """From ISO 8601, Unix seconds or Unix milliseconds."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000 if value > _LAST_SECOND else value, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def members(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def total(usage: dict[str, Any], *keys: str) -> int:
    return sum(n for key in keys if isinstance(n := usage.get(key), int) and 0 <= n < 1 << 40)
