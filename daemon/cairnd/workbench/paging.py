"""Pages that are bounded in bytes as well as in rows, and cost the same however deep they lie."""

import json
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any, TypeVar

from cairnd.feature.models import Page, Paged, Row, bad_cursor
from cairnd.storage.connection import Snapshot

PAGE_BYTES = 8 << 20

R = TypeVar("R", bound=Row)
Fields = dict[str, Any]
# A condition with a `?` is left out when its value is None. One without is left out when false.
SqlConditions = Mapping[str, object]

_TIME_CURSOR = re.compile(r"([^|]+)\|([0-9]{1,18})")


class CompositeRow(Row):
    """A row that brings along rows of other tables, alone or in a page."""

    @classmethod
    def complete(cls, db: Snapshot, row: Fields) -> Fields:
        raise NotImplementedError

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> Fields | None:
        row = super().fetch(db, key)
        return row and cls.complete(db, row)


def page_by_id(
    db: Snapshot,
    params: Paged,
    model: type[R],
    filters: SqlConditions,
    *,
    newest_first: bool = False,
    column: str = "id",
) -> Page[R]:
    beyond = f"{column} {'<' if newest_first else '>'} ?"
    filters = {**filters, beyond: None if params.cursor is None else params.after_id()}
    order = f"{column} DESC" if newest_first else column
    return _page(db, params, model, [filters], order, lambda row: str(row[column]))


def page_by_time(
    db: Snapshot,
    params: Paged,
    model: type[R],
    filters: SqlConditions,
    column: str,
    newest_first: bool,
) -> Page[R]:
    """Ordered by `column`, then id."""
    beyond, direction = ("<", "DESC") if newest_first else (">", "ASC")
    stretches = [filters]
    if params.cursor is not None:
        cursor = _TIME_CURSOR.fullmatch(params.cursor)
        if cursor is None:
            raise bad_cursor()
        # Two seeks: with one row-value comparison SQLite walks every row that shares the time.
        stretches = [
            {**filters, f"{column} = ?": cursor[1], f"id {beyond} ?": int(cursor[2])},
            {**filters, f"{column} {beyond} ?": cursor[1]},
        ]
    order = f"{column} {direction}, id {direction}"
    return _page(db, params, model, stretches, order, lambda row: f"{row[column]}|{row['id']}")


def where(filters: SqlConditions) -> tuple[str, list[object]]:
    bound = {sql: value for sql, value in filters.items() if "?" in sql and value is not None}
    plain = [sql for sql, applies in filters.items() if "?" not in sql and applies]
    return " AND ".join([*bound, *plain]) or "1", list(bound.values())


def _page(
    db: Snapshot,
    params: Paged,
    model: type[R],
    stretches: list[SqlConditions],
    order: str,
    cursor_of: Callable[[Fields], str],
) -> Page[R]:
    rows: list[Fields] = []
    size = 0
    next_cursor = None
    with closing(_rows(db, model.table, stretches, order)) as found:
        for stored in found:
            row = model.complete(db, stored) if issubclass(model, CompositeRow) else stored
            size += len(json.dumps(row))
            if rows and (len(rows) == params.limit or size > PAGE_BYTES):
                next_cursor = cursor_of(rows[-1])
                break
            rows.append(row)
    return Page(items=[model.model_validate(row) for row in rows], next_cursor=next_cursor)


def _rows(
    db: Snapshot, table: str, stretches: list[SqlConditions], order: str
) -> Generator[Fields, None, None]:
    for filters in stretches:
        conditions, values = where(filters)
        sql = f"SELECT * FROM {table} WHERE {conditions} ORDER BY {order}"
        with closing(db.execute(sql, values)) as cursor:
            names = [column[0] for column in cursor.description]
            yield from (dict(zip(names, row, strict=True)) for row in cursor)
