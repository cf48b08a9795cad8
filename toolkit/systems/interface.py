"""What every system offers."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from toolkit.core.records import Example, Prediction
from toolkit.training.record import TrainedRecord


class System(Protocol):
    """Turns examples into predictions. Making one is cheap: the weights wait for `load`."""

    @property
    def block_size(self) -> int:
        """A run is cut into consecutive blocks of this many rows, one to a `predict` call."""

    @property
    def batch_invariant(self) -> bool:
        """If not, a block that was interrupted is computed whole again, so that the plan stays fixed."""

    @property
    def trained(self) -> Sequence[TrainedRecord]:
        """The parts that `toolkit train` made."""

    def identity(self) -> dict[str, Any]:
        """All that decides its predictions, but for the task, the examples and the seed. No paths."""

    def load(self, examples: Sequence[Example]) -> None:
        """Get ready to predict these examples."""

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        """One prediction for each example, as they finish."""
