"""Reads a definition as far as it is well formed, so that one fault hides no other."""

from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import ValidationError

from cairnd.pipelines.rules.definitions import Definition, without_nulls
from cairnd.pipelines.rules.issues import DefinitionIssue, error, hint, warning

D = TypeVar("D", bound=Definition)


def read_leniently(model: type[D], raw: Any, where: str) -> tuple[D, list[DefinitionIssue]]:
    """As much of a definition as is well formed, and the faults of the rest."""
    if not isinstance(raw, dict):
        return model(), [error(where, "must be a JSON object")]
    raw, issues = without_nulls(raw), []
    try:
        value = model.model_validate(raw)
    except ValidationError as failure:
        for fault in failure.errors():
            issues.append(error(_path(where, *fault["loc"]), fault["msg"]))
            raw.pop(fault["loc"][0], None)
        value = model.model_validate(raw)
    return value, [*issues, *_unknown_keys(value, where)]


def _path(where: str, *parts: str | int) -> str:
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
    return (where + "".join(steps)).removeprefix(".")


def _unknown_keys(value: Any, where: str) -> Iterator[DefinitionIssue]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, _path(where, index))
    elif isinstance(value, Definition):
        keys = {field.alias or name: name for name, field in type(value).model_fields.items()}
        for key in value.model_extra or {}:
            yield warning(_path(where, key), f"unknown field, which has no effect{hint(key, keys)}")
        for key, name in keys.items():
            yield from _unknown_keys(getattr(value, name), _path(where, key))


def combine(
    of_shape: list[DefinitionIssue], of_meaning: Iterator[DefinitionIssue]
) -> list[DefinitionIssue]:
    """A malformed field was read as unset; that it is missing would be a second, false issue."""
    malformed = [issue.where for issue in of_shape if issue.level == "error"]
    if "" in malformed:
        return of_shape

    def overlap(one: str, other: str) -> bool:
        return one == other or one.startswith(f"{other}.") or other.startswith(f"{one}.")

    return of_shape + [
        issue for issue in of_meaning if not any(overlap(issue.where, bad) for bad in malformed)
    ]
