"""Run the daemon as a service of your login: systemd on Linux, launchd on macOS.

Without one, `cairn` starts the daemon on demand. With one, it also starts at login and after a
crash.

Example:
  cairn service install
"""

import argparse

from cairn_client import service
from cairn_client.service import MANAGERS, NATIVE
from cairn_client.terminal.arguments import Actions
from cairn_client.terminal.output import note, print_fields, safe, show
from cairn_common.places import locate


def configure(parser: argparse.ArgumentParser) -> None:
    actions = Actions(parser)
    installing = actions.add("install", install)
    installing.add_argument(
        "--files-only", action="store_true", help="write the files, and enable nothing"
    )
    for action in (installing, actions.add("uninstall", uninstall), actions.add("status", status)):
        action.add_argument(
            "--manager", choices=list(MANAGERS), default=NATIVE, help=f"default: {NATIVE}"
        )


def install(args: argparse.Namespace) -> None:
    """Install the service for this Python and this data folder, and start it.

    Example:
      cairn service install
    """
    if args.files_only:
        files = list(map(str, service.write_files(MANAGERS[args.manager], locate())))
        show(args, {"files": files}, lambda _: print(safe("\n".join(files))))
    else:
        service.install(MANAGERS[args.manager], locate())
        status(args)


def uninstall(args: argparse.Namespace) -> None:
    """Stop the service and remove its files. Your data stays.

    Example:
      cairn service uninstall
    """
    removed = list(map(str, service.uninstall(MANAGERS[args.manager], locate())))
    message = "\n".join(f"Removed {path}" for path in removed) or "No service was installed."
    show(args, {"removed": removed}, lambda _: note(message))


def status(args: argparse.Namespace) -> None:
    """Show whether the service is installed, and what its manager says of it.

    Example:
      cairn service status
    """
    found = service.describe(MANAGERS[args.manager], locate())
    absent = "not enabled by Cairn" if found["files"] else "not installed"
    fields = [
        ("service", "installed" if found["installed"] else absent),
        *(("file", path) for path in found["files"]),
        (found["manager"], found["state"]),
        ("daemon", "running" if found["running"] else "not running"),
    ]
    show(args, found, lambda _: print_fields(fields))
