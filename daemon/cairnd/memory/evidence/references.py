"""The ways in which a source names a piece of a file."""

import posixpath
import re
from typing import NamedTuple

from cairnd.code.span import Span as Span
from cairnd.memory.records.record import NOT_APPLICABLE, Source

FILE_TYPES = ("repository", "test")
LONGEST_REFERENCE = 1000

_NUMBER = "[0-9]{1,9}"
_COLUMN = f"(?:[:C]{_NUMBER})?"
_SPAN = rf"L?(?P<first>{_NUMBER}){_COLUMN}(?: ?(?:-|–|\.\.|to) ?L?(?P<last>{_NUMBER}){_COLUMN})?"
_REMARK = r"(?: \([^()]*\))?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(?P<path>[^:]+\.(?:jsonc?|ya?ml|toml))::(?P<key>.+)",
        rf"(?P<path>.+?)(?::|[# ](?=L)|[,:]? lines? ){_SPAN}{_REMARK}",
        rf"(?P<path>.+?) \(lines? {_SPAN}\)",
        r"(?P<path>.+?)::(?P<symbol>[^\[]+(?:(?<=operator)\[\])?)(?:\[.*\])?",
        r"(?P<path>.+?\.\w+) \((?P<symbol>.+)\)",
        r"(?P<path>.+?\.\w+)[:#](?P<symbol>[A-Za-z_][\w.-]*)",
        r"(?P<path>[^ ]+) \((?P<symbol>[\w.:#]+)\)",
    )
]
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)


class Reference(NamedTuple):
    path: str
    span: Span | None = None
    symbol: str | None = None

    def __str__(self) -> str:
        if self.symbol:
            return f"{self.path}::{self.symbol}"
        return f"{self.path}:{self.span}" if self.span else self.path


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def read_reference(root: str, text: str) -> Reference | None:
    """The path comes out relative to `root`, and begins with `..` or `/` when it is outside."""
    text = text.strip().strip("`").removeprefix(root + "/")
    if not 0 < len(text) <= LONGEST_REFERENCE or is_url(text) or text.upper() == NOT_APPLICABLE:
        return None
    if min(text) < " ":
        return None
    parts = next((found.groupdict() for form in _FORMS if (found := form.fullmatch(text))), {})
    path = posixpath.normpath(parts.get("path", text).strip("`").replace("\\", "/"))
    span = None
    if parts.get("first"):
        span = Span(*sorted([int(parts["first"]), int(parts["last"] or parts["first"])]))
    # `steps[0].run` is `steps.0.run`, and `[tool.ruff]` is `tool.ruff`.
    key = re.sub(r"""\[([0-9]+|"[^"]*"|'[^']*')\]""", r".\1", parts.get("key", ""))
    symbol = parts.get("symbol", key.strip("[]")).strip("` ")
    symbol = symbol if symbol.endswith("operator()") else symbol.removesuffix("()")
    return Reference(path.removeprefix(root + "/"), span, symbol or None)


def read_source(root: str, source: Source) -> Reference | None:
    return read_reference(root, source["reference"]) if source["type"] in FILE_TYPES else None
