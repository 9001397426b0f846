"""Kinds of value that several of the workbench's params share."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cairnd.feature.models import ById, timestamp

# Leaves room in a frame for the rest of a request, so whatever is stored can be read and imported.
CONTENT_BYTES = 30 << 20
_LONGEST_ESCAPE = 12
TITLE_LENGTH = 500


def _fitting_a_frame(text: str) -> str:
    if len(text) * _LONGEST_ESCAPE > CONTENT_BYTES and len(json.dumps(text)) > CONTENT_BYTES:
        raise ValueError(f"must take at most {CONTENT_BYTES >> 20} MiB as JSON; split it")
    return text


def _as_timestamp(value: object) -> str:
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        if isinstance(value, int | float) and not isinstance(value, bool):
            return timestamp(datetime.fromtimestamp(value, UTC))
    except (ValueError, OverflowError, OSError):
        pass
    raise ValueError("must be a time such as 2026-03-01T10:02:00Z, a date, or Unix seconds")


Name = Annotated[str, Field(min_length=1, max_length=200)]
Title = Annotated[str, Field(min_length=1, max_length=TITLE_LENGTH)]
FilePath = Annotated[str, Field(min_length=1, max_length=4096)]
Note = Annotated[str, Field(max_length=100_000)]
Content = Annotated[str, AfterValidator(_fitting_a_frame)]
MessageText = Annotated[str, Field(min_length=1), AfterValidator(_fitting_a_frame)]
Count = Annotated[int, Field(ge=0, le=2**53)]
StepStatus = Literal["succeeded", "failed", "denied", "cancelled"]
Time = Annotated[str, BeforeValidator(_as_timestamp)]
Mode = Literal["supervised", "semi_autonomous", "full_autonomous"]
Decider = Literal["user", "rule", "system"]
Scope = Annotated[
    FilePath | None,
    Field(description="Any absolute path inside the project that it belongs to; else global."),
]
ScopeFilter = Annotated[
    FilePath | None, Field(description="Only those of the project that holds this absolute path.")
]


class UpdateParams(ById):
    """Params of an update: what is left out stays, and null clears a field that may be empty."""

    clearable: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _refuse_null(self) -> Self:
        for name, value in self.changes().items():
            if value is None and name not in self.clearable:
                raise ValueError(f"{name} cannot be null; leave it out to keep its value")
        return self

    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"id", "token"})


def seconds_from_now(seconds: float) -> str:
    return timestamp(datetime.now(UTC) + timedelta(seconds=seconds))


def seconds_since(moment: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
