"""Finds commands by their file names, and writes `cairn --help`."""

import argparse
import os
from collections.abc import Iterator
from importlib import import_module

from cairn_client.terminal.arguments import Parser, help_width

AREAS = ("memory", "workbench", "pipelines", "integration", "daemon")
# `cairn --help` describes these, in this order, and only names the others.
EVERYDAY = (
    "init",
    "setup",
    "search",
    "why",
    "remember",
    "check",
    "review",
    "inbox",
    "history",
    "import",
    "status",
    "doctor",
)


def commands_in(area: str) -> list[str]:
    files = os.listdir(os.path.join(os.path.dirname(__file__), area))
    return sorted(
        file.removesuffix(".py").removesuffix("_").replace("_", "-")
        for file in files
        if file.endswith(".py") and not file.startswith("_")
    )


def names() -> list[str]:
    return [name for area in AREAS for name in commands_in(area)]


def area_of(name: str) -> str | None:
    return next((area for area in AREAS if name in commands_in(area)), None)


def title_of(area: str) -> str:
    return f"{import_module(f'{__package__}.{area}').__doc__}".rstrip(".")


def parser_for(name: str) -> argparse.ArgumentParser:
    module_name = "import_" if name == "import" else name.replace("-", "_")
    module = import_module(f"{__package__}.{area_of(name)}.{module_name}")
    parser = Parser(f"cairn {name}", module.__doc__)
    parser.set_defaults(run=getattr(module, "run", None), json=False)
    if hasattr(module, "configure"):
        module.configure(parser)
    return parser


def arguments_of(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    # argparse has no public way to list a parser's arguments, which Tab and the manual need.
    return parser._actions


def parsers_below(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """A command's parser, then those of its actions."""
    yield parser
    for argument in arguments_of(parser):
        if argument.nargs == argparse.PARSER and isinstance(argument.choices, dict):
            for child in argument.choices.values():
                yield from parsers_below(child)


def summary_of(parser: argparse.ArgumentParser) -> str:
    return (parser.description or "").partition("\n")[0]


def overview() -> str:
    from textwrap import fill

    width = max(help_width(), 40)
    lines = ["usage: cairn COMMAND [options]", "", "Memory and history for coding agents."]
    lines += ["", "Everyday commands:"]
    for name in EVERYDAY:
        sentence = summary_of(parser_for(name)).partition(". ")[0].removesuffix(".")
        lines.append(fill(f"  {name:<10}{sentence}", width, subsequent_indent=" " * 12))
    lines.append("")
    for area in AREAS:
        others = ", ".join(name for name in commands_in(area) if name not in EVERYDAY)
        lines.append(f"{title_of(area)}:")
        lines.append(fill(f"  {others}", width, subsequent_indent="  ", break_on_hyphens=False))
    lines += ["", "Example:", '  cairn search "why do retries back off?"', ""]
    return "\n".join([*lines, "`cairn COMMAND --help` says more."])


def complaint_about(name: str) -> str:
    from difflib import get_close_matches

    # Two letters that are swapped are the likeliest slip.
    close = [each for each in names() if sorted(each) == sorted(name)]
    close += get_close_matches(name, names(), 1)
    advice = f"did you mean `cairn {close[0]}`?" if close else "`cairn --help` lists them"
    return f"there is no command {name!r}; {advice}"
