"""A Python function as the model."""

import inspect
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any

from toolkit.backends.interface import Backend, Candidate, Completion, Traits
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation


@dataclass(frozen=True)
class FunctionModel:
    """A function as the model, with how to call it and what to know it by.

    If the function has a parameter `generation`, it gets the decoding settings. One named `seed`, or with
    batches `seeds`, gets a number for each output. Several samples of a prompt are asked for one by one.

    Args:
        function: From a prompt to an output or, with `batch_size`, from a list of them to a list.
        name: The system's name. By default, the function's.
        version: With a name, it lets a run resume and be reused. Change it whenever the outputs may change.
        batch_size: The most prompts in one call.
        chat: Whether a prompt is a list of chat messages instead of text, worded as for a chat model.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    name: str = ""
    version: str | None = None
    batch_size: int | None = None
    chat: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"FunctionModel takes a function, not {self.function!r:.60}.")
        if self.version is not None and not self.name:
            raise InputError(
                "FunctionModel needs a name with its version, or its runs could pass for another's."
            )
        if self.batch_size is not None and not (isinstance(self.batch_size, int) and self.batch_size > 0):
            raise InputError(f"batch_size is a whole number from 1, not {self.batch_size!r:.60}.")


class FunctionBackend(Backend):
    def __init__(self, model: FunctionModel) -> None:
        self._model = model
        # Without a version, nothing tells whether a function still does what it did.
        self._identity: dict[str, Any] = {"function": uuid.uuid4().hex}
        if model.version is not None:
            self._identity = {"function": model.name, "version": str(model.version), "chat": model.chat}

    def identity(self) -> dict[str, Any]:
        return self._identity

    @property
    def block_size(self) -> int:
        batch = self._model.batch_size or 1
        return batch * max(super().block_size // batch, 1)

    def traits(self) -> Traits | None:
        return Traits("chat") if self._model.chat else None

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        samples = generation.num_return_sequences
        if samples > 1 and not generation.temperature:
            raise InputError("A function gives one output a call, and so no beams. Use --samples instead.")
        outputs = self._outputs(prompts, samples, generation.model_copy(update={"num_return_sequences": 1}))
        for position, prompt in enumerate(prompts):
            candidates = [Candidate(text).before(generation.stop) for text in islice(outputs, samples)]
            yield Completion(position, prompt.transcript() if self._model.chat else prompt.text(), candidates)

    def _outputs(self, prompts: Sequence[Prompt], samples: int, generation: Generation) -> Iterator[str]:
        model = self._model
        named = _parameters(model.function)
        requests = (
            (prompt.messages() if model.chat else prompt.text(), int(digest([prompt.seed, sample])[:7], 16))
            for prompt in prompts
            for sample in range(samples)
        )
        while batch := list(islice(requests, model.batch_size or 1)):
            inputs, seeds = map(list, zip(*batch, strict=True))
            seeding = {"seeds": seeds} if model.batch_size else {"seed": seeds[0]}
            offered = {"generation": generation, **seeding}
            settings = {name: value for name, value in offered.items() if name in named}
            if model.batch_size:
                yield from map(_text, _one_each(model.function(inputs, **settings), len(batch)))
            else:
                yield _text(model.function(inputs[0], **settings))


def _parameters(function: Callable[..., Any]) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions do not tell.
        return set()


def _one_each(outputs: object, prompts: int) -> Sequence[object]:
    if not isinstance(outputs, list | tuple):
        raise InputError(f"With batch_size, the model function must return a list, not {outputs!r:.60}.")
    if len(outputs) != prompts:
        raise InputError(f"The model function returned {len(outputs):,} outputs for {prompts:,} prompts.")
    return outputs


def _text(output: object) -> str:
    if not isinstance(output, str):
        raise InputError(f"The model function must return text, not {output!r:.60}.")
    return output
