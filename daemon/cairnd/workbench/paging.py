"""Pages that are bounded in bytes as well as in rows, and cost the same however deep they lie."""

import json
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import TypeVar

from cairnd.feature.models import Fields, Page, Paged, Row, bad_cursor
from cairnd.storage.connection import Snapshot

PAGE_BYTES = 8 << 20

R = TypeVar("R", bound=Row)
# A condition with a `?` is left out when its value is None. One without is left out when false.
SqlConditions = Mapping[str, object]

_TIME_CURSOR = re.compile(r"([^|]+)\|([0-9]{1,18})")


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
    def rows() -> Generator[Fields, None, None]:
        for conditions, values in map(where, stretches):
            sql = f"SELECT * FROM {model.table} WHERE {conditions} ORDER BY {order}"
            with closing(db.each(sql, values)) as stored:
                yield from (model.complete(db, row) for row in stored)

    with closing(rows()) as found:
        page = params.page(found, cursor_of, lambda row: len(json.dumps(row)), PAGE_BYTES)
    return Page(items=[*map(model.model_validate, page.items)], next_cursor=page.next_cursor)
