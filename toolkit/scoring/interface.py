"""What a metric is given, and what it offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from toolkit.core.errors import ToolkitError
from toolkit.core.records import Example, Prediction, Protocol, Runtime
from toolkit.scoring.aggregates import Statistic
from toolkit.specs.base import Strict
from toolkit.specs.task import Task


class MetricUnavailableError(ToolkitError):
    """A metric is undefined for these outputs, or its model cannot be loaded. The others go on."""


@dataclass(frozen=True, slots=True)
class Inputs:
    """Examples, their predictions and the answers read from them, in the same order."""

    task: Task
    examples: Sequence[Example]
    predictions: Sequence[Prediction]
    answers: Sequence[str | None]
    """None where the output holds no readable answer."""
    whole: Sequence[Example]
    protocol: Protocol
    runtime: Runtime
    notes: list[str] = field(default_factory=list)
    """For metrics to add what a reader of the scores should know."""

    def texts(self) -> list[str]:
        return [answer or "" for answer in self.answers]

    def golds(self) -> list[str]:
        return [example.gold for example in self.examples]

    def contexts(self) -> list[Mapping[str, str]]:
        """The sentences that each proof was written from."""
        rows = zip(self.column("context"), self.predictions, strict=True)
        return [own if prediction.context is None else prediction.context for own, prediction in rows]

    def has_field(self, name: str) -> bool:
        return all(name in example.fields for example in self.examples)

    def require_fields(self, *names: str) -> None:
        for name in names:
            if not self.has_field(name):
                raise MetricUnavailableError(
                    f"It needs the field '{name}', which task '{self.task.name}' lacks."
                )

    def column(self, name: str) -> list[Any]:
        self.require_fields(name)
        return [example.fields[name] for example in self.examples]


class Scorer(Strict):
    """A metric's implementation. Its fields are the `parameters` of the YAML file."""

    version: ClassVar[int] = 1
    """Raised whenever a change to the code can change a score."""
    answer_types: ClassVar[tuple[str, ...] | None] = None
    """Those for which it means something. None for any."""
    uses_model: ClassVar[bool] = False
    depends_on_protocol: ClassVar[bool] = False

    def keys(self) -> tuple[str, ...]:
        """Those that `measure` can return."""
        raise NotImplementedError

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """What the signature shows of the parameters. No local paths."""
        return self.model_dump(mode="json")
