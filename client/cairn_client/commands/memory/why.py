"""Tell what is known about a piece of code.

First come the records that cite it, then the notes that mention it, then the rules that cover it.

Example:
  cairn why src/net/retry.py:20
  cairn why src/net
"""

import argparse
import re

from cairn_client import Client
from cairn_client.commands.memory._display import print_packet
from cairn_client.records import resolve_reference
from cairn_client.terminal.arguments import UsageError, add_root, given
from cairn_client.terminal.output import local_time, note, one_line, print_json
from cairn_common.wording import counted

# Compilers and grep print a column or a colon after the line.
_AT_LINE = re.compile(
    r"(?P<path>.+?)(?::|#L)(?P<line>[0-9]+)(?:(?P<range>-L?[0-9]+)|(?::[0-9]+)?:?)"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("place", metavar="FILE[:LINE]", help="a file, a line of it, or a folder")
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    path, line = args.place, None
    if found := _AT_LINE.fullmatch(args.place):
        if found["range"]:
            raise UsageError("ask about one line, or about the whole file")
        path, line = found["path"], int(found["line"])
    place = {"root": args.root, "path": resolve_reference(path, args.root)}
    with Client() as cairn:
        packet = cairn.memory.for_path(**place, notes=True, **given(line=line))
        editors = cairn.history.edits(**place)["items"]
        if args.json:
            print_json({**packet, "conversations": editors})
            return
        if not packet["record_ids"]:
            note(f"No record cites {one_line(args.place)}.")
            if line and (others := cairn.memory.for_path(**place)["record_ids"]):
                note(f"Other lines are cited by {len(others)}; see `cairn why {one_line(path)}`.")
    print_packet(packet, all_claims=True)
    if editors:
        print("Last edited in these conversations (`cairn conversations show ID`):")
    for one in editors:
        facts = f"{counted(one['edits'], 'edit')}, {local_time(one['last_edited_at'])}"
        print(f"  {one['conversation_id']}  {one_line(one['title'])} ({facts})")
