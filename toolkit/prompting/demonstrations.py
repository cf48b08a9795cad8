"""Choosing the worked examples that stand before a query."""

import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Any

from toolkit.core.records import Example, Runtime
from toolkit.data.examples import fingerprint, written_example
from toolkit.data.templates import render
from toolkit.specs.encoder import Encoder
from toolkit.specs.task import Prompting, Task

Pool = Callable[[], Sequence[Example]]
"""Gives the training rows. Called only if they are needed."""
Orders = Callable[[Sequence[str]], Iterable[Iterable[int]]]


def first_others(order: Iterable[int], keys: Sequence[Hashable], own: Hashable, k: int) -> list[int]:
    """The first k positions whose key is not the query's own, which would give its answer away."""
    return list(islice((position for position in order if keys[position] != own), k))


def similarity_order(texts: Sequence[str], encoder: str, runtime: Runtime) -> Orders:
    """For each query, the positions of `texts`, the most similar first."""
    encode = _text_encoder(encoder, runtime.device).encode
    vectors = encode(texts)
    return lambda queries: ((-(vectors @ query)).argsort(kind="stable") for query in encode(queries))


@cache
def _text_encoder(encoder: str, device: str | None) -> Any:
    """At float32: rounding reorders near neighbours, and a model's precision must not change its prompts."""
    from toolkit.backends.encoders import TextEncoder

    return TextEncoder(Encoder(weights=encoder), Runtime(device))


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
                orders = self._by_similarity(self._texts(examples))
        keys = [candidate.key for candidate in self._candidates]
        return [
            [self._candidates[position] for position in first_others(order, keys, example.key, self._spec.k)]
            for example, order in zip(examples, orders, strict=True)
        ]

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
    def _by_similarity(self) -> Orders:
        return similarity_order(self._texts(self._candidates), self._spec.encoder, self._runtime)

    def _random_order(self, example: Example) -> Iterable[int]:
        """A shuffle that is drawn only as far as it is read."""
        generator, drawn = random.Random(f"{self._runtime.seed} {example.index}"), set[int]()
        while len(drawn) < len(self._candidates):
            if (position := generator.randrange(len(self._candidates))) not in drawn:
                drawn.add(position)
                yield position

    def _texts(self, examples: Sequence[Example]) -> list[str]:
        with self._task.blaming("prompt.demonstrations.by" if self._spec.by else "prompt.template"):
            return [render(self._compared, example) for example in examples]
