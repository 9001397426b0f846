"""What has been released keeps working. docs/architecture.md says how to record a release."""

import argparse
import inspect
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Annotated, Any, Literal, get_type_hints

import pytest
from pydantic import Field, create_model

import cairn_client
from support import interface
from support.compatibility import breaks

RELEASED = Path(__file__).with_name("released.txt").read_text("utf-8")


def test_the_interface_is_as_released_or_more():
    today = subprocess.check_output([sys.executable, "-P", interface.__file__], text=True)
    found = breaks(RELEASED, today)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "name", ["CairnError", "Client", "DaemonUnavailable", "OutcomeUnknown", "RpcError"]
)
def test_the_clients_classes_are_there_and_their_annotations_can_be_read(name):
    for _, method in inspect.getmembers(getattr(cairn_client, name), inspect.isfunction):
        assert get_type_hints(method).keys() == method.__annotations__.keys()


def test_errors_have_their_released_attributes():
    error = cairn_client.RpcError(-32001, "no such task", {"kind": "not_found"})
    assert (error.code, error.message, error.kind) == (-32001, "no such task", "not_found")
    assert error.data == {"kind": "not_found"}
    assert cairn_client.OutcomeUnknown("no answer", "key").idempotency_key == "key"


def compared(describe, before, after):
    return breaks(*(interface.as_text(describe(each)) for each in (before, after)))


def shape(name="Shape", /, **fields):
    return create_model(name, **fields)


def limited(kind, **limits):
    return Annotated[kind, Field(**limits)]


def method_with(params, result):
    schema = shape("Both", params=params, result=result).model_json_schema()
    declared = schema["$defs"][params.__name__]
    described = [
        {"name": name, "required": name in declared.get("required", ()), "schema": held}
        for name, held in declared["properties"].items()
    ]
    method = {
        "name": "m",
        "params": described,
        "result": {"schema": schema["properties"]["result"]},
    }
    return interface.rpc_sections(
        {"x-topics": {}, "methods": [method], "components": {"schemas": schema["$defs"]}}
    )


def as_param(field):
    return method_with(shape("Params", a=field), int)


def as_result(field):
    return method_with(shape("Params"), shape("Result", a=field))


def as_tool(field):
    schema = shape("Arguments", a=field).model_json_schema()
    return interface.tool_sections(
        [SimpleNamespace(name="t", input_schema=schema, annotations=None)]
    )


ASK, TURN = shape("Ask", kind=Literal["ask"]), shape("Turn", kind=Literal["turn"])
NARROW_AND_WIDE = [
    (int, int | None),
    (int, int | str),
    (int, float),
    (int, Any),
    (int, (int, 0)),
    (Literal["x"], Literal["x", "y"]),
    (Literal["x", "y"], str),
    (list[int], list[int | None]),
    (list[list[Literal["x"]]], list[list[str]]),
    (dict[str, int], dict[str, Any]),
    (dict[Literal["x", "y"], int], dict[str, int]),
    (shape(b=int), shape("Renamed", b=int | str)),
    (list[shape(b=int)], list[shape(b=(int, 0))]),
    (shape(b=int), dict[str, Any]),
    (ASK, ASK | TURN),
]
NARROW_AND_WIDE_LIMITS = [
    (limited(int, le=10), limited(int, le=11)),
    (limited(int, ge=1), int),
    (limited(float, gt=0), limited(float, ge=0)),
    (limited(float, lt=1), limited(float, le=1)),
    (limited(str, min_length=1), str),
    (limited(str, pattern="^a"), str),
    (Literal["a"], limited(str, pattern="^a")),
    (limited(list[int], max_length=2), limited(list[int], max_length=3)),
]


@pytest.mark.parametrize("describe", [as_param, as_tool])
@pytest.mark.parametrize(("narrow", "wide"), NARROW_AND_WIDE + NARROW_AND_WIDE_LIMITS)
def test_what_a_caller_gives_may_only_widen(describe, narrow, wide):
    assert compared(describe, narrow, wide) == []
    assert compared(describe, wide, narrow)


