"""What a run must not mix when it goes on: two samplers, or two ways of rounding. It imports no torch."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, runtime_checkable

from toolkit.core.errors import InputError
from toolkit.core.records import Prediction
from toolkit.specs.generation import Generation

# The counts that mark a row which `generate` computed because an engine failed its self-check.
AFTER_ENGINE_ERROR = "generate_after_engine_error"
AFTER_ENGINE_MISMATCH = "generate_after_engine_mismatch"


@runtime_checkable
class HasSampler(Protocol):
    """A backend that draws its samples itself."""

    sampler_version: int


def sampler_identity(backend: object, generation: Generation) -> dict[str, int]:
    if generation.temperature and isinstance(backend, HasSampler):
        return {"sampler": backend.sampler_version}
    return {}


def by_one_engine(predictions: Iterable[Prediction], saved: Mapping[int, Prediction]) -> Iterator[Prediction]:
    """Which engine runs is known only once the weights are loaded, so a run's identity cannot hold it."""
    for prediction in predictions:
        before, now = _engine(next(iter(saved.values()), prediction)), _engine(prediction)
        if before != now:
            raise InputError(
                f"The run's {len(saved):,} saved predictions came from {before}. The rest would come from "
                f"{now}, which rounds differently at this precision. Go on where the run began, "
                "or start anew with --set model.engine=generate."
            )
        yield prediction


def _engine(prediction: Prediction) -> str:
    fell_back = AFTER_ENGINE_ERROR in prediction.counts or AFTER_ENGINE_MISMATCH in prediction.counts
    return "`generate`" if fell_back else "the toolkit's engine"
