"""A tool's arguments: described in few bytes, and read as a model meant them."""

import json
from contextlib import suppress
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

Schema = dict[str, Any]

# A claim or a command may hold a comma. These never do.
_COMMA_SEPARATED = ("tags", "ids", "relations")


def compact(schema: Schema) -> Schema:
    """Without what says nothing, since every request of an agent carries the tool list."""
    properties = {
        name: {key: value for key, value in each.items() if key != "title" and value is not None}
        for name, each in schema["properties"].items()
    }
    return {key: value for key, value in schema.items() if key != "title"} | {
        "properties": properties
    }


def as_meant(tool: str, schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    known = schema["properties"]
    # The SDK drops unknown arguments, so `source` for `sources` would lose the evidence.
    if unknown := sorted(arguments.keys() - known.keys()):
        raise ToolError(f"{tool} has no {', '.join(unknown)}; it takes {', '.join(known)}")
    if "ids" in known and isinstance(arguments.get("id"), list) and not arguments.get("ids"):
        arguments = arguments | {"id": None, "ids": arguments["id"]}
    meant = {}
    for name, value in arguments.items():
        wanted = known[name].get("anyOf", [known[name]])[0]
        value = _as_type(name, wanted, value)
        if name in schema.get("required", ()) or not _is_placeholder(wanted, value):
            meant[name] = value
    return meant


def _is_placeholder(wanted: Schema, value: object) -> bool:
    """Many models fill in every argument, with an empty value for those that they do not mean."""
    if isinstance(value, str):
        return not value.strip()
    return value in (None, [], {}) or (value == 0 and wanted.get("minimum", 0) > 0)


def _as_type(name: str, wanted: Schema, value: Any) -> Any:
    if wanted.get("type") == "array":
        return _as_list(name, value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if "enum" in wanted and isinstance(value, str):
        return value.strip().lower()
    if name == "confidence" and isinstance(value, float) and 0 < value <= 1:
        return round(value * 100)
    return value


def _as_list(name: str, value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = json.loads(value)
    if name in ("at", "correct") and isinstance(value, dict):
        return [f"{source_id}={place}" for source_id, place in value.items()]
    if isinstance(value, str):
        value = value.split(",") if name in _COMMA_SEPARATED else [value]
    if not isinstance(value, list):
        return value
    items = (item.strip() if isinstance(item, str) else item for item in value)
    return [item for item in items if item not in ("", None)]
