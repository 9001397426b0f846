"""The `cairn` command. It imports only the module of the command that it runs."""

import argparse
import gc
import os
import sys

from cairn_client.commands import catalog
from cairn_client.errors import CairnError, RpcError
from cairn_client.terminal.arguments import UsageError, with_default_action
from cairn_client.terminal.output import note, print_json
from cairn_client.upgrading import version_difference
from cairn_common.exit_codes import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE
from cairn_common.places import locate
from cairn_common.version import VERSION


def main() -> int:
    if "_ARGCOMPLETE" in os.environ:  # Set by the script of `cairn completion`.
        from cairn_client.commands.tab_completion import complete

        complete()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Point stdout away so that exiting does not complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    gc.freeze()  # Skips the garbage collection at exit, which takes milliseconds.
    return status


def _run(argv: list[str]) -> int:
    if argv[:1] == ["--json"] and len(argv) > 1:
        argv = [*argv[1:], "--json"]
    match argv:
        case [] | ["help" | "-h" | "--help"]:
            print(catalog.overview(), file=sys.stdout if argv else sys.stderr)
            return 0 if argv else EXIT_USAGE
        case ["--version" | "-V"]:
            print(f"cairn {VERSION}")
            return 0
        case ["help", *command]:
            argv = [*command, "--help"]
    if catalog.area_of(argv[0]) is None:
        note(f"cairn: {catalog.complaint_about(argv[0])}")
        return EXIT_USAGE
    parser = catalog.parser_for(argv[0])
    try:
        args = parser.parse_args(with_default_action(parser, argv[1:]))
    except OSError as error:  # Paths are made absolute as they are parsed.
        note(f"cairn: {_reason(error)}")
        return EXIT_FAILED
    try:
        return _carry_out(args)
    except UsageError as error:
        getattr(args, "action_parser", parser).error(str(error))
        return EXIT_USAGE
    except BrokenPipeError:
        raise
    except (CairnError, OSError) as error:
        note(f"cairn: {_reason(error)}")
        if args.json:
            code, data = (error.code, error.data) if isinstance(error, RpcError) else (None, {})
            print_json({"error": {"code": code, "message": _reason(error), "data": data}})
        return EXIT_FAILED
    finally:
        if difference := version_difference(locate()):
            note(difference)


def _carry_out(args: argparse.Namespace) -> int:
    try:
        return args.run(args) or 0
    except KeyError as error:
        if version_difference(locate()) is None:
            raise
        # Results gain keys with each release, and the daemon may be another installation's.
        raise CairnError(f"the daemon's answer lacks {error}") from error


def _reason(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the working directory has been deleted; `cd` to one that exists"
    return error.strerror
