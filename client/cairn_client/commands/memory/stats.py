"""Show what Cairn did in this project in the last week.

It counts what agents were given and its tokens, at four bytes each; the claims that went stale and
who settled them; instructions kept; and calls denied.

Example:
  cairn stats
  cairn stats --since 2026-03-01
  cairn stats --since 30d
"""

from __future__ import annotations

import argparse
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from cairn_client.terminal.arguments import add_root, given, local_moment
from cairn_client.terminal.output import local_time, print_fields, print_table, show
from cairn_client.terminal.waiting import patient_client
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since", type=_moment, metavar="WHEN", help="a date or a time, or such as 12h, 30d or 4w"
    )
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    with patient_client() as cairn:
        show(args, cairn.stats.get(**given(root=args.root, since=args.since)), _print_stats)


def _moment(argument: str) -> str:
    count, unit = argument[:-1], argument[-1:]
    if count.isdecimal() and len(count) < 5 and unit in _HOURS:
        argument = (datetime.now() - timedelta(hours=int(count) * _HOURS[unit])).isoformat()
    return local_moment(argument)


def _print_stats(stats: typed.Stats) -> None:
    since = local_time(stats["since"])
    if (first := stats["counted_since"]) and first > stats["since"]:
        since += f" (the first count is of {local_time(first)})"
    times = sum(each["times"] for each in stats["given"])
    kept = [f"{n:,} by {_who(who)}" for who, n in stats["instructions_kept"].items()]
    settled = [
        f"{_claims(each)} {each['how']} by {_who(each['by'])}"
        if each["by"]
        else f"{_claims(each)} outside Cairn, as by a revert or a pull"
        for each in stats["settled"]
    ]
    print_fields(
        [
            ("since", since),
            ("given", f"{counted(stats['tokens'], 'token')} in {counted(times, 'message')}"),
            ("went stale", _claims(stats["went_stale"])),
            *(("" if at else "settled", line) for at, line in enumerate(settled or ["none"])),
            ("still stale", _claims(stats["still_stale"])),
            ("instructions kept", ", ".join(kept) or "none"),
            ("calls denied", f"{stats['calls_denied']:,}"),
        ]
    )
    if stats["given"]:
        print()
        print_table(
            ("times", "records", "tokens", "agent", "given as"),
            ((e["times"], e["records"], e["tokens"], e["agent"], e["how"]) for e in stats["given"]),
        )


def _claims(count: typed.StaleCount) -> str:
    if not count["records"]:
        return "none"
    return f"{counted(count['claims'], 'claim')} in {counted(count['records'], 'record')}"


def _who(name: str) -> str:
    return "you" if name == "user" else name