@pytest.mark.parametrize(("narrow", "wide"), NARROW_AND_WIDE)
def test_a_result_may_only_narrow(narrow, wide):
    assert compared(as_result, wide, narrow) == []
    assert compared(as_result, narrow, wide)


@pytest.mark.parametrize(
    ("describe", "after", "expected"),
    [
        (as_param, shape(b=int, c=(int, 0)), []),
        (as_param, shape(b=int, c=int), ["method m a c is now required"]),
        (as_param, shape(c=(int, 0)), ["method m a b is gone"]),
        (as_param, shape(b=str), ["method m a b has lost integer"]),
        (as_result, shape(b=int, c=int), []),
        (as_result, shape(c=int), ["method m -> a b is gone"]),
        (as_result, shape(b=(int, 0)), ["method m -> a b may now be absent"]),
        (as_result, shape(b=int | None), ["method m -> a b may now be null"]),
    ],
)
def test_keys_may_be_added_and_a_break_is_named(describe, after, expected):
    assert compared(describe, shape(b=int), after) == expected


def as_command(arguments):
    parser = argparse.ArgumentParser("cairn c")
    action = parser.add_subparsers().add_parser("act")
    for name, options in arguments.items():
        action.add_argument(*name.split(), **options)
    return interface.command_sections(parser)


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ({}, {"--a": {}}),
        ({}, {"a": {"nargs": "?"}}),
        ({"--all": {}}, {"-a --all": {}}),
        ({"--a": {"required": True}}, {"--a": {}}),
        ({"--a": {"choices": ["x"]}}, {"--a": {"choices": ["x", "y"]}}),
        ({"--a": {"choices": ["x"]}}, {"--a": {}}),
        ({"--a": {"type": int}}, {"--a": {"type": float}}),
        ({"--a": {"type": float}}, {"--a": {"type": Path}}),
        ({"--a": {"action": "store_true"}}, {"--a": {"nargs": "?"}}),
        ({"--a": {}}, {"--a": {"action": "append"}}),
        ({"a": {}}, {"renamed": {"nargs": "+"}}),
        ({"a": {"nargs": "+"}}, {"a": {"nargs": "*"}}),
    ],
)
def test_a_command_line_may_only_widen(narrow, wide):
    assert compared(as_command, narrow, wide) == []
    assert compared(as_command, wide, narrow)


def as_module(source):
    module = ModuleType("cairn_sample")
    exec(source, vars(module))
    return interface.python_sections(module)


@pytest.mark.parametrize(
    ("less", "more"),
    [
        ("", "class A: ..."),
        ("__all__ = ['a']; a = b = 1", "__all__ = ['a', 'b']; a = b = 1"),
        ("class A: ...", "class A(Exception): ..."),
        ("class A: ...", "class A:\n def f(self): ..."),
        ("class A: a: int", "class A: a: int; b: int"),
        ("W = frozenset('a')", "W = frozenset('ab')"),
        ("def f(a): ...", "def f(a, b=1): ..."),
        ("def f(a): ...", "def f(a=1): ..."),
        ("def f(*, a): ...", "def f(a): ..."),
        ("def f(a: int): ...", "def f(a: int | None): ..."),
        ("def f() -> int | None: ...", "def f() -> int: ..."),
    ],
)
def test_python_may_only_offer_more(less, more):
    assert compared(as_module, less, more) == []
    assert compared(as_module, more, less)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\n    approvals:\n", "\n", "topics approvals is gone"),
        (": -32001\n", ": -32009\n", "errors not_found has lost -32001"),
        ("0001_core.sql: ", "0001_core.sql: 0", "migrations 0001_core.sql has lost"),
        ("\nmethod db.check\n", "\nmethod db.verify\n", "method db.check is gone"),
        ("\ntool remember\n", "\ntool note\n", "tool remember is gone"),
        ("\ncairn db backup\n", "\ncairn db copy\n", "cairn db backup is gone"),
        ("\n    Packet: ", "\n    Answer: ", "python cairn_client.api.typed Packet is gone"),
    ],
)
def test_a_break_in_the_released_interface_is_found(old, new, expected):
    [found] = breaks(RELEASED, RELEASED.replace(old, new))
    assert found.startswith(expected)
