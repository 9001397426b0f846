"""Answer one event of an agent, given as JSON on stdin. `cairn setup` installs this as a hook.

It always exits with 0, and gives up after two seconds.

Example:
  echo '{"hook_event_name": "SessionStart", "session_id": "1"}' | cairn hook claude
"""

import argparse

from cairn_agents import HOOKED
from cairn_client import hook
from cairn_common.places import locate


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", choices=list(HOOKED), metavar="AGENT")
    parser.add_argument("--home", metavar="DIR", help="Cairn's data folder, as in CAIRN_HOME")


def run(args: argparse.Namespace) -> None:
    hook.main(args.agent, locate(args.home).home_name)
