"""Calling a method and showing what it returns: rows, pages of rows, and tables of them."""

import argparse
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cairn_client import Client
from cairn_client.terminal.arguments import confirm, given
from cairn_client.terminal.output import (
    dollars,
    local_time,
    note,
    print_fields,
    print_json,
    print_table,
    show,
)
from cairn_client.terminal.waiting import patient_client
from cairn_common.wording import counted

DEFAULT_LIMIT = 50
PAGE_ROWS = 1000

Row = dict[str, Any]
# Headings, each with the key to show or a function of the row.
Columns = Mapping[str, str | Callable[[Row], object]]


def add_limit(parser: argparse.ArgumentParser, default: int = DEFAULT_LIMIT) -> None:
    parser.add_argument(
        "-n",
        "--limit",
        type=_row_count,
        default=default,
        metavar="N",
        help=f"show at most N; 0 shows all (default: {default})",
    )


def list_by_default(command: argparse.ArgumentParser, listing: argparse.ArgumentParser) -> None:
    """Give the `list` action its limit, and let the bare command stand for it."""
    add_limit(listing)
    command.set_defaults(default_action="list")


def pages(cairn: Client, method: str, params: Row) -> Iterator[Row]:
    cursor = None
    while True:
        page = cairn.call(method, given(**params, cursor=cursor))
        yield page
        if (cursor := page["next_cursor"]) is None:
            return


def rows(cairn: Client, method: str, **params: Any) -> Iterator[Row]:
    for page in pages(cairn, method, {"limit": PAGE_ROWS} | params):
        yield from page["items"]


def first_rows(method: str, limit: int, params: Row, keys: tuple[str, ...] = ("items",)) -> Row:
    """Up to `limit` rows under each key, however many of the daemon's pages that takes."""
    lists: dict[str, list[Row]] = {key: [] for key in keys}
    count = 0
    page: Row = {}
    with patient_client() as cairn:
        while not page or (page["next_cursor"] and count != limit):
            wanted = min(limit - count, PAGE_ROWS) if limit else PAGE_ROWS
            page = cairn.call(method, given(**params, limit=wanted, cursor=page.get("next_cursor")))
            lists = {key: rows + page[key] for key, rows in lists.items()}
            count = max(map(len, lists.values()))
    return page | lists


def show_list(args: argparse.Namespace, method: str, columns: Columns, **params: Any) -> None:
    page = first_rows(method, args.limit, params)
    if args.json:
        print_json(page)
    elif not page["items"]:
        note(f"No {method.partition('.')[0].replace('_', ' ')} found.")
    else:
        print_rows(columns, page["items"])
        note_more(page)


def note_more(page: Row) -> None:
    if page["next_cursor"]:
        note("There are more; --limit 0 shows all.")


def print_rows(columns: Columns, items: list[Row]) -> None:
    def cell(row: Row, column: str | Callable[[Row], object]) -> object:
        return _shown(column, row[column]) if isinstance(column, str) else column(row)

    print_table(list(columns), ([cell(row, each) for each in columns.values()] for row in items))


def print_row(row: Row) -> None:
    print_fields(
        (name.removesuffix("_micro_usd").replace("_", " "), _shown(name, value))
        for name, value in row.items()
        if not isinstance(value, list | dict) and name != "redactions"
    )


def show_call(
    args: argparse.Namespace,
    method: str,
    params: Row,
    for_people: Callable[[Row], object] = print_row,
) -> None:
    with patient_client() as cairn:
        result = cairn.call(method, params)
    show(args, result, for_people)
    if result.get("redactions"):
        note(f"Masked {counted(result['redactions'], 'credential')}.")


def delete_confirmed(
    args: argparse.Namespace, area: str, describe: Callable[[Row], str], **params: Any
) -> None:
    with Client() as cairn:
        described = describe(cairn.call(f"{area}.get", {"id": args.id}))
    confirm(args, f"Delete {described}?")
    show_call(args, f"{area}.delete", given(id=args.id, **params), lambda _: note("Deleted."))


def project_name(row: Row) -> str:
    return os.path.basename(row.get("project") or row.get("workspace_root") or "") or "-"


def _shown(name: str, value: Any) -> object:
    if value is None:
        return None
    if name.endswith("_micro_usd"):
        return dollars(value)
    return local_time(value) if name.endswith("_at") else value


def _row_count(argument: str) -> int:
    if not argument.isdecimal():
        raise argparse.ArgumentTypeError("must be 0 or more")
    return int(argument)
