"""Set up an optional part of Cairn.

Example:
  cairn setup semantic
"""

import argparse

from cairn_client.commands.integration import _semantic
from cairn_client.terminal.arguments import Actions


def configure(parser: argparse.ArgumentParser) -> None:
    _semantic.add_action(Actions(parser))
