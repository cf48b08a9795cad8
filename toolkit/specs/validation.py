"""Checking values against a schema, with messages that name the file, the key and the nearest valid name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.nested import Keys, merge

Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Layer:
    """Values from one origin: a file, one of its variants, or `--set`."""

    origin: str
    content: Mapping[str, Any]
    lines: Mapping[Keys, int] = field(default_factory=dict)


def merged(layers: Sequence[Layer]) -> dict[str, Any]:
    return reduce(merge, (layer.content for layer in layers), {})


def validate(schema: type[Schema], layers: Sequence[Layer], folders: tuple[Path, ...] = ()) -> Schema:
    """The layers, later over earlier, as one checked value."""
    try:
        return schema.model_validate(merged(layers), context={"folders": folders})
    except ValidationError as invalid:
        # A misspelt key is also a missing one: say it once.
        errors = [error for error in invalid.errors() if error["type"] == "extra_forbidden"]
        raise InputError("\n".join(_explain(e, schema, layers) for e in errors or invalid.errors())) from None


def _explain(error: ErrorDetails, schema: type[BaseModel], layers: Sequence[Layer]) -> str:
    keys = tuple(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        cause = f"unknown key. {did_you_mean(keys[-1], _valid_keys(schema, keys[:-1]))}"
    elif error["type"] == "missing":
        cause = "this key is required."
    elif error["type"] == "literal_error" and (valid := re.findall("'(.*?)'", error["ctx"]["expected"])):
        cause = f"should be {error['ctx']['expected']}, not {error['input']!r:.60}."
        if (hint := did_you_mean(str(error["input"]), valid)).endswith("?"):
            cause += f" {hint}"
    elif error["type"] in ("model_type", "dict_type"):
        cause = f"expected keys and values, not {error['input']!r:.60}."
    elif error["type"] in ("tuple_type", "list_type"):
        cause = f"expected a list, such as [a, b], not {error['input']!r:.60}."
    elif error["type"] in ("value_error", "assertion_error"):
        cause = f"{error['ctx']['error']}"
    else:
        cause = f"{error['msg'].replace('Input should', 'should')}, not {error['input']!r:.60}."
    return ": ".join(filter(None, [place(keys, layers), ".".join(keys), cause]))


def place(keys: Keys, layers: Sequence[Layer]) -> str:
    """The last origin, and its line, that sets these keys or the most of them."""
    for depth in range(len(keys), 0, -1):
        for layer in reversed(layers):
            if _holds(layer.content, keys[:depth]):
                line = layer.lines.get(keys[:depth])
                return f"{layer.origin}, line {line}" if line else layer.origin
    return next((layer for layer in reversed(layers) if layer.lines), layers[0]).origin


def _holds(content: Any, keys: Keys) -> bool:
    return not keys or (
        isinstance(content, Mapping) and keys[0] in content and _holds(content[keys[0]], keys[1:])
    )


def _valid_keys(schema: type[BaseModel], keys: Keys) -> list[str]:
    schemas = [schema]
    for key in keys:
        # A key that is no field is a mapping's own key or a list's position, and changes nothing.
        fields = [each.model_fields[key] for each in schemas if key in each.model_fields]
        schemas = [inner for found in fields for inner in _schemas_in(found.annotation)] or schemas
    return [key for each in schemas for key in each.model_fields if key != "folders"]


def _schemas_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _schemas_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
