"""Describes the public interface of the Cairn that is installed beside this Python.

It needs nothing but that Cairn, so a release can describe itself. support/compatibility.py
explains the text that it prints.
"""

import argparse
import hashlib
import inspect
import io
import json
import os
import re
import sys
import tempfile
import types
import typing
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module, metadata, resources
from pathlib import Path
from unittest import mock

import anyio
import mcp

from cairn_client import Client
from cairnd.rpc.errors import RpcError

PUBLIC_MODULES = ["cairn_client", "cairn_client.errors", "cairn_client.api"]
TYPES_MODULE = "cairn_client.api.typed"
# An argument's converter is known by which of these it takes, since its name may change.
SAMPLES = ["7", "0", "-7", "1.5", "#7", "30d", "12h", "2026-01-02", "2026-01-02T03:04", "a=b", "a"]


class Schemas:
    """Turns JSON Schemas into keys, and adds a section for each object that they refer to."""

    def __init__(self, sections, definitions, prefix):
        self.sections, self.definitions, self.prefix = sections, definitions, prefix

    def keys_of(self, schema):
        keys = {}
        for name, held in schema.get("properties", {}).items():
            keys |= self.key(name, held, name in schema.get("required", ()))
        if schema.get("additionalProperties"):
            keys |= self.key("*", schema["additionalProperties"])
        return keys

    def key(self, name, schema, is_required=False):
        inside = {}
        words = list(dict.fromkeys(self._words(name, schema, inside)))
        keys = {name + "!" * is_required: words}
        for inner_name, schemas in inside.items():
            keys |= self.key(inner_name, {"anyOf": schemas})
        return keys

    def _words(self, name, schema, inside):
        if schema is True:
            yield "any"
        elif "$ref" in schema:
            title = schema["$ref"].rpartition("/")[2]
            target = self.definitions[title]
            if "properties" not in target:
                yield from self._words(name, target, inside)
                return
            if (label := f"{self.prefix}.{title}") not in self.sections:
                self.sections[label] = {}  # A shape may hold itself.
                self.sections[label] = self.keys_of(target)
            yield label
        elif options := schema.get("anyOf") or schema.get("oneOf"):
            for option in options:
                yield from self._words(name, option, inside)
        elif "enum" in schema or "const" in schema:
            yield from map(json.dumps, schema.get("enum") or [schema["const"]])
        else:
            kind = schema.get("type", "any")
            if kind == "array":
                items = schema.get("prefixItems") or [schema.get("items", True)]
                inside.setdefault(f"{name}[]", []).extend(items)
            if kind == "object":
                names = {"type": "string"} | schema.get("propertyNames", {})
                inside.setdefault(f"{name}{{key}}", []).append(names)
                inside.setdefault(f"{name}{{}}", []).append(
                    schema.get("additionalProperties", True)
                )
            yield kind if self.prefix == "out" else kind + limits_of(schema)


