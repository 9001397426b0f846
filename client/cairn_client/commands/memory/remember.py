"""Write a new record, pinned to the code that it cites.

Without --claim, the title is the claim. It is the team's, unless --personal or --global.

Example:
  cairn remember "Retries back off" --source src/net/retry.py:12-30
  cairn remember "Use SQLite" --kind decision -c "One file to back up." -s src/db.py::connect
  cairn remember "Write the failing test first" --always --global
"""

import argparse

from cairn_client import Client
from cairn_client.commands.memory._display import print_written
from cairn_client.commands.memory._options import add_content, add_standing, content, standing
from cairn_client.terminal.arguments import given


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("title", metavar="TITLE")
    parser.add_argument("--id", help="default: the kind, the title and the date")
    add_standing(parser)
    add_content(parser)


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        record = cairn.memory.create(
            title=args.title, **given(id=args.id), **standing(args), **content(args, args.title)
        )
    print_written(args, "Already remembered" if record.get("repeated") else "Remembered", record)
