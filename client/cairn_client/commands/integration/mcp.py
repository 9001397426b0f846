"""Serve memory, history and tasks to an agent, over MCP on stdin and stdout.

The agent starts this command, once `cairn setup` has told it to. It needs Cairn's `mcp` extra.

Example:
  cairn mcp --setup
  claude mcp add cairn -- cairn mcp
"""

import argparse
import sys

from cairn_client.errors import CairnError
from cairn_client.mcp_bridge import setup
from cairn_client.terminal.arguments import add_root
from cairn_client.terminal.output import note, safe, show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--setup",
        action="store_true",
        help="print how to connect an agent by hand, and exit",
    )
    add_root(parser)


def run(args: argparse.Namespace) -> None:
    if args.setup:
        show(args, setup.configurations(), lambda _: print(safe(setup.instructions())))
        return
    if not setup.has_sdk():
        raise CairnError(setup.SDK_ADVICE)
    if sys.stdin.isatty():
        note("Waiting for an MCP client on stdin; `cairn setup AGENT` connects one.")
    from cairn_client.mcp_bridge.server import bridge_for

    bridge_for(args.root).run("stdio")
