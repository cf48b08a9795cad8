"""JSON Schemas of the YAML files, for editors."""

from typing import Any, Literal

from pydantic import TypeAdapter

from toolkit.specs.metric import Metric
from toolkit.specs.model import Model
from toolkit.specs.task import Group, Task

SchemaName = Literal["task", "group", "model", "metric"]
_SPECS: dict[SchemaName, Any] = {"task": Task, "group": Group, "model": Model, "metric": Metric}


def json_schema(name: SchemaName) -> dict[str, Any]:
    """It describes one file, which may leave any key to a file that it extends."""
    schema = TypeAdapter(_SPECS[name]).json_schema()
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
