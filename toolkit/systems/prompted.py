"""A text model that is prompted once for each example."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from toolkit.backends.interface import Backend, Completion, NegotiatingBackend, RestrictedBackend, Traits
from toolkit.backends.opening import open_backend
from toolkit.backends.resuming import sampler_identity
from toolkit.core.errors import ToolkitError
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.data.examples import training_examples
from toolkit.prompting.prompts import FittedPrompt, PromptBuilder
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.model import TextModel
from toolkit.specs.task import Task
from toolkit.systems.interface import System
from toolkit.training.store import named_trained, resolve_trained

Text = TypeVar("Text", bound=TextModel)
_FIRST_PROMPTS = 16
"""Several, since a model may reason about some prompts and not others."""


class PromptedSystem(System[Text]):
    def __post_init__(self) -> None:
        self._prepared: dict[int, FittedPrompt] = {}

    @classmethod
    def traits(cls, model: Text, runtime: Runtime) -> Traits | None:
        return open_backend(model, runtime).traits()

    @cached_property
    def _backend(self) -> Backend:
        return open_backend(self.model, self.runtime)

    @cached_property
    def _builder(self) -> PromptBuilder:
        pool = partial(
            training_examples, self.task, self.split, data_dir=self.runtime.data_dir, fold=self.fold
        )
        return PromptBuilder(self.task, pool, self.runtime)

    @property
    def block_size(self) -> int:
        return self._backend.block_size

    @property
    def batch_invariant(self) -> bool:
        return self._backend.batch_invariant

    def identity(self) -> dict[str, Any]:
        sampler = sampler_identity(self._backend, self.task.generation)
        # Release 0.1.0 kept one output of several, and its runs must not pass for these.
        samples = {"samples": self._samples} if self._samples > 1 else {}
        return self._backend.identity() | sampler | samples | self._builder.identity()

    @property
    def _samples(self) -> int:
        return 1 if self.task.answer.choose == "likelihood" else self.task.generation.num_return_sequences

    def check(self, example: Example) -> None:
        if isinstance(self._backend, RestrictedBackend) and self.task.answer.choose != "likelihood":
            self._backend.check_decoding(self.task.generation)

    def negotiate(self, examples: Sequence[Example]) -> None:
        if isinstance(self._backend, NegotiatingBackend) and self.task.answer.choose != "likelihood":
            prompts = [fitted.prompt for fitted in self._prompts(examples)]
            self._backend.negotiate(prompts, self.task.generation, _FIRST_PROMPTS)

    def load(self, examples: Sequence[Example]) -> None:
        self._backend.prepare([fitted.prompt for fitted in self._prompts(examples)], self.task.generation)
        self._backend.load()

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        fitted = self._prompts(examples)
        prompts = [each.prompt for each in fitted]
        if self.task.answer.choose == "likelihood":
            completions = self._backend.rank(prompts, list(map(self._builder.choices, examples)))
        else:
            completions = self._backend.generate(prompts, self.task.generation)
        for completion in completions:
            yield self._prediction(examples[completion.position], completion, fitted[completion.position].cut)

    def _prediction(self, example: Example, completion: Completion, is_cut: bool) -> Prediction:
        kept, failure = completion.candidates[: self._samples], completion.failure
        if len(kept) < self._samples:
            raise ToolkitError(f"{self.model.name} gave {len(kept)} of {self._samples} outputs for a prompt.")
        events = {
            "cut_prompts": int(is_cut),
            "capped_outputs": sum(each.capped for each in kept),
            "filtered_samples": 0 if failure else sum(each.failure is not None for each in kept),
        }
        counts = {name: count for name, count in {**completion.counts, **events}.items() if count}
        if failure:
            prediction = failure.as_prediction(example.index, completion.prompt, counts)
        else:
            prediction = Prediction(example.index, completion.prompt, kept[0].text, counts=counts)
        outputs = ["" if failure else each.text for each in kept]
        return replace(prediction, samples=outputs) if len(outputs) > 1 else prediction

    def _prompts(self, examples: Sequence[Example]) -> list[FittedPrompt]:
        if new := [example for example in examples if example.index not in self._prepared]:
            built = self._builder.build(new, self._backend)
            self._prepared |= {example.index: fitted for example, fitted in zip(new, built, strict=True)}
        return [self._prepared[example.index] for example in examples]


class TransformersSystem(PromptedSystem[TransformersModel]):
    """Its name may stand for trained weights, which it fills into `model`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        seed = self.runtime.training_seed
        self.model, record = resolve_trained(self.model, self.task, self.split, self.fold, seed)
        self.trained = [record] if record else []

    def stored_weights(self) -> list[Path]:
        return []

    @classmethod
    def traits(cls, model: TransformersModel, runtime: Runtime) -> Traits | None:
        """A trained model is asked as it was in training."""
        return None if model.tuning or named_trained(model, fold=1) else super().traits(model, runtime)

    @classmethod
    def trained_variants(cls, task: Task, model: TransformersModel, split: str | None) -> list[str]:
        if not model.awaits_training:
            named = named_trained(model, fold=1)
            return [named.record.variant] if named and named.record.task == task.name else []
        published = model.published.get(task.name)
        return super().trained_variants(task, model, split) or ([published.variant] if published else [])
