"""Models that a Python caller hands over: a function, or weights already in memory."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import Field

from toolkit.backends.interface import Backend, Candidate, Completion
from toolkit.backends.opening import wrap_model
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.generation import Generation
from toolkit.specs.model import TextModel

Function = Callable[[str], str]
"""From a prompt to an output."""
InMemory = tuple[Any, Any]
"""A transformers or peft model, and its tokenizer."""


class SuppliedModel(TextModel):
    kind: str = "supplied"
    backend: Any = Field(exclude=True)

    backend_factory = "toolkit.systems.supplied:supplied_backend"


def supplied_backend(model: SuppliedModel, runtime: Runtime) -> Backend:
    return model.backend


def supply(model: Function | InMemory) -> SuppliedModel:
    if isinstance(model, tuple):
        name = getattr(model[0], "name_or_path", "").rstrip("/").rpartition("/")[2] or type(model[0]).__name__
        return SuppliedModel(name=name, backend=wrap_model(*model, name=name))
    if hasattr(model, "generate") or not callable(model):
        raise InputError("A model is a name, a path, a function of the prompt, or a pair (model, tokenizer).")
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    return SuppliedModel(name=name, backend=_FunctionBackend(model))


class _FunctionBackend(Backend):
    def __init__(self, function: Function) -> None:
        self._function = function
        # Nothing tells whether a function still does what it did, so its runs are never reused.
        self._identity = {"function": uuid.uuid4().hex}

    def identity(self) -> dict[str, Any]:
        return self._identity

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        for position, text in enumerate(map(Prompt.text, prompts)):
            output: object = self._function(text)
            if not isinstance(output, str):
                raise InputError(f"The model function must return text, not {output!r:.60}.")
            yield Completion(position, text, [Candidate(output)])
