"""Show and change settings.

Cairn reads `backups.automatic` (true or false), `backups.keep` (3 by default),
`pipelines.timeout_minutes`, `agent_command`, `agent_preset.NAME`, `own_notes.AGENT`, and
`hooks.brief`, `.prompt`, `.reminder`, `.file`, `.stale`, `.mentions`, `.send_back`, `.stop` and
`.rules` (true or false). Any other name is free for clients to use. A value that holds a
credential is refused.

Example:
  cairn config
  cairn config set backups.keep 7
"""

import argparse
import json

from cairn_client.terminal.arguments import Actions, UsageError
from cairn_client.terminal.listing import Columns, Row, first_rows, print_rows, show_call
from cairn_client.terminal.output import note, safe, show


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    actions.add("list", run)
    actions.add("get", get).add_argument("key", metavar="KEY")
    setting = actions.add("set", set_)
    setting.add_argument("key", metavar="KEY")
    setting.add_argument("value", metavar="VALUE")
    setting.add_argument("--parse", action="store_true", help="read VALUE as JSON, not as text")
    actions.add("delete", delete).add_argument("key", metavar="KEY")


def run(args: argparse.Namespace) -> None:
    """List every setting.

    Example:
      cairn config list
    """
    page = first_rows("settings.list", 0, {})
    items = page["items"]
    columns: Columns = {"key": "key", "value": _value}
    show(args, page, lambda _: print_rows(columns, items) if items else note("Nothing is set."))


def get(args: argparse.Namespace) -> None:
    """Print a setting's value.

    Example:
      cairn config get backups.keep
    """
    show_call(args, "settings.get", {"key": args.key}, lambda row: print(safe(_value(row))))


def set_(args: argparse.Namespace) -> None:
    """Store a setting.

    Example:
      cairn config set backups.automatic false
      cairn config set editor.rulers '[80, 100]' --parse
    """
    try:
        value = json.loads(args.value) if args.parse else args.value
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the value is not JSON: {error}") from None
    setting = {"key": args.key, "value": value}
    show_call(args, "settings.set", setting, lambda _: note(f"Set {args.key}."))


def delete(args: argparse.Namespace) -> None:
    """Delete a setting.

    Example:
      cairn config delete backups.keep
    """
    show_call(args, "settings.delete", {"key": args.key}, lambda _: note(f"Deleted {args.key}."))


def _value(setting: Row) -> str:
    value = setting["value"]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
