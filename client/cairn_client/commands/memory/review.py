"""Go through the stale records, and settle each with one key.

It shows the claims, the diff and the commits behind it. Then k keeps the record and pins it to the
code as it is now, e opens it in your editor and then keeps it, s supersedes it with a new record,
r retires it, n skips it and q quits. Keeping asks you to correct a contradicted claim. The key a
keeps every record whose code changed only away from its claims. Without a terminal it only prints
the queue.

Example:
  cairn review
  cairn review --since origin/main
  cairn review src/net --json
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

from cairn_client import Client
from cairn_client.commands.memory._changes import print_changes, summary_of
from cairn_client.commands.memory._display import (
    INDENT,
    claim_lines,
    diff_lines,
    headline,
    nearby,
    print_wrapped,
    source_line,
)
from cairn_client.errors import Conflict, InvalidParams, NotFound, Refused
from cairn_client.records import cause_lines, resolve_reference
from cairn_client.terminal.arguments import add_root, given
from cairn_client.terminal.keys import read_key, read_line
from cairn_client.terminal.output import note, one_line, print_json, safe, styled
from cairn_client.terminal.waiting import patient_client
from cairn_common.record_view import RecordView, Source, fate_text, unreadable_text
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

MOST_RECORDS = 1000
DIFF_LINES = 30
KEYS = {"k": "keep", "e": "edit", "s": "supersede", "r": "retire", "n": "skip", "q": "quit"}


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("files", nargs="*", metavar="FILE", help="only these records, or those citing this code")
    option("--since", metavar="REV", help="show what this branch does to the claims, since REV")
    option("-n", "--limit", type=int, default=MOST_RECORDS, metavar="N", help="at most N records")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty() and not args.json
    paths = given(paths=[*map(os.path.abspath, args.files)] or None)
    with patient_client() as cairn:
        if args.since is not None:
            left_open = _show_branch(
                cairn.memory.check(root=args.root, since=args.since, **paths), args
            )
            if not (left_open and is_interactive):
                return
            paths = {"ids": left_open}
        queue = cairn.memory.review(
            root=args.root, limit=args.limit, details=not is_interactive, **paths
        )
        if args.json:
            print_json(queue)
            return
        if is_interactive:
            outcomes = _go_through(cairn, queue)
        else:
            outcomes = Counter()
            for number, record in enumerate(queue["items"], 1):
                _print_record(record, f"{number}/{queue['total']}", most=None)
    if left := queue["total"] - outcomes.total():
        summary = f"{counted(left, 'stale record')} left."
    else:
        summary = "No record is stale." if not paths else "No record there is stale."
    done = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    print(flush=True, end="\n" if queue["items"] else "")
    note(f"{done}. {summary}" if done else summary)
    if moved := queue["moved"]:
        note(f"The code of {counted(len(moved), 'record')} only moved: `cairn reaffirm --moved`.")
    if not is_interactive and (away := len(queue["elsewhere"])):
        note(f"{counted(away, 'record')} only changed elsewhere: `cairn reaffirm --elsewhere`.")
    if queue["unchecked"]:
        note(f"{counted(queue['unchecked'], 'source')} left unchecked; see `cairn check`.")
    if queue.get("unreadable"):
        note(unreadable_text(queue["unreadable"], one_line))


def _show_branch(report: typed.MemoryReport, args: argparse.Namespace) -> list[str]:
    """Returns the files of the records that are left to settle."""
    changes = report["changes"] or []
    if args.json:
        print_json(report)
        return []
    print_changes(changes[: args.limit])
    for dead in report["mentions"]:
        print(f"{nearby(dead['file'], dead['line'])}: {one_line(fate_text(dead))}", flush=True)
    note("\n".join([summary_of(changes), *report["limitations"]]))
    stale = (found for found in report["evidence"] if found["impact"])
    return [*dict.fromkeys(found["file"] for found in stale)]


def _go_through(cairn: Client, queue: typed.ReviewQueue) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    # Those that are still to come, and that the key `a` would settle.
    elsewhere = [each for each in queue["items"] if each["impact"] == "elsewhere"]
    settled: set[str] = set()
    for number, listed in enumerate(queue["items"], 1):
        if listed["file"] in settled:
            continue
        try:
            # The code and the record may have been edited while earlier ones were read.
            again = cairn.memory.review(root=queue["root"], ids=[listed["file"]])["items"]
        except NotFound:
            again = []
        outcome, position = "settled meanwhile", f"{number}/{queue['total']}"
        while again:
            outcome = _Decision(cairn, queue["root"], again[0]).ask(position, len(elsewhere))
            if outcome != "all":
                break
            settled = _keep_all(cairn, queue["root"], elsewhere)
            outcomes.update(["kept"] * len(settled))
            elsewhere = []
            if listed["file"] in settled:
                break
        elsewhere = [each for each in elsewhere if each is not listed]
        if outcome == "quit":
            break
        if outcome not in ("skipped", "all"):
            outcomes[outcome] += 1
    return outcomes


def _keep_all(cairn: Client, root: str, records: list[typed.StaleRecord]) -> set[str]:
    kept = set()
    for record in records:
        try:
            cairn.memory.reaffirm(root=root, id=record["file"], only_elsewhere=True)
            kept.add(record["file"])
        except (Conflict, InvalidParams, NotFound, Refused) as error:
            note(error)
    return kept


class _Decision:
    """Each action returns its outcome, or None when the user backed out."""

    def __init__(self, cairn: Client, root: str, record: typed.StaleRecord) -> None:
        self._memory, self._root, self._record = cairn.memory, root, record
        self._hash = record["content_hash"]

    def ask(self, position: str, elsewhere: int) -> str:
        is_cut = _print_record(self._record, position, DIFF_LINES)
        keys = KEYS | ({"d": "whole diff"} if is_cut else {})
        keys |= {"a": f"keep all {elsewhere} changed elsewhere"} if elsewhere else {}
        actions = {"k": self._keep, "e": self._edit, "s": self._supersede, "r": self._retire}
        while (key := read_key(keys)) not in "nqa":
            if key == "d":
                _print_record(self._record, position, most=None)
                continue
            try:
                if outcome := actions[key]():
                    return outcome
            except (Conflict, InvalidParams, NotFound, Refused, OSError) as error:
                note(error)
        return {"q": "quit", "a": "all", "n": "skipped"}[key]

    def _keep(self) -> str | None:
        places: dict[str, str] = {}
        answers: dict[str, Any] = {"corrections": {}}
        while True:
            try:
                self._memory.reaffirm(**self._which(), references=places, **answers)
                return "corrected" if answers["corrections"] else "kept"
            except Conflict as refusal:
                if ordinals := refusal.data.get("contradicted"):
                    note(refusal)
                    asked = (
                        f"Claim {ordinals[0]} should say? (! and why it holds; Enter to go back) "
                    )
                    if not (text := read_line(asked)):
                        return None
                    if text.startswith("!"):
                        answers["overrule"] = text[1:].strip()
                    else:
                        answers["corrections"][str(ordinals[0])] = text
                    continue
                if not (source_id := refusal.data.get("source_id")):
                    raise
                note(refusal.data["reason"])
                guess = refusal.data["guess"]
            hint = f"y for {one_line(guess)}; " if guess else ""
            if not (place := read_line(f"Where is it now? ({hint}Enter to go back) ")):
                return None
            is_guess = guess and place == "y"
            places[source_id] = guess if is_guess else resolve_reference(place, os.getcwd())

    def _edit(self) -> str | None:
        editor = shlex.split(os.getenv("VISUAL") or os.getenv("EDITOR") or "vi")
        if subprocess.run([*editor, self._record["file"]]).returncode:
            note("The editor failed, so the record was not pinned.")
            return None
        edited = self._memory.get(root=self._root, id=self._record["file"])
        was_changed, self._hash = edited["content_hash"] != self._hash, edited["content_hash"]
        if edited["problems"]:
            note("line {line}: {reason}; {fix}".format_map(edited["problems"][0]))
        elif was_changed:
            return self._keep() and "edited"
        return None

    def _supersede(self) -> str | None:
        """The new record cites what the old one did, where that is now."""
        if not (title := read_line("What is true now? (Enter to go back) ")):
            return None
        places = []
        for lost in self._memory.successor_sources(root=self._root, id=self._record["file"])[
            "lost"
        ]:
            if not (guess := lost["guess"]):
                note(f"The cited code is gone: {one_line(lost['reference'])}")
            elif read_line(f"Should it cite {one_line(guess)}? (y, or Enter for no) ") == "y":
                places.append(guess)
        content = given(title=title, same_sources=True, sources=places or None)
        successor = self._memory.supersede(**self._which(), **content)
        print(f"Superseded by {one_line(successor['id'])}")
        for each in RecordView(successor).sources:
            print(f"{INDENT}source {source_line(each)}")
        return "superseded"

    def _retire(self) -> str:
        self._memory.update(**self._which(), status="superseded")
        return "retired"

    def _which(self) -> dict[str, Any]:
        return {"root": self._root, "id": self._record["file"], "expected_hash": self._hash}


def _print_record(record: typed.StaleRecord, position: str, most: int | None) -> bool:
    """Returns whether a diff was cut."""
    print(f"\n{styled(position, 'cyan')} {headline(RecordView(record))}")
    print(styled(INDENT + nearby(record["file"]), "dim"))
    for claim in RecordView(record).worst_first():
        said, *changes = claim_lines(claim)
        print_wrapped(said)
        print(*(f"{INDENT}{line}\n" for line in changes), sep="", end="")
    were_cut = [_print_source(source, most) for source in record["sources"]]
    return any(were_cut)


def _print_source(source: typed.StaleSource, most: int | None) -> bool:
    view = Source.of(source)
    print(f"\n{INDENT}{source_line(view)}")
    for line in cause_lines(source):
        print(styled(INDENT + one_line(line), "dim"))
    lines = diff_lines(view)
    if source["new"] and not source["old"]:
        lines += ["It now reads:", *safe(source["new"]["text"]).split("\n")]
    for line in lines[:most]:
        print(INDENT + line)
    if rest := len(lines) - len(lines[:most]):
        print(styled(f"{INDENT}and {counted(rest, 'more line')}", "dim"))
    return bool(rest)
