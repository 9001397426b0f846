"""Finds what JSON can carry and SQLite cannot store unchanged."""

import math
from collections.abc import Iterable
from typing import Any

from cairn_common.characters import UNSTORABLE


class TooDeep(Exception):
    pass


class Unstorable(Exception):
    def __init__(self, fault: str, *path: str | int) -> None:
        self.fault = fault
        self.path = path
        self.place = ".".join(map(str, path))


def require_storable(container: dict[str, Any] | list[Any], levels: int) -> None:
    """For parsed JSON. The container itself is the first of its `levels`."""
    if levels < 1:
        raise TooDeep
    members: Iterable[tuple[str | int, Any]]
    if isinstance(container, dict):
        keys, members = "".join(container), container.items()
        if (not keys.isascii() or "\0" in keys) and scalar_fault(keys):
            raise Unstorable("a key holds a NUL or a lone surrogate")
    else:
        members = enumerate(container)
    for key, value in members:
        kind = type(value)
        # Every value of every request passes here, so plain text is let through without a call.
        if kind is str and value.isascii() and "\0" not in value:
            continue
        if kind is dict or kind is list:
            try:
                require_storable(value, levels - 1)
            except Unstorable as error:
                raise Unstorable(error.fault, key, *error.path) from None
        elif fault := scalar_fault(value):
            raise Unstorable(fault, key)


def scalar_fault(value: object) -> str | None:
    if isinstance(value, int):
        if not -(1 << 63) <= value < 1 << 63:
            return "does not fit in 64 bits; use a smaller number, or a string"
    elif isinstance(value, str):
        if found := UNSTORABLE.search(value):
            name = "a NUL" if found[0] == "\0" else "a lone surrogate"
            return f"holds {name} at character {found.start()}; remove it"
    elif isinstance(value, float) and not math.isfinite(value):
        return "is not a finite number (NaN or Infinity)"
    return None
