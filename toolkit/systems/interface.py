"""What every system offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from toolkit.backends.interface import Traits
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.specs.model import Model
from toolkit.specs.task import Task
from toolkit.training.record import TrainedRecord
from toolkit.training.store import Slot, stored_variants

AnyModel = TypeVar("AnyModel", bound=Model)


@dataclass(eq=False)
class System(ABC, Generic[AnyModel]):
    """Turns examples into predictions. A new one needs only `predict`."""

    task: Task
    model: AnyModel
    split: str
    runtime: Runtime
    fold: int | None = None
    trained: list[TrainedRecord] = field(default_factory=list, init=False)
    """The parts that `toolkit train` made."""

    def __post_init__(self) -> None:
        """Find the parts and any trained weights, or raise NotTrainedError. Loading them waits for `load`."""

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        """One prediction for each example, as they finish."""

    @property
    def block_size(self) -> int:
        """A run is cut into consecutive blocks of this many rows, one to a `predict` call."""
        return 64

    @property
    def batch_invariant(self) -> bool:
        """If not, a block that was interrupted is computed whole again, so that the plan stays fixed."""
        return True

    def identity(self) -> dict[str, Any]:
        """All that decides its predictions, but for the task, the examples and the seed. No paths."""
        return self.model.model_dump(mode="json", exclude={"name", "description", "citation"})

    def check(self, example: Example) -> None:
        """Refuse rows like this one, if it cannot be scored on them."""

    def negotiate(self, examples: Sequence[Example]) -> None:
        """Settle the identity with the server, if the model or a part of it `calls_api`."""

    def load(self, examples: Sequence[Example]) -> None:
        """Get ready to predict these examples."""

    def stored_weights(self) -> list[Path]:
        """The folders of the store that another machine needs to build it from `model`."""
        return [Slot.holding(record).folder(record.seed) for record in self.trained]

    @classmethod
    def traits(cls, model: AnyModel, runtime: Runtime) -> Traits | None:
        """What the task is adapted to. None leaves its prompt and decoding as they are written."""
        return None

    @classmethod
    def trained_variants(cls, task: Task, model: AnyModel, split: str | None) -> list[str]:
        """The variants of a task for which the model has weights."""
        return stored_variants(task, model.name, split) if model.trainer else []


def system_class(model: Model) -> type[System[Any]]:
    if model.system_class is None:
        raise InputError(f"{model.name} is a {model.kind}. It runs only as a part of another model.")
    return resolve_name(model.system_class)


def build_system(
    task: Task, model: Model, split: str, runtime: Runtime, fold: int | None = None
) -> System[Any]:
    return system_class(model)(task, model, split, runtime, fold)
