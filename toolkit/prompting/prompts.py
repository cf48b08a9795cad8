"""Rendering examples as prompts that fit a model. Training and evaluation share it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolkit.backends.interface import Backend
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Example, Prompt, Runtime
from toolkit.data.templates import render, variables
from toolkit.prompting.demonstrations import DemonstrationChooser, Pool
from toolkit.specs.task import Task


@dataclass(frozen=True, slots=True)
class FittedPrompt:
    prompt: Prompt
    cut: bool = False
    """Whether it lost demonstrations or text to the length limit."""


class PromptBuilder:
    def __init__(self, task: Task, pool: Pool, runtime: Runtime) -> None:
        if task.prompt is None:
            raise InputError(f"{task.name} has no prompt, so a text model cannot run on it.")
        self._task, self._spec, self._seed = task, task.prompt, runtime.seed
        self._chooser = DemonstrationChooser(task, task.prompt, pool, runtime)

    def identity(self) -> dict[str, Any]:
        return self._chooser.identity()

    def target(self, example: Example) -> str:
        """What a model should write."""
        return self._fill("target", self._spec.target, example)

    def choices(self, example: Example) -> list[str]:
        """What a model would write for each label."""
        if leaks := set(variables(self._spec.target)) & set(variables(self._task.answer.gold)):
            cause = f"it must use 'gold', not '{leaks.pop()}', to choose by likelihood."
            raise self._task.mistake("prompt.target", cause)
        return [self.target(replace(example, gold=label)) for label in self._task.answer.labels]

    def render(self, examples: Sequence[Example]) -> list[Prompt]:
        """Prompts at their full length."""
        return [
            Prompt(
                query=self._query(example),
                instruction=self._fill("instruction", self._spec.instruction, example),
                # The most useful demonstration stands nearest the query, and is the last to be dropped.
                demonstrations=tuple(map(self._demonstration, reversed(others))),
                seed=zlib.crc32(f"{self._seed} {example.index}".encode()),
            )
            for example, others in zip(examples, self._chooser.choose(examples), strict=True)
        ]

    def build(self, examples: Sequence[Example], backend: Backend) -> list[FittedPrompt]:
        """Prompts within the task's and the model's limits."""
        prompts = self.render(examples)
        limits = [self._spec.max_tokens, backend.input_limit(self._task.generation)]
        if (limit := min((limit for limit in limits if limit is not None), default=None)) is None:
            return [FittedPrompt(prompt) for prompt in prompts]
        return [
            FittedPrompt(self._fit(example, prompt, backend, limit) if size > limit else prompt, size > limit)
            for example, prompt, size in zip(examples, prompts, backend.count_tokens(prompts), strict=True)
        ]

    def _fill(self, key: str, template: str, example: Example) -> str:
        try:
            return render(template, example)
        except InputError as error:
            row = f"row {example.index}" if example.index >= 0 else "a written demonstration"
            raise self._task.mistake(f"prompt.{key}", f"in {row}, {error}") from None

    def _query(self, example: Example, own: str | None = None) -> str:
        """`own` is the demonstrations' template."""
        key, template = ("demonstrations.template", own) if own else ("template", self._spec.template)
        query = self._fill(key, template, example)
        form = self._spec.answer_format and self._fill("answer_format", self._spec.answer_format, example)
        return f"{query}\n\n{form}" if form else query

    def _demonstration(self, example: Example) -> tuple[str, str]:
        return self._query(example, self._spec.demonstrations.template), self.target(example)

    def field_to_shorten(self, example: Example) -> str | None:
        name = self._spec.shorten
        if name is not None and name not in example.fields:
            hint = did_you_mean(name, example.fields)
            raise self._task.mistake("prompt.shorten", f"'{name}' is not a field. {hint}")
        return name

    def _fit(self, example: Example, prompt: Prompt, backend: Backend, limit: int) -> Prompt:
        def fits(candidate: Prompt) -> bool:
            return backend.count_tokens([candidate])[0] <= limit

        while prompt.demonstrations:
            if fits(prompt := replace(prompt, demonstrations=prompt.demonstrations[1:])):
                return prompt
        too_long = f"{self._task.name}, row {example.index}: the prompt is over the limit of {limit:,} tokens"
        if (name := self.field_to_shorten(example)) is None:
            raise InputError(f"{too_long}. Name the field that may be cut, as prompt.shorten.")

        def keeping(characters: int) -> Prompt:
            fields = {**example.fields, name: _head(example.fields[name], characters)}
            return replace(prompt, query=self._query(replace(example, fields=fields)))

        if not fits(keeping(0)):
            raise InputError(f"{too_long}, even without its '{name}'.")
        fitting, overlong = 0, len(str(example.fields[name]))
        while overlong - fitting > 1:
            middle = (fitting + overlong) // 2
            fitting, overlong = (middle, overlong) if fits(keeping(middle)) else (fitting, middle)
        return keeping(fitting)


def _head(value: str | list[str], characters: int) -> str | list[str]:
    if not isinstance(value, list):
        return str(value)[:characters]
    return "\0".join(map(str, value))[:characters].split("\0")
