"""A text model that is prompted once for each example."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolkit.backends.interface import Backend, NegotiatingBackend
from toolkit.backends.resuming import sampler_identity
from toolkit.core.records import Example, Prediction
from toolkit.prompting.prompts import FittedPrompt, PromptBuilder
from toolkit.specs.task import Task
from toolkit.training.record import TrainedRecord

_FIRST_PROMPTS = 16
"""Several, since a model may reason about some prompts and not others."""


class PromptedSystem:
    def __init__(
        self, task: Task, backend: Backend, builder: PromptBuilder, trained: TrainedRecord | None
    ) -> None:
        self._task, self._backend, self._builder = task, backend, builder
        self.trained = [trained] if trained else []
        self._prepared: dict[int, FittedPrompt] = {}

    @property
    def block_size(self) -> int:
        return self._backend.block_size

    @property
    def batch_invariant(self) -> bool:
        return self._backend.batch_invariant

    def identity(self) -> dict[str, Any]:
        sampler = sampler_identity(self._backend, self._task.generation)
        return self._backend.identity() | sampler | self._builder.identity()

    def negotiate(self, examples: Sequence[Example]) -> bool:
        if not isinstance(self._backend, NegotiatingBackend) or self._task.answer.choose == "likelihood":
            return False
        prompts = [fitted.prompt for fitted in self._prompts(examples)]
        self._backend.negotiate(prompts, self._task.generation, _FIRST_PROMPTS)
        return True

    def load(self, examples: Sequence[Example]) -> None:
        self._backend.prepare([fitted.prompt for fitted in self._prompts(examples)], self._task.generation)
        self._backend.load()

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        fitted = self._prompts(examples)
        prompts = [each.prompt for each in fitted]
        if self._task.answer.choose == "likelihood":
            completions = self._backend.rank(
                prompts, [self._builder.choices(example) for example in examples]
            )
        else:
            completions = self._backend.generate(prompts, self._task.generation)
        for completion in completions:
            best, position = completion.candidates[0], completion.position
            events = {"cut_prompts": int(fitted[position].cut), "capped_outputs": int(best.capped)}
            counts = {name: count for name, count in {**completion.counts, **events}.items() if count}
            index = examples[position].index
            if failure := completion.failure or best.failure:
                yield failure.as_prediction(index, completion.prompt, counts)
            else:
                yield Prediction(index, completion.prompt, best.text, counts=counts)

    def _prompts(self, examples: Sequence[Example]) -> list[FittedPrompt]:
        if new := [example for example in examples if example.index not in self._prepared]:
            built = self._builder.build(new, self._backend)
            self._prepared |= {example.index: fitted for example, fitted in zip(new, built, strict=True)}
        return [self._prepared[example.index] for example in examples]
