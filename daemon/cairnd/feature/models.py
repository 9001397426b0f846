"""Base classes for params and results."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Snapshot

T = TypeVar("T")
Fields = dict[str, Any]

# By pydantic's type of fault.
_PROBLEMS = {
    "missing": "is required",
    "extra_forbidden": "is not a known param",
    "model_type": "must be an object",
}


class Params(BaseModel):
    """Strict: "5" is not a number. `Field(description=...)` documents a param."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Result(BaseModel):
    model_config = ConfigDict(
        defer_build=True, json_schema_serialization_defaults_required=True, populate_by_name=True
    )


class Unvalidated(dict[str, Any], Generic[T]):
    """The fields of a T, where building it would be too slow. Tests must validate them instead."""


class Row(Result):
    """A result that can be read again by its key, so idempotency keeps the key and no content."""

    table: ClassVar[str]
    noun: ClassVar[str] = "row"
    key_field: ClassVar[str] = "id"
    # Fields that describe the call and not the row, such as a count of redactions.
    call_fields: ClassVar[tuple[str, ...]] = ()
    # True for a row that a result only lists in passing: a retry leaves it out once it is gone.
    is_incidental: ClassVar[bool] = False
    named: ClassVar[dict[str, type["Row"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Row.named.setdefault(cls.__name__, cls) is not cls:
            raise TypeError(f"receipts name rows by class, and two are called {cls.__name__}")

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        """The row's fields. Override it when they do not come from one row of `table`."""
        row = db.one(f'SELECT * FROM {cls.table} WHERE "{cls.key_field}" = ?', (key,))
        return row and cls.complete(db, row)

    @classmethod
    def complete(cls, db: Snapshot, row: Fields) -> Fields:
        """The fields for a row's columns. Override it to add to them."""
        return unpacked(row)

    @classmethod
    def load(cls, db: Snapshot, key: Any, **call_fields: Any) -> Self:
        fields = cls.fetch(db, key)
        if fields is None:
            raise NotFound(f"there is no {cls.noun} {key!r}")
        return cls.model_validate(fields | call_fields)


class Masked(Result):
    """Mixed into a `Row` that a write has just masked."""

    call_fields: ClassVar[tuple[str, ...]] = ("redactions",)

    redactions: int


class NoParams(Params):
    pass


class ById(Params):
    id: int


class Deleted(Result):
    deleted: bool = True


class Page(Result, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Paged(Params):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Field(description="The previous page's `next_cursor`.")] = None

    def after_id(self, default: int = 0) -> int:
        """The cursor of a list that pages by one integer."""
        if self.cursor is None:
            return default
        if not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 19):
            raise bad_cursor()
        return int(self.cursor)

    def page(
        self,
        rows: Iterable[T],
        cursor_of: Callable[[T], object],
        size_of: Callable[[T], int] = lambda _row: 0,
        most: int = 0,
    ) -> Page[T]:
        """It ends at the limit or at that total size. A row beyond shows that more follow."""
        items: list[T] = []
        size = 0
        for row in rows:
            size += size_of(row)
            if items and (len(items) == self.limit or size > most):
                return Page(items=items, next_cursor=str(cursor_of(items[-1])))
            items.append(row)
        return Page(items=items, next_cursor=None)


def unpacked(row: Fields) -> Fields:
    """The row with each `x_json` column parsed, as `x`."""
    return {
        name.removesuffix("_json"): value and json.loads(value) if name.endswith("_json") else value
        for name, value in row.items()
    }


def faults_in(error: ValidationError) -> list[tuple[str, str]]:
    """The place and the problem of each, in plain words and without the value."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False):
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
        faults.append((".".join(map(str, fault["loc"])), _PROBLEMS.get(fault["type"], problem)))
    return faults


def bad_cursor() -> InvalidParams:
    return InvalidParams("cursor", "pass the `next_cursor` of the previous page")


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC with milliseconds, as SQLite's `strftime('%Y-%m-%dT%H:%M:%fZ')` gives."""
    moment = (moment or datetime.now(UTC)).astimezone(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
