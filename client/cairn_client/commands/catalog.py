"""Finds commands by their file names."""

import argparse
import os
from collections.abc import Iterator
from importlib import import_module

from cairn_client.terminal.arguments import Parser, documented, help_width

AREAS = ("memory", "workbench", "pipelines", "integration", "daemon")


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


def parser_for(name: str) -> argparse.ArgumentParser | None:
    if (area := area_of(name)) is None:
        return None
    module_name = "import_" if name == "import" else name.replace("-", "_")
    module = import_module(f"{__package__}.{area}.{module_name}")
    parser = Parser(f"cairn {name}", **documented(module.__doc__))
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")
    parser.set_defaults(run=getattr(module, "run", None))
    if hasattr(module, "configure"):
        module.configure(parser)
    return parser


def parsers_below(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """A command's parser, then those of its actions."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from parsers_below(child)


def summary_of(parser: argparse.ArgumentParser) -> str:
    return (parser.description or "").partition("\n")[0]


def overview() -> str:
    from textwrap import wrap

    width = max(help_width(), 40)
    lines = ["usage: cairn COMMAND [options]", "", "Memory and history for coding agents."]
    for area in AREAS:
        lines += ["", f"{title_of(area)}:"]
        for name in commands_in(area):
            parser = parser_for(name)
            assert parser is not None
            sentence = summary_of(parser).partition(". ")[0].removesuffix(".")
            lines += wrap(f"  {name:<15}{sentence}", width, subsequent_indent=" " * 17)
    lines += ["", "Example:", '  cairn search "why do retries back off?"', ""]
    return "\n".join([*lines, "`cairn COMMAND --help` says more."])


def complaint_about(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, names(), 1)
    advice = f"did you mean `cairn {close[0]}`?" if close else "`cairn --help` lists them"
    return f"there is no command {name!r}; {advice}"
