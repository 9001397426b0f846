"""The actions that `cairn pipelines` and `cairn agents` share."""

import argparse
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cairn_client import Client
from cairn_client.api.typed import DefinitionIssue
from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import Actions, add_yes, confirm
from cairn_client.terminal.destination import add_output, write_output
from cairn_client.terminal.listing import rows
from cairn_client.terminal.output import json_text, note, print_json, show
from cairn_common.decoding import decode
from cairn_common.wording import counted


@dataclass(frozen=True)
class DefinitionKind:
    area: str
    noun: str
    key: str
    # For the actions' help.
    example: str
    on_import: str
    on_delete: str

    def all(self) -> list[dict[str, Any]]:
        with Client() as cairn:
            return list(rows(cairn, f"{self.area}.list"))

    def get(self, name: str) -> Any:
        with Client() as cairn:
            return cairn.call(f"{self.area}.get", {self.key: name})["value"]

    def print_one(self, args: argparse.Namespace) -> None:
        """Print one {noun}'s definition.

        Example:
          cairn {area} show {example}
        """
        print_json(self.get(args.name))

    def export(self, args: argparse.Namespace) -> None:
        """Print {area} as a JSON array that `import` reads.

        Example:
          cairn {area} export {example} > {area}.json
        """
        definitions = [self.get(name) for name in args.names] or self.all()
        write_output(args, [json_text(definitions), "\n"])

    def import_file(self, args: argparse.Namespace) -> int:
        """Save the {area} of a JSON file: all of them, or none if one has an error.

        {on_import}

        Example:
          cairn {area} import {area}.json
        """
        definitions = read_definitions(args.file)
        amount = counted(len(definitions), self.noun)
        with Client() as cairn:
            params = {self.area: definitions, "dry_run": args.dry_run}
            result = cairn.call(f"{self.area}.save_many", params)

        def summarise(_: object) -> None:
            print_issues(result["issues"])
            if not result["ok"]:
                note("Nothing was imported.")
            elif args.dry_run:
                note(f"No errors in {amount}.")
            else:
                note(f"Imported {amount}: {', '.join(result['saved'])}")

        show(args, result, summarise)
        return 0 if result["ok"] else 1

    def delete(self, args: argparse.Namespace) -> None:
        """Delete one {noun}. {on_delete}

        Example:
          cairn {area} delete {example}
        """
        self.get(args.name)
        confirm(args, f"Delete the {self.noun} {args.name}?")
        with Client() as cairn:
            result = cairn.call(f"{self.area}.delete", {self.key: args.name})
        show(args, result, lambda _: note(f"Deleted {args.name}."))

    def add_actions(self, actions: Actions) -> None:
        key, words = self.key.upper(), vars(self)
        actions.add("show", self.print_one, words).add_argument("name", metavar=key)
        importing = actions.add("import", self.import_file, words)
        exporting = actions.add("export", self.export, words)
        deleting = actions.add("delete", self.delete, words)
        importing.add_argument("file", metavar="FILE", help="a JSON file, or - for stdin")
        importing.add_argument("--dry-run", action="store_true", help="only report the issues")
        exporting.add_argument("names", nargs="*", metavar=key, help="default: all")
        add_output(exporting)
        deleting.add_argument("name", metavar=key)
        add_yes(deleting)


def read_definitions(file: str) -> list[Any]:
    """A file's array of definitions, or its only one."""
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    text, _, invalid_line = decode(data)
    if invalid_line:
        raise CairnError(f"{file}, line {invalid_line}: not UTF-8; save the file as UTF-8")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as fault:
        raise CairnError(f"{file} is not valid JSON: {fault}") from None
    return value if isinstance(value, list) else [value]


def about(definition: dict[str, Any], *fields: str) -> str:
    text = ": ".join(filter(None, map(definition.get, fields)))
    return f"(built in) {text}" if definition.get("builtin") else text


def print_issues(issues: Iterable[DefinitionIssue]) -> None:
    for issue in issues:
        note(": ".join(filter(None, (issue["level"], issue["where"], issue["message"]))))
