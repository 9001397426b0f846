"""Where an export goes: stdout, or the file of `--output`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_client.replacing import replace_file


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")


def write_output(args: argparse.Namespace, pieces: Iterable[str]) -> None:
    """An export that fails leaves an earlier file as it was."""
    if (path := args.output) is None:
        sys.stdout.writelines(pieces)
        return
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8") as device:
            device.writelines(pieces)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise CairnError(f"there is no folder {path.parent}")
    replace_file(path, map(str.encode, pieces))
