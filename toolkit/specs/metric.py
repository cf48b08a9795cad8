"""A named metric."""

from typing import Any

from pydantic import Field

from toolkit.specs.base import Spec


class Metric(Spec):
    implementation: str
    parameters: dict[str, Any] = Field(default_factory=dict)
    higher_is_better: bool = True