def limits_of(schema):
    def first(*names):
        return next((schema[name] for name in names if name in schema), "")

    low = first("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
    high = first("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
    opening = "(" if "exclusiveMinimum" in schema else "["
    closing = ")" if "exclusiveMaximum" in schema else "]"
    bounds = f" {opening}{low}..{high}{closing}" if (low, high) != ("", "") else ""
    return bounds + (f" matching {schema['pattern']}" if "pattern" in schema else "")


def rpc_sections(document):
    sections = {"topics": {topic: [] for topic in document["x-topics"]}}
    definitions = document["components"]["schemas"]
    params, results = Schemas(sections, definitions, "in"), Schemas(sections, definitions, "out")
    for method in document["methods"]:
        keys = sections[f"method {method['name']}"] = {}
        for param in method["params"]:
            keys |= params.key(param["name"], param["schema"], param["required"])
        keys |= results.key("->", method["result"]["schema"])
    return sections


def tool_sections(tools):
    sections = {}
    for tool in tools:
        schemas = Schemas(sections, tool.input_schema.get("$defs", {}), "in.mcp")
        keys = sections[f"tool {tool.name}"] = schemas.keys_of(tool.input_schema)
        if tool.annotations and tool.annotations.read_only_hint:
            keys["(only reads)"] = []
    return sections


def command_sections(parser):
    sections = {parser.prog: (keys := {})}
    position = 0
    # argparse has no public way to list a parser's arguments.
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                below = command_sections(child)
                sections |= below | {f"{parser.prog} {name}": below[child.prog]}
        elif action.option_strings:
            for flag in set(action.option_strings) - {"-h", "--help"}:
                keys[flag + "!" * action.required] = [*arity_of(action), *values_of(action)]
        else:
            position += 1
            is_required = action.nargs not in ("?", "*", "...")
            keys[f"#{position}" + "!" * is_required] = [*arity_of(action), *values_of(action)]
    sections[parser.prog] = dict(sorted(keys.items()))
    return sections


def arity_of(action):
    counts = {None: [1], "?": [0, 1], "*": [0, 1, "many"], "+": [1, "many"], "...": [0, 1, "many"]}
    yield from (f"takes {count}" for count in counts.get(action.nargs, [action.nargs]))
    if isinstance(action, argparse._AppendAction | argparse._CountAction):
        yield "repeats"


def values_of(action):
    def is_taken(text):
        with suppress(ValueError, TypeError, argparse.ArgumentTypeError):
            (action.type or str)(text)
            return True
        return False

    if action.nargs == 0:
        return []
    taken = list(action.choices or filter(is_taken, SAMPLES))
    return ["string"] if taken == SAMPLES else [json.dumps(str(value)) for value in taken]


def help_of(program, *arguments):
    """What `--help` prints, and the parsers that were asked to print it."""
    main = metadata.entry_points(group="console_scripts")[program].load()
    original, printed = argparse.ArgumentParser.format_help, io.StringIO()
    with (
        mock.patch.object(sys, "argv", [program, *arguments, "--help"]),
        mock.patch.object(
            argparse.ArgumentParser, "format_help", autospec=True, side_effect=original
        ) as spy,
        redirect_stdout(printed),
        redirect_stderr(io.StringIO()),
        suppress(SystemExit),
    ):
        main()
    return printed.getvalue(), [call.args[0] for call in spy.call_args_list]


def installed_commands():
    """`cairn --help` names every command, so each word in it is tried as one."""
    parsers = help_of("cairnd")[1]
    for word in set(re.findall(r"[a-z][a-z-]*", help_of("cairn")[0])):
        parsers += [
            parser for parser in help_of("cairn", word)[1] if parser.prog == f"cairn {word}"
        ]
    return {name: keys for parser in parsers for name, keys in command_sections(parser).items()}


def public_names(module):
    def is_its_own(name, value):
        is_defined = inspect.isclass(value) or inspect.isfunction(value)
        is_foreign = is_defined and not value.__module__.startswith(("cairn", module.__name__))
        is_imported = inspect.ismodule(value) or hasattr(typing, name) or name == "annotations"
        return not (name.startswith("_") or is_foreign or is_imported)

    names = getattr(module, "__all__", None)
    names = names or [name for name, value in vars(module).items() if is_its_own(name, value)]
    return {name: getattr(module, name) for name in sorted(names)}


def members_of(value):
    if isinstance(value, frozenset):
        return sorted(value)
    if not inspect.isclass(value):
        return []
    names = {*dir(value), *getattr(value, "__annotations__", ())}
    if typing.is_typeddict(value):
        names = value.__annotations__
    bases = [base.__name__ for base in value.__mro__[1:] if issubclass(base, Exception)]
    code = [f"code {value.code}"] if hasattr(value, "code") else []
    is_inherited = set(dir(Exception)).__contains__ if bases else ().__contains__
    own = [name for name in sorted(names) if not name.startswith("_") and not is_inherited(name)]
    return [*(f"is {base}" for base in bases), *code, *(f".{name}" for name in own)]


def type_words(hint):
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return [word for option in typing.get_args(hint) for word in type_words(option)]
    if hint in (typing.Any, object):
        return ["any"]
    return [getattr(typing.get_origin(hint) or hint, "__name__", str(hint))]


def signature_keys(function):
    hints, keys = typing.get_type_hints(function), {}
    params = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, param in enumerate(params, 1):
        words = type_words(hints.get(param.name, object))
        if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
            keys["*" if param.kind is param.VAR_POSITIONAL else "**"] = words
        else:
            place = [] if param.kind is param.KEYWORD_ONLY else [f"takes place {position}"]
            keys[param.name + "!" * (param.default is param.empty)] = [*place, *words]
    return keys | {"->": type_words(hints.get("return", object))}


def python_sections(module, with_signatures=True):
    names = public_names(module)
    sections = {f"python {module.__name__}": {n: members_of(v) for n, v in names.items()}}
    for name, value in names.items() if with_signatures else ():
        functions = {name: value} if inspect.isfunction(value) else {}
        if inspect.isclass(value):
            for verb, method in inspect.getmembers(value, inspect.isfunction):
                if not verb.startswith("_") or verb in ("__init__", "__enter__"):
                    functions[f"{name}.{verb}"] = method
        for label, function in functions.items():
            sections[f"python {module.__name__}.{label}()"] = signature_keys(function)
    return sections


async def installed_tools(folder):
    cairn = str(Path(sys.executable).with_name("cairn"))
    server = mcp.StdioServerParameters(command=cairn, args=["mcp"], cwd=folder, env={**os.environ})
    async with mcp.Client(server) as session:
        return (await session.list_tools()).tools


def installed_interface(folder):
    with Client() as client:
        try:
            sections = rpc_sections(client.call("rpc.discover"))
            sections |= tool_sections(anyio.run(installed_tools, folder))
        finally:
            client.call("daemon.shutdown")
    migrations = resources.files("cairn_sql").joinpath("migrations").iterdir()
    sections["migrations"] = {
        file.name: [hashlib.sha256(file.read_bytes()).hexdigest()]
        for file in sorted(migrations, key=str)
        if file.name.endswith(".sql")
    }
    sections["errors"] = {error.kind: [str(error.code)] for error in RpcError.__subclasses__()}
    for name in PUBLIC_MODULES:
        sections |= python_sections(import_module(name))
    # Its signatures are those of the methods, which are described above.
    sections |= python_sections(import_module(TYPES_MODULE), with_signatures=False)
    return sections | installed_commands()


def as_text(sections):
    lines = []
    for name, keys in sorted(sections.items()):
        lines.append(name)
        lines += [f"    {key}: {' | '.join(words)}".rstrip() for key, words in keys.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        os.environ.update(HOME=scratch, CAIRN_HOME=f"{scratch}/cairn")
        sys.stdout.write(as_text(installed_interface(scratch)))
