"""Print events as they happen, until interrupted. It goes on across restarts of the daemon.

A topic is `name` or `name:key`. Without any, it follows every topic that needs no key.

Example:
  cairn watch
  cairn watch memory --json
"""

import argparse
import json
import time
from contextlib import suppress

from cairn_client import Client
from cairn_client.errors import InvalidParams, NotFound
from cairn_client.terminal.output import note, print_json, safe, styled


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topics", metavar="TOPIC", nargs="*")
    parser.add_argument(
        "--after", type=int, default=0, metavar="CURSOR", help="for a log: where to go on from"
    )


def run(args: argparse.Namespace) -> None:
    with Client() as cairn:
        topics = args.topics or _topics_without_keys(cairn)
        for event in cairn.watch(*topics, after=args.after):
            if event["topic"] == "subscribed":
                note(f"Watching {', '.join(topics)}.")
            elif args.json:
                print_json(event, indent=None)
            else:
                data = safe(json.dumps(event["data"], ensure_ascii=False))
                when = styled(time.strftime("%H:%M:%S"), "dim")
                print(when, styled(event["topic"], "cyan"), data, flush=True)


def _topics_without_keys(cairn: Client) -> list[str]:
    topics = []
    for topic in cairn.rpc.discover()["x-topics"]:
        with suppress(InvalidParams, NotFound):
            cairn.call("subscribe", {"topics": [topic]})
            topics.append(topic)
    cairn.close()
    return topics
