"""Say that records still hold, and pin them to the code as it is now.

It follows code that has moved or changed. Where it cannot tell what became of the cited lines, it
refuses, and --at says where they are. It also refuses a claim that the code now contradicts.

Example:
  cairn reaffirm fact-retries-back-off decision-use-sqlite
  cairn reaffirm fact-retries-back-off --at source-1=src/http/retry.py:8-26
  cairn reaffirm fact-retries-back-off --correct "2=The delay is capped at 60 s."
  cairn reaffirm --moved --elsewhere
"""

import argparse
import shlex

from cairn_client.commands.memory._display import INDENT, print_written, source_line
from cairn_client.commands.memory._options import record_name
from cairn_client.errors import Conflict, InvalidParams, NotFound, Refused
from cairn_client.records import corrections_of, resolve_reference
from cairn_client.terminal.arguments import UsageError, add_root, given
from cairn_client.terminal.output import note, print_json
from cairn_client.terminal.waiting import patient_client
from cairn_common.record_view import RecordView
from cairn_common.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("id", nargs="*", metavar="ID", help="a record's id, the start of one, or its file")
    option("--at", action="append", metavar="SOURCE=REF", help="point this source somewhere else")
    option("--correct", action="append", metavar="N=TEXT", help="new text for claim N")
    option("--overrule", metavar="REASON", help="why a contradicted claim still holds; it is kept")
    option("--elsewhere", action="store_true", help="all whose code changed only away from claims")
    option("--moved", action="store_true", help="all the records whose code has only moved")
    add_root(parser)


def _again(args: argparse.Namespace, name: str, option: str, value: str) -> str:
    """The command with one more answer. Without the earlier ones, it would be refused for those."""
    answers = [("--at", each) for each in args.at or ()]
    answers += [("--correct", each) for each in args.correct or ()]
    by_subject = {
        (flag, text.partition("=")[0]): text for flag, text in [*answers, (option, value)]
    }
    words = [word for (flag, _), text in by_subject.items() for word in (flag, text)]
    return shlex.join(["cairn", "reaffirm", name, *words])


def run(args: argparse.Namespace) -> int:
    if bool(args.id) == (args.moved or args.elsewhere):
        raise UsageError("name the records, or else give --moved or --elsewhere")
    for option in ("at", "correct", "overrule"):
        if getattr(args, option) and len(args.id) != 1:
            raise UsageError(f"--{option} goes with one record")
    try:
        corrections = corrections_of(args.correct)
    except ValueError as error:
        raise UsageError(str(error)) from None
    references = {}
    for source_id, equals, reference in (at.partition("=") for at in args.at or ()):
        if not equals:
            raise UsageError("--at takes SOURCE=REF, such as source-1=src/app.py:8-26")
        references[source_id] = resolve_reference(reference, args.root)
    params = given(
        root=args.root, references=references, corrections=corrections, overrule=args.overrule
    )
    if not args.id:
        params["only_elsewhere" if args.elsewhere else "unless_stale"] = True
    written, failures = [], []
    with patient_client() as cairn:
        names = [*map(record_name, args.id)]
        if not args.id:
            queue = cairn.memory.review(root=args.root, limit=0)
            names += queue["moved"] if args.moved else []
            names += queue["elsewhere"] if args.elsewhere else []
            if not names:
                note(f"No record's code has only {'moved' if args.moved else 'changed elsewhere'}.")
            if queue["unchecked"]:
                failures.append(
                    f"{counted(queue['unchecked'], 'source')} left unchecked; see `cairn check`"
                )
        for name in names:
            try:
                written.append(record := cairn.memory.reaffirm(id=name, **params))
            except (Conflict, InvalidParams, NotFound, Refused) as error:
                if source_id := error.data.get("source_id"):
                    at = f"{source_id}={error.data['guess'] or 'FILE:LINES'}"
                    failures.append(f"{error}: {_again(args, name, '--at', at)}")
                elif ordinals := error.data.get("contradicted"):
                    mend = _again(args, name, "--correct", f"{ordinals[0]}=...")
                    failures.append(f"{error}: {mend}, or if it still holds, --overrule REASON")
                elif len(args.id) == 1:
                    raise
                else:
                    failures.append(f"{name}: {error}")
                continue
            if not args.json:
                print_written(args, "Reaffirmed", record)
                for source in RecordView(record).sources:
                    print(f"{INDENT}source {source_line(source)}", flush=True)
    if args.json and (written or len(args.id) != 1):
        print_json(written[0] if len(args.id) == 1 else {"items": written})
    for failure in failures:
        note(f"cairn: {failure}")
    return int(bool(failures))
