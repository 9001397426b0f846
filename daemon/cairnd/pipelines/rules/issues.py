"""What is wrong with a definition, and how that is worded."""

import difflib
from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel


class DefinitionIssue(BaseModel):
    """An error blocks saving; a warning does not."""

    level: Literal["error", "warning"]
    where: str
    message: str


def error(where: str, message: str) -> DefinitionIssue:
    return DefinitionIssue(level="error", where=where, message=message)


def warning(where: str, message: str) -> DefinitionIssue:
    return DefinitionIssue(level="warning", where=where, message=message)


def has_errors(issues: list[DefinitionIssue]) -> bool:
    return any(issue.level == "error" for issue in issues)


def hint(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def unknown(what: str, name: str, known: Collection[str]) -> str:
    return f"unknown {what} {name!r}" + (hint(name, known) or f"; choose from {', '.join(known)}")
