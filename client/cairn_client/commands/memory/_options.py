"""Options that several memory commands share."""

import argparse
import os
from typing import Any

from cairn_client.records import KINDS, PREDICATES, STATUSES, new_claims, new_relation, new_sources
from cairn_client.terminal.arguments import UsageError, add_root, given

_AUDIENCES = {
    "team": "for the team, in the repository",
    "personal": "for you, in this project and its worktrees",
    "global": "for you, everywhere",
}


def add_place(parser: argparse.ArgumentParser) -> None:
    """`--root`, or the `--memory-root` that the `.agent-memory` scripts take."""
    either = parser.add_mutually_exclusive_group()
    add_root(either)
    either.add_argument("--memory-root", metavar="DIR", help="the .agent-memory folder itself")


def place(args: argparse.Namespace) -> str:
    if args.memory_root is None:
        return str(args.root)
    folder: str = os.path.abspath(args.memory_root)
    if os.path.basename(folder) != ".agent-memory" or not os.path.isdir(folder):
        raise UsageError(f"--memory-root must be a folder named .agent-memory, and not {folder}")
    return os.path.dirname(folder)


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kind", action="append", choices=(*KINDS, "note"), help="only this kind")
    parser.add_argument("--status", action="append", choices=STATUSES, help="only this status")
    parser.add_argument("--tag", action="append", help="only records with this tag")
    parser.add_argument("--min-confidence", type=int, metavar="N", help="from 0 to 100")


def filters(args: argparse.Namespace) -> dict[str, Any]:
    return given(
        kind=args.kind, status=args.status, tags=args.tag, min_confidence=args.min_confidence
    )


def add_question(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("words", nargs="+", metavar="QUERY")
    option("-n", "--limit", type=int, metavar="N", help="at most this many records (default: 10)")
    option("--max-tokens", type=int, metavar="N", help="a budget for the packet")
    add_filters(parser)


def question(args: argparse.Namespace) -> dict[str, Any]:
    query = " ".join(args.words)
    return given(query=query, limit=args.limit, max_tokens=args.max_tokens) | filters(args)


def add_content(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("-c", "--claim", action="append", metavar="TEXT", help="a claim; give it once for each")
    option(
        "-q", "--quote", action="append", metavar="[N=]CODE", help="cited code that shows claim N"
    )
    option(
        "-s",
        "--source",
        action="append",
        metavar="REF",
        help="path, path:12-30, path::symbol or a URL",
    )
    option("--command", action="append", metavar="TEXT", help="a command, as a source; never run")
    option("--kind", choices=KINDS, help="what sort of record it is")
    option("--tag", action="append", help="a tag; give it once for each")
    option("--confidence", type=int, metavar="N", help="from 0 to 100")
    option(
        "--relation",
        action="append",
        metavar="PREDICATE:ID",
        help=f"a link to another record: {', '.join(PREDICATES)}",
    )
    add_root(parser)


def content(args: argparse.Namespace, title: str | None = None) -> dict[str, Any]:
    try:
        claims = new_claims(args.claim, args.quote, title)
    except ValueError as error:
        raise UsageError(str(error)) from None
    return given(
        root=args.root,
        claims=claims,
        sources=new_sources(args.root, args.source, args.command),
        kind=args.kind,
        tags=args.tag and [name for tag in args.tag for name in tag.split(",") if name.strip()],
        confidence=args.confidence,
        relations=args.relation and [*map(_relation, args.relation)],
    )


def add_audience(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    either = parser.add_mutually_exclusive_group(required=required)
    for audience, meaning in _AUDIENCES.items():
        either.add_argument(
            f"--{audience}", dest="audience", action="store_const", const=audience, help=meaning
        )


def add_standing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--always", action="store_true", help="an instruction for every agent")
    parser.add_argument(
        "--path", action="append", metavar="GLOB", help="with --always: only for these files"
    )
    add_audience(parser)


def standing(args: argparse.Namespace) -> dict[str, Any]:
    # A path that exists is read from here, like a source. Any other is a glob for the checkout.
    places = {path: os.path.join(args.root, path) for path in args.path or ()}
    paths = [os.path.realpath(full) if os.path.exists(full) else p for p, full in places.items()]
    return given(always=args.always or None, paths=paths or None, audience=args.audience)


def record_name(name: str) -> str:
    """An id, or the path of a record's file."""
    is_file = name.lower().endswith((".md", ".markdown")) and os.path.isfile(name)
    return os.path.abspath(name) if is_file else name


def _relation(text: str) -> dict[str, str]:
    if (relation := new_relation(text)) is None:
        raise UsageError(f"--relation takes PREDICATE:ID, with one of {', '.join(PREDICATES)}")
    return relation
