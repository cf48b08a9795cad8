"""Choosing the worked examples that stand before a query."""

import random
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from toolkit.core.records import Example, Runtime
from toolkit.data.examples import fingerprint, written_example
from toolkit.data.templates import render
from toolkit.specs.task import Prompting, Task

Pool = Callable[[], Sequence[Example]]
"""Gives the training rows. Called only if they are needed."""


class DemonstrationChooser:
    def __init__(self, task: Task, prompting: Prompting, pool: Pool, runtime: Runtime) -> None:
        self._task, self._spec, self._pool, self._runtime = task, prompting.demonstrations, pool, runtime
        self._compared = f"{{{{ {self._spec.by} }}}}" if self._spec.by else prompting.template

    def identity(self) -> dict[str, Any]:
        """What decides the choice, beyond the spec and the seed."""
        if not self._spec.k:
            return {}
        identity = {"demonstrations": fingerprint(self._candidates)}
        if self._spec.select == "similar":
            from toolkit.backends.checkpoints import weights_identity

            identity["demonstration_encoder"] = weights_identity(self._spec.encoder)
        return identity

    def choose(self, examples: Sequence[Example]) -> list[list[Example]]:
        """For each example, up to k others, the most useful first."""
        if not self._spec.k:
            return [[] for _ in examples]
        orders: Iterable[Iterable[int]]
        match self._spec.select:
            case "fixed":
                orders = (range(len(self._candidates)) for _ in examples)
            case "random":
                orders = map(self._random_order, examples)
            case "similar":
                orders = self._similar_first(examples)
        return [self._first_others(example, order) for example, order in zip(examples, orders, strict=True)]

    @cached_property
    def _candidates(self) -> Sequence[Example]:
        spec = self._spec
        if spec.rows and spec.select == "fixed":
            with self._task.blaming("prompt.demonstrations.rows"):
                candidates: Sequence[Example] = [written_example(self._task, row) for row in spec.rows]
        else:
            candidates = self._pool()[: spec.pool]
        if spec.k > len(candidates):
            raise self._task.mistake(
                "prompt.demonstrations.k",
                f"it is {spec.k}, but there are only {len(candidates)} rows to choose from "
                f"with select: {spec.select}.",
            )
        return candidates

    @cached_property
    def _candidate_vectors(self) -> Any:
        return self._embed(self._candidates)

    def _first_others(self, example: Example, order: Iterable[int]) -> list[Example]:
        candidates = (self._candidates[position] for position in order)
        return list(islice((other for other in candidates if other.key != example.key), self._spec.k))

    def _random_order(self, example: Example) -> Iterable[int]:
        """A shuffle that is drawn only as far as it is read."""
        generator, drawn = random.Random(f"{self._runtime.seed} {example.index}"), set[int]()
        while len(drawn) < len(self._candidates):
            if (position := generator.randrange(len(self._candidates))) not in drawn:
                drawn.add(position)
                yield position

    def _similar_first(self, examples: Sequence[Example]) -> Iterable[Iterable[int]]:
        for vector in self._embed(examples):
            yield (-(self._candidate_vectors @ vector)).argsort(kind="stable")

    def _embed(self, examples: Sequence[Example]) -> Any:
        from toolkit.backends.encoders import embed

        with self._task.blaming("prompt.demonstrations.by" if self._spec.by else "prompt.template"):
            texts = [render(self._compared, example) for example in examples]
        return embed(texts, self._spec.encoder, self._runtime)
