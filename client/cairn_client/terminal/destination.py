"""Where an export goes: stdout, or the file of `--output`."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from cairn_client.errors import CairnError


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
    with TemporaryDirectory(dir=path.parent, prefix=".cairn-") as folder:
        unfinished = Path(folder, path.name)
        unfinished.touch(0o600)
        with unfinished.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
