"""Pieces of command lines that many commands share.

What a search does not need is imported where it is used, since every command waits for this module.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cairn_client.errors import CairnError
from cairn_client.terminal.output import safe, terminal_width

Run = Callable[[argparse.Namespace], int | None]


class UsageError(CairnError):
    """The command line is wrong: the exit status is 2."""


class Parser(argparse.ArgumentParser):
    """A command or an action. Its help is a docstring that ends in `Example:` lines."""

    def __init__(self, prog: str, docstring: str | None, **options: Any) -> None:
        description, heading, examples = (docstring or "").partition("\nExample")
        super().__init__(
            prog,
            description=description.strip(),
            epilog=(heading + examples).strip(),
            formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=help_width() - 2),
            # An abbreviation that works today would break when a flag is added.
            allow_abbrev=False,
            **options,
        )
        # Without a default of its own, an action keeps a `--json` that came before its name.
        self.add_argument(
            "--json",
            action="store_true",
            default=argparse.SUPPRESS,
            help="print JSON, for programs",
        )

    def format_help(self) -> str:
        from copy import copy

        fitted = copy(self)
        fitted.description = _fitted(self.description or "")
        fitted.epilog = _fitted(self.epilog or "")
        return argparse.ArgumentParser.format_help(fitted)

    def _match_arguments_partial(self, actions: Sequence[argparse.Action], rest: str) -> list[int]:
        # Older Pythons give up on an optional positional at the first flag (an O in
        # `rest`), which breaks `cairn run scout --json "why?"`. The public remedy,
        # `parse_intermixed_args`, refuses subcommands and loses `--`, hence this private override.
        counts = super()._match_arguments_partial(actions, rest)
        while counts and counts[-1] == 0 and rest[sum(counts) :].startswith("O"):
            counts.pop()
        return counts


def _fitted(text: str) -> str:
    """Wraps prose to the terminal, and leaves a paragraph with indented lines as it is."""
    from textwrap import fill

    width = max(help_width() - 2, 11)
    return "\n\n".join(
        paragraph
        if paragraph.startswith(" ") or "\n " in paragraph
        else fill(paragraph, width, break_on_hyphens=False, break_long_words=False)
        for paragraph in text.split("\n\n")
    )


def help_width() -> int:
    """Importing `shutil` for this would take a tenth of a command's time."""
    if (columns := os.getenv("COLUMNS", "")).isdecimal() and int(columns):
        return int(columns)
    return terminal_width() or 80


class Actions:
    """A command's actions, such as `cairn db backup`. Each function's docstring is its help."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        """Without an action the command runs its module's `run`, if it has one."""
        self._group = parser.add_subparsers(title="actions", metavar="ACTION")
        if parser.get_default("run") is None:
            parser.set_defaults(run=self._ask_for_one)

    def _ask_for_one(self, _args: argparse.Namespace) -> None:
        raise UsageError(f"name an action: {', '.join(self._group.choices)}")

    def add(
        self, name: str, run: Run, words: dict[str, str] | None = None
    ) -> argparse.ArgumentParser:
        """`words` fill in the docstring of a function that several commands share."""
        from textwrap import dedent

        docstring = (run.__doc__ or "").format_map(words) if words else run.__doc__ or ""
        summary, _, rest = docstring.partition("\n")
        parser = self._group.add_parser(
            name, help=summary.replace("%", "%%"), docstring=f"{summary}\n{dedent(rest)}"
        )
        parser.set_defaults(run=run, action_parser=parser)
        return parser


def with_default_action(parser: argparse.ArgumentParser, arguments: list[str]) -> list[str]:
    """`cairn tasks --status running` stands for the action in the parser's `default_action`."""
    action = parser.get_default("default_action")
    first = next((argument for argument in arguments if argument != "--json"), "-")
    if action and first.startswith("-") and first not in ("-h", "--help"):
        return [action, *arguments]
    return arguments


def add_root(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--root",
        type=os.path.abspath,
        default=".",
        metavar="DIR",
        help="any path inside the checkout (default: the working directory)",
    )


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask for confirmation")


def text_or_stdin(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError("the text on stdin is not UTF-8") from None


def given(**params: Any) -> dict[str, Any]:
    """The params that the user set, so that the daemon's defaults apply to the rest."""
    return {name: value for name, value in params.items() if value is not None}


def confirm(args: argparse.Namespace, question: str) -> None:
    """Return only when the user agrees, at the terminal or with `--yes`."""
    if args.yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{safe(question)} Pass --yes to confirm.")
    if not agrees(question):
        raise CairnError("cancelled; nothing was changed")


def agrees(question: str) -> bool:
    print(f"{safe(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def local_moment(argument: str) -> str:
    """A date or a time, in the user's time zone unless it names another."""
    from datetime import datetime  # Everyday commands import this module.

    try:
        return datetime.fromisoformat(argument).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError("write it as 2026-03-01 or 2026-03-01T10:02") from None
