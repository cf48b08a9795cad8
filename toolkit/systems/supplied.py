"""Models that a Python caller hands over: a function, or weights already in memory."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.backends.interface import Backend, Candidate, Completion
from toolkit.backends.opening import wrap_model
from toolkit.core.errors import InputError
from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation

Function = Callable[[str], str]
"""From a prompt to an output."""
InMemory = tuple[Any, Any]
"""A transformers or peft model, and its tokenizer."""


@dataclass(frozen=True)
class SuppliedModel:
    name: str
    backend: Backend


def supply(model: Function | InMemory) -> SuppliedModel:
    if isinstance(model, tuple):
        name = getattr(model[0], "name_or_path", "").rstrip("/").rpartition("/")[2] or type(model[0]).__name__
        return SuppliedModel(name, wrap_model(*model, name=name))
    if hasattr(model, "generate") or not callable(model):
        raise InputError("A model is a name, a path, a function of the prompt, or a pair (model, tokenizer).")
    return SuppliedModel(
        getattr(model, "__name__", type(model).__name__).strip("<>"), _FunctionBackend(model)
    )


class _FunctionBackend:
    block_size = 1024
    batch_invariant = True

    def __init__(self, function: Function) -> None:
        self._function = function
        # Nothing tells whether a function still does what it did, so its runs are never reused.
        self._identity = {"function": uuid.uuid4().hex}

    def identity(self) -> dict[str, Any]:
        return self._identity

    def input_limit(self, generation: Generation) -> None:
        return None

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        raise InputError("A function has no tokenizer, so prompt.max_tokens cannot apply to it.")

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        """A function reads any text."""

    def load(self) -> None:
        """It is in memory already."""

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        for position, text in enumerate(map(Prompt.text, prompts)):
            output: object = self._function(text)
            if not isinstance(output, str):
                raise InputError(f"The model function must return text, not {output!r:.60}.")
            yield Completion(position, text, [Candidate(output)])

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        raise InputError("A function gives no likelihoods. Set answer.choose to generate.")
