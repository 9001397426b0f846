"""Serve the memory to an editor, as a language server on stdin and stdout.

The editor starts this command. It needs Cairn's `lsp` extra.

Example:
  cairn lsp
"""

import argparse
import io
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from cairn_client.errors import CairnError
from cairn_client.terminal.output import note
from cairn_common.extras import needs_extra


class _ToEditor(io.FileIO):
    """Drops what is written once the editor has gone, for which pygls would log tracebacks."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except ConnectionError:
            return len(data)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="changes nothing; some editors always pass it"
    )
    parser.add_argument("--check", action="store_true", help="only see whether it could start")


def run(args: argparse.Namespace) -> None:
    if find_spec("pygls") is None:
        raise CairnError(needs_extra("the language server", "lsp"))
    if args.check:
        return
    if sys.stdin.isatty():
        note("Waiting for an editor on stdin; docs/editors.md says how to connect one.")
    from cairn_client.language_server.features import server

    # The server closes the stream that it is given.
    stdout = io.BufferedWriter(_ToEditor(sys.stdout.fileno(), "wb", closefd=False))
    # It ends with its input. A socket that is closed with an answer unread ends in a reset.
    with stdout, suppress(ConnectionResetError):
        server.start_io(stdout=stdout)
