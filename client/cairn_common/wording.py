"""Counts, lists and long texts, as messages give them."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int = 8, separator: str = ", ") -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def shortened(text: str, most: int) -> str:
    """At most so many characters, the last of which shows a cut."""
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"
