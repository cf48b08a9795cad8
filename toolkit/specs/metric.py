"""A named metric."""

from typing import Any, Self

from pydantic import Field, FiniteFloat, model_validator

from toolkit.core.registry import Registry
from toolkit.specs.base import Spec

METRICS: Registry[Any] = Registry("toolkit.metrics", "implementation")
"""Subclasses of `toolkit.scoring.interface.Scorer`."""


class Metric(Spec):
    implementation: str
    """A built-in one, `evaluate:NAME`, `module:function`, or `file.py:function` beside this file."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """A function and an `evaluate` metric get these as keyword arguments."""
    higher_is_better: bool = True
    names: dict[str, str] = Field(default_factory=dict)
    """What a paper's table calls its keys, such as {rouge1: ROUGE-1}."""
    keys: tuple[str, ...] = ()
    """Which results of a function or an `evaluate` metric to report. By default, every number."""
    scale: FiniteFloat = Field(default=100, gt=0)
    """Their results are multiplied by this. Give 1 if they are not fractions."""

    @property
    def runs_user_code(self) -> bool:
        """Whether computing it executes code from outside the toolkit."""
        return ":" in self.implementation

    @model_validator(mode="after")
    def _builtin_keeps_its_keys(self) -> Self:
        if not self.runs_user_code and (self.keys or self.scale != 100):
            raise ValueError("keys and scale apply only to a function or an `evaluate` metric")
        return self
