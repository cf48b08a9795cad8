"""JSON Schemas of the YAML files, for editors."""

from functools import reduce
from operator import or_
from typing import Any, Literal

from pydantic import TypeAdapter

from toolkit.specs.metric import Metric
from toolkit.specs.model import MODEL_KINDS
from toolkit.specs.task import Group, Task

SchemaName = Literal["task", "group", "model", "metric"]
_SPECS: dict[SchemaName, Any] = {"task": Task, "group": Group, "metric": Metric}


def json_schema(name: SchemaName) -> dict[str, Any]:
    """It describes one file, which may leave any key to a file that it extends."""
    spec = reduce(or_, MODEL_KINDS.values()) if name == "model" else _SPECS[name]
    schema = TypeAdapter(spec).json_schema()
    definitions = schema.get("$defs", {})
    for part in (schema, *definitions.values()):
        part.pop("required", None)
        properties = part.get("properties", {})
        if properties.pop("folders", None):
            properties["extends"] = {
                "type": "string",
                "description": "The name or path of a spec to start from.",
            }
    if name == "task":
        definitions["Source"]["type"] = ["object", "string"]
        definitions["Answer"]["properties"]["labels"]["items"] = {"type": ["string", "number", "boolean"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
