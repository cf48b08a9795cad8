"""What a metric is given, and what it offers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from toolkit.answers.interface import answer_type
from toolkit.answers.marks import Mark
from toolkit.core.errors import ToolkitError
from toolkit.core.records import Example, Prediction, Runtime, ScoringProtocol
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
    protocol: ScoringProtocol
    runtime: Runtime
    notes: list[str] = field(default_factory=list)
    """For metrics to add what a reader of the scores should know."""

    def texts(self) -> list[str]:
        return [answer or "" for answer in self.answers]

    def golds(self) -> list[str]:
        return [example.gold for example in self.examples]

    def correct(self) -> list[bool]:
        """Whether each answer equals its gold, as answers of the task's type compare."""
        is_right = answer_type(self.task, self.protocol).is_right
        pairs = zip(self.answers, self.golds(), strict=True)
        return [answer is not None and is_right(answer, gold) for answer, gold in pairs]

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
    is_bounded: ClassVar[bool] = False
    """Whether each row earns between 0 and 100%, whatever the other rows. Then `check` can stop early."""
    compares_samples: ClassVar[bool] = False
    """Whether it scores a row's several samples together, and so means nothing for one."""
    uses_model: ClassVar[bool] = False
    depends_on_protocol: ClassVar[bool] = False

    @classmethod
    def suits(cls, answer_type: str) -> bool:
        return cls.answer_types is None or answer_type in cls.answer_types

    def keys(self) -> tuple[str, ...]:
        """Those that `measure` can return."""
        raise NotImplementedError

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        raise NotImplementedError

    def measure_samples(self, samples: Sequence[Inputs]) -> dict[str, Statistic]:
        """Each key's mean over the samples. A row stays one row, so intervals and tests are over rows."""
        measured = [self.measure(sample) for sample in samples]
        keys = dict.fromkeys(key for each in measured for key in each)
        return {key: Statistic.pooled([each[key] for each in measured if key in each]) for key in keys}

    def marks(self, inputs: Inputs) -> list[list[Mark]] | None:
        """What a report points out in each row. It loads no model."""
        return None

    def settings(self) -> dict[str, Any]:
        """What the signature shows of the parameters. No local paths."""
        return self.model_dump(mode="json")
