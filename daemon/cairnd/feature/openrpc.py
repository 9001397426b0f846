"""Describes the declared methods as an OpenRPC document."""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from cairn_common.version import VERSION
from cairnd.feature.declare import Feature, Method

IDEMPOTENCY_KEY = {
    "name": "idempotency_key",
    "required": False,
    "schema": {"type": "string", "description": "Makes a retry within 24 hours harmless."},
}


def describe(features: Sequence[Feature]) -> dict[str, Any]:
    methods = [method for feature in features for method in feature.public_methods]
    models: list[tuple[Any, JsonSchemaMode]] = [(m.params, "validation") for m in methods]
    models += [(method.result, "serialization") for method in methods]
    references, definitions = models_json_schema(
        models, ref_template="#/components/schemas/{model}"
    )
    schemas = definitions["$defs"]

    def entry(feature: Feature, method: Method) -> dict[str, Any]:
        params = schemas[references[method.params, "validation"]["$ref"].rpartition("/")[2]]
        described = [
            {"name": name, "required": name in params.get("required", ()), "schema": schema}
            for name, schema in params.get("properties", {}).items()
        ]
        described.sort(key=lambda param: not param["required"])  # As OpenRPC demands.
        return {
            "name": method.name,
            "summary": " ".join(method.doc.partition("\n\n")[0].split()),
            "description": method.doc,
            "tags": [{"name": feature.name}],
            "paramStructure": "by-name",
            "params": [*described, IDEMPOTENCY_KEY] if method.writes else described,
            "result": {"name": "result", "schema": references[method.result, "serialization"]},
            "x-writes": method.writes,
        }

    return {
        "openrpc": "1.3.2",
        "info": {"title": "Cairn", "version": VERSION},
        "methods": [entry(feature, one) for feature in features for one in feature.public_methods],
        "components": {"schemas": schemas},
        "x-topics": {topic.name: topic.doc for feature in features for topic in feature.topics},
    }
