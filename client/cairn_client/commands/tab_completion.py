"""Answers a shell's Tab, from the commands' own parsers."""

import argparse
import os
from collections.abc import Callable
from itertools import islice
from typing import Any

from argcomplete.completers import DirectoriesCompleter, FilesCompleter
from argcomplete.finders import CompletionFinder

from cairn_client import CairnError, Client
from cairn_client.commands import catalog
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import one_line

PATIENCE_SECONDS = 3.0
MOST_RECORDS = 10_000
FILE_METAVARS = {"FILE", "FILE[:LINE]", "PATH", "PATH[:LINE]", "REF"}
FOLDER_METAVARS = {"DIR", "OLD", "NEW"}

# Each word, with its description.
Offers = dict[str, str]
Lookup = Callable[[Client, str], Offers]


def complete() -> None:
    """Writes the offers where the shell's script reads them, and ends the process."""
    typed = os.environ.get("COMP_LINE", "").split()
    # Only the command that is being typed is imported, once it is known.
    named = [word for word in typed[1:3] if catalog.area_of(word)][:1]
    is_whole = len(typed) > 2 or os.environ.get("COMP_LINE", "").endswith(" ")
    parser = argparse.ArgumentParser("cairn")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers()
    for name in named if named and is_whole else catalog.names():
        command = catalog.parser_for(name)
        for below in catalog.parsers_below(command):
            _prepare(below, is_about_records=catalog.area_of(name) == "memory")
        summary = catalog.summary_of(command).replace("%", "%%")
        commands.add_parser(name, help=summary, parents=[command], add_help=False)
    CompletionFinder()(parser, always_complete_options=False)


def _prepare(parser: argparse.ArgumentParser, is_about_records: bool) -> None:
    for action in catalog.arguments_of(parser):
        action.type = None  # `text_or_stdin` would read stdin, and so hang the shell.
        if action.choices is None and action.nargs != 0:
            vars(action)["completer"] = _completer_for(str(action.metavar), is_about_records)


def _completer_for(metavar: str, is_about_records: bool) -> Callable[..., Any]:
    if metavar in FILE_METAVARS:
        return FilesCompleter()
    if metavar in FOLDER_METAVARS:
        return DirectoriesCompleter()
    if metavar == "ID" and is_about_records:
        return _from_daemon(_records)
    if metavar in _LOOKUPS:
        return _from_daemon(_LOOKUPS[metavar])
    return lambda **_: []


def _from_daemon(lookup: Lookup) -> Callable[..., Offers]:
    """A Tab never starts the daemon, and waits only briefly for it."""

    def offers(parsed_args: argparse.Namespace, **_: object) -> Offers:
        root = os.path.abspath(os.path.expanduser(getattr(parsed_args, "root", None) or "."))
        try:
            with Client(start=False, timeout=PATIENCE_SECONDS) as cairn:
                found = lookup(cairn, root) if cairn.places.is_locked() else {}
        except (CairnError, OSError):
            return {}
        return {word: one_line(about) for word, about in found.items() if word.isprintable()}

    return offers


def _records(cairn: Client, root: str) -> Offers:
    records = islice(rows(cairn, "memory.list", root=root), MOST_RECORDS)
    return {record["id"]: record["title"] for record in records}


def _methods(cairn: Client, _root: str) -> Offers:
    methods = cairn.rpc.discover()["methods"]
    return {method["name"]: method["description"].partition("\n")[0] for method in methods}


def _topics(cairn: Client, _root: str) -> Offers:
    return dict.fromkeys(cairn.rpc.discover()["x-topics"], "")


def _pipelines(cairn: Client, _root: str) -> Offers:
    return {pipeline["id"]: "" for pipeline in cairn.call("pipelines.list")["items"]}


_LOOKUPS: dict[str, Lookup] = {"METHOD": _methods, "TOPIC": _topics, "PIPELINE": _pipelines}
