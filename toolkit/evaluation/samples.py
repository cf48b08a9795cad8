"""The decoding that `--samples` asks for."""

from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.nested import nest
from toolkit.specs.model import Model
from toolkit.specs.request import EvalRequest
from toolkit.specs.task import Task

DEFAULT_TEMPERATURE = 0.7


def without_beams(request: EvalRequest) -> dict[str, Any]:
    """Changes that make room for sampling. They go over the task's and the model's, and under `--set`."""
    return {"generation.num_beams": 1, "generation.num_return_sequences": 1} if request.samples > 1 else {}


def with_samples(task: Task, model: Model, request: EvalRequest) -> Task:
    """Samples, at the default temperature if there is none, or else the best of the `--set` beams."""
    if (samples := request.samples) == 1:
        return task
    generation, given = task.generation, nest(request.overrides.task).get("generation", {})
    for is_refused, cause in [
        (not model.uses_task_prompt, f"{model.name} is no prompted model, and gives one output a row"),
        (task.answer.choose == "likelihood", "likelihood gives one answer. Set answer.choose to generate"),
        (generation.num_return_sequences not in (1, samples), "num_return_sequences is another number"),
        (1 < generation.num_beams < samples, f"there are only {generation.num_beams} beams"),
        (given.get("temperature") == 0 and generation.num_beams == 1, "at temperature 0 all would be equal"),
    ]:
        if is_refused:
            raise InputError(f"--samples {samples}: {cause}.")
    temperature = generation.temperature or (DEFAULT_TEMPERATURE if generation.num_beams == 1 else 0.0)
    changes = {"num_return_sequences": samples, "temperature": temperature}
    return task.model_copy(update={"generation": generation.model_copy(update=changes)})
