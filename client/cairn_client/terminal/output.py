"""Printing. Data goes to stdout and the rest to stderr; stored text never reaches them raw."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from cairn_common.characters import UNSAFE
from cairn_common.characters import one_line as one_line
from cairn_common.characters import safe as safe
from cairn_common.wording import shortened

T = TypeVar("T")

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def styled(text: object, *styles: str) -> str:
    """`safe` text, in colour when stdout is a terminal and `NO_COLOR` is unset."""
    if not styles or not uses_colour():
        return safe(text)
    return f"\x1b[{';'.join(str(_STYLES[style]) for style in styles)}m{safe(text)}\x1b[0m"


def uses_colour() -> bool:
    return sys.stdout.isatty() and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"


def terminal_width() -> int | None:
    """None when stdout is not a terminal, and so nothing should be cut or wrapped."""
    return (os.get_terminal_size().columns or 80) if sys.stdout.isatty() else None


def note(message: object) -> None:
    print(safe(message), file=sys.stderr)


def print_json(value: object, indent: int | None = 2) -> None:
    print(json_text(value, indent), flush=True)


def json_text(value: object, indent: int | None = 2) -> str:
    """JSON that stdout can carry and a terminal can show."""
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"
    text = json.dumps(value, indent=indent, ensure_ascii=not is_utf8)
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show(args: argparse.Namespace, result: T, for_people: Callable[[T], object]) -> None:
    """Print the result as JSON under `--json`, and otherwise let `for_people` print it."""
    if args.json:
        print_json(result)
    else:
        for_people(result)


def print_fields(fields: Iterable[tuple[str, Any]]) -> None:
    """Aligned `name  value` lines, leaving out what is None."""
    present = [(name, value) for name, value in fields if value is not None]
    width = max((len(name) for name, _ in present), default=0)
    for name, value in present:
        print(styled(name.ljust(width), "dim"), "", safe(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns. On a terminal the last one is cut to fit, so put long text there."""
    cells = [["" if cell is None else one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    room = terminal_width()
    for number, row in enumerate([[*map(str.upper, headings)], *cells]):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        line = shortened(line, room) if room else line
        print(styled(line, "dim") if number == 0 else line)


def local_time(moment: str, form: str = "%Y-%m-%d %H:%M") -> str:
    from datetime import datetime

    try:
        return datetime.fromisoformat(moment).astimezone().strftime(form)
    except (ValueError, OverflowError):
        return moment


def dollars(micro_usd: int | None) -> str:
    if micro_usd is None:
        return "unknown"
    whole, fraction = divmod(micro_usd, 1_000_000)
    return f"${whole:,}.{f'{fraction:06}'.rstrip('0'):0<2}"


def rounded_dollars(micro_usd: int) -> str:
    """For a crowded line, where nothing spent takes no room."""
    if not micro_usd:
        return ""
    return f"${micro_usd / 1e6:.2f}" if micro_usd >= 10_000 else f"${micro_usd / 1e6:.4f}"
