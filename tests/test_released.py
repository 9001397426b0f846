"""What has been released keeps working. Run this file as a script to renew `released.txt`.

Each line of that file is `name: word ...`. A word is a param, key, flag or value. It ends in `!`
if the caller must give it, and `=Shape` leads to the line with the keys inside it.
"""

import argparse
import hashlib
import inspect
import re
from pathlib import Path
from typing import get_type_hints

import pytest

import cairn_client
from cairn_client import launch
from cairn_client.commands import catalog
from cairn_client.places import Places
from cairnd.app import FEATURES
from cairnd.feature.openrpc import describe
from cairnd.rpc.errors import RpcError

RELEASED = Path(__file__).with_name("released.txt")
MIGRATIONS = Path(__file__).parents[1] / "sql/cairn_sql/migrations"


def todays_interface():
    api = describe(FEATURES)
    lines = {"topics": list(api["x-topics"])}
    for file in sorted(MIGRATIONS.glob("*.sql")):
        lines[f"migration {file.name}"] = [hashlib.sha256(file.read_bytes()).hexdigest()]
    for error in RpcError.__subclasses__():
        lines[f"error {error.kind}"] = [str(error.code)]

    def word(name, schema, is_required, side):
        shapes = dict.fromkeys(re.findall(r"#/components/schemas/([^']+)", str(schema)))
        for shape in shapes:
            if (label := f"{side}.{shape}") not in lines:
                lines[label] = []  # A shape may hold itself.
                inner = api["components"]["schemas"][shape]
                required = inner.get("required", ()) if side == "in" else ()
                keys = inner.get("properties", {}).items()
                lines[label] = [word(key, held, key in required, side) for key, held in keys]
        return "=".join([name + "!" * is_required, *(f"{side}.{shape}" for shape in shapes)])

    for method in api["methods"]:
        params = [word(p["name"], p["schema"], p["required"], "in") for p in method["params"]]
        result = word("->", method["result"]["schema"], False, "out")
        lines[f"method {method['name']}"] = [*params, result]
    for name in catalog.names():
        for parser in catalog.parsers_below(catalog.parser_for(name)):
            lines[parser.prog] = list(arguments_of(parser))
    return lines


def arguments_of(parser):
    positionals = [action for action in parser._actions if not action.option_strings]
    for number, action in enumerate(positionals, 1):
        if not isinstance(action, argparse._SubParsersAction):
            yield f"#{number}" + "!" * (action.nargs not in ("?", "*", "..."))
    for action in parser._actions:
        if not isinstance(action, argparse._HelpAction):
            yield from (flag + "!" * action.required for flag in action.option_strings)


def parsed(text):
    lines = (line.partition(":") for line in text.splitlines())
    return {name: words.split() for name, _, words in lines}


def paths_in(lines):
    """Whether each path is required. The names of shapes are no part of a path."""

    def below(path, name, trail):
        for word in lines[name]:
            key, *shapes = word.split("=")
            yield (inner := (*path, key.removesuffix("!"))), key.endswith("!")
            for shape in set(shapes) - trail:
                yield from below(inner, shape, trail | {shape})

    tops = [name for name in lines if not name.startswith(("in.", "out."))]
    found = [pair for name in tops for pair in [((name,), False), *below((name,), name, set())]]
    return dict(sorted(found))


def breaks(released, today):
    before, now = paths_in(released), paths_in(today)
    gone = [f"{' '.join(path)} is gone" for path in before if path not in now]
    return gone + [
        f"{' '.join(path)} is now required"
        for path, is_required in now.items()
        if is_required and path[:-1] in before and not before.get(path)
    ]


def test_migrations_methods_errors_and_commands_are_as_released_or_more():
    assert breaks(parsed(RELEASED.read_text("utf-8")), todays_interface()) == []


@pytest.mark.parametrize(
    "name", ["CairnError", "Client", "DaemonUnavailable", "OutcomeUnknown", "RpcError"]
)
def test_the_clients_classes_are_there_and_their_annotations_can_be_read(name):
    for _, method in inspect.getmembers(getattr(cairn_client, name), inspect.isfunction):
        assert get_type_hints(method).keys() == method.__annotations__.keys()


def test_places_and_is_alive_work_as_released(daemon):
    assert Places(Path("data")).socket == Path("data/cairn.sock")
    assert launch.is_alive(daemon.places)
    daemon.stop()
    assert not launch.is_alive(daemon.places)


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ("m: a b c d=in.D ->=out.S\nin.D: e!\nout.S: k l\nn: f!", []),
        ("m: a! ->=out.R\nout.R: k", ["m b is gone"]),
        ("m: a! b ->=out.R\nout.R: l", ["m -> k is gone"]),
        ("m: a! b! c! ->=out.R\nout.R: k", ["m b is now required", "m c is now required"]),
    ],
)
def test_an_addition_is_told_from_a_break(today, expected):
    assert breaks(parsed("m: a! b ->=out.R\nout.R: k"), parsed(today)) == expected


if __name__ == "__main__":
    test_migrations_methods_errors_and_commands_are_as_released_or_more()
    renewed = sorted(todays_interface().items())
    RELEASED.write_text("".join(f"{name}: {' '.join(words)}\n" for name, words in renewed), "utf-8")
