"""What metrics with a model share: its identity, and scores kept on disk so that it runs once for a pair."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from toolkit.backends.checkpoints import weights_identity
from toolkit.core.cache import cached
from toolkit.core.errors import ToolkitError, first_line
from toolkit.core.records import Runtime
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.specs.base import Reference
from toolkit.specs.local_models import TransformersModel

# A chunk's token vectors are in memory together (about 300 MB), and its scores are saved together.
_CHUNK_CHARACTERS = 250_000


class Pair(NamedTuple):
    reference: str
    candidate: str


Network = TypeVar("Network")
ScorePairs = Callable[[Sequence[Pair]], list[list[float]]]


def trimmed_pairs(inputs: Inputs) -> list[Pair]:
    def trim(text: str) -> str:
        # JSON can hold half of a surrogate pair, which tokenizers refuse.
        return text.strip().encode(errors="replace").decode()

    return [Pair(trim(gold), trim(text)) for gold, text in zip(inputs.golds(), inputs.texts(), strict=True)]


class ModelScorer(Scorer):
    uses_model: ClassVar[bool] = True

    model: Reference
    """A folder, or a hub id with an optional `@revision`."""
    _network: Any = None

    def network(self, kind: Callable[..., Network], name: str, runtime: Runtime, **options: Any) -> Network:
        """Made once, and kept for further samples and the other protocol."""
        self._network = self._network or kind(name, self.checkpoint(), runtime, **options)
        return self._network

    def checkpoint(self) -> TransformersModel:
        if Path(self.model).is_dir():
            return TransformersModel(weights=self.model)
        weights, _, revision = self.model.partition("@")
        return TransformersModel(weights=weights, revision=revision or None)

    def settings(self) -> dict[str, Any]:
        by_content = {"model": weights_identity(self.model)} if Path(self.model).is_dir() else {}
        return super().settings() | by_content

    def load(self, pairs: Sequence[Pair], runtime: Runtime) -> ScorePairs:
        """The function that scores any of these pairs. Called only if some are not in the cache."""
        raise NotImplementedError

    def cached_scores(
        self, pairs: Sequence[Pair], runtime: Runtime, *depends_on: object
    ) -> list[list[float]]:
        """`depends_on` is whatever decides a pair's numbers besides its texts and the weights."""

        def compute(missing: list[Pair]) -> Iterator[dict[Pair, bytes]]:
            score = self.load(pairs, runtime)
            for chunk in _chunks(missing):
                yield {pair: json.dumps(row).encode() for pair, row in zip(chunk, score(chunk), strict=True)}

        checkpoint = self.checkpoint()
        try:
            weights = weights_identity(checkpoint.weights, checkpoint.revision)
            identity = [type(self).__name__, self.version, weights, depends_on]
            return [json.loads(row) for row in cached("scores", identity, pairs, compute)]
        except ToolkitError as error:
            raise MetricUnavailableError(str(error)) from None
        except (ImportError, MemoryError, OSError, RuntimeError) as error:
            cause = first_line(error) or type(error).__name__
            raise MetricUnavailableError(f"{checkpoint.weights} could not be run: {cause}") from None


def _chunks(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    start = size = 0
    for end, pair in enumerate(pairs, 1):
        size += len(pair.reference) + len(pair.candidate)
        if size >= _CHUNK_CHARACTERS or end == len(pairs):
            yield pairs[start:end]
            start, size = end, 0
