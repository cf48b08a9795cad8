"""`--set KEY=VALUE`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from toolkit.core.errors import InputError
from toolkit.specs.documents import parse_yaml
from toolkit.specs.model import MODEL_KINDS
from toolkit.specs.task import Task

Settings = Iterable[str] | Mapping[str, Any]
"""`KEY=VALUE` strings, or values by dotted key."""

# Anything else is taken as typed, so that a template needs no second layer of quotes.
_YAML_VALUE = re.compile(r"""[.-]*\w[\w.-]*|\[.*\]|\{[^{%].*\}|\{\}|".*"|'.*'""", re.DOTALL)


@dataclass(frozen=True)
class Overrides:
    """Values by dotted key, sorted by the spec that they change."""

    task: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, settings: Settings) -> Self:
        overrides = cls()
        for key, value in settings.items() if isinstance(settings, Mapping) else map(_split, settings):
            head, _, rest = key.partition(".")
            if rest and head in ("task", "model", "recipe"):
                values, name = getattr(overrides, head), rest
            elif head not in Task.model_fields and any(
                head in kind.model_fields for kind in MODEL_KINDS.values()
            ):
                values, name = overrides.model, key
            else:
                values, name = overrides.task, key
            if name in values and values[name] != value:
                raise InputError(f"--set {key} takes one value, and was given {values[name]} and {value}.")
            values[name] = value
        return overrides

    def only_task(self) -> dict[str, Any]:
        if unused := [*self.model, *self.recipe]:
            raise InputError(f"--set {unused[0]}: no model runs here, so only the task's keys can be set.")
        return self.task


def _split(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {setting}: expected KEY=VALUE, such as generation.max_new_tokens=8.")
    return key.strip(), parse_yaml(value, f"--set {key}") if _YAML_VALUE.fullmatch(value) else value
