"""What metrics with a model share: its identity, and scores kept on disk so that it runs once for a pair."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from toolkit.backends.checkpoints import weights_identity
from toolkit.core.errors import ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.places import cache_dir
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.specs.base import Reference
from toolkit.specs.text_models import TransformersModel

# A chunk's token vectors are in memory together (about 300 MB), and its scores are saved together.
_CHUNK_CHARACTERS = 250_000


class Pair(NamedTuple):
    reference: str
    candidate: str


def trimmed_pairs(inputs: Inputs) -> list[Pair]:
    def trim(text: str) -> str:
        # JSON can hold half of a surrogate pair, which tokenizers refuse.
        return text.strip().encode(errors="replace").decode()

    return [Pair(trim(gold), trim(text)) for gold, text in zip(inputs.golds(), inputs.texts(), strict=True)]


class ModelScorer(Scorer):
    uses_model: ClassVar[bool] = True

    model: Reference
    """A folder, or a hub id with an optional `@revision`."""

    def checkpoint(self) -> TransformersModel:
        weights, _, revision = (
            (self.model, "", "") if Path(self.model).is_dir() else self.model.partition("@")
        )
        return TransformersModel(weights=weights, revision=revision or None)

    def settings(self) -> dict[str, Any]:
        return super().settings() | (
            {"model": weights_identity(self.model)} if Path(self.model).is_dir() else {}
        )

    def cached_scores(
        self,
        pairs: Sequence[Pair],
        compute: Callable[[Sequence[Pair]], list[list[float]]],
        *depends_on: object,
    ) -> list[list[float]]:
        """`depends_on` is whatever decides a pair's numbers besides its texts and the weights."""
        checkpoint = self.checkpoint()
        try:
            identity = weights_identity(checkpoint.weights, checkpoint.revision)
            name = digest([type(self).__name__, self.version, identity, depends_on])
            path = cache_dir("scores") / f"{name}.sqlite"
            try:
                return _through_cache(path, pairs, compute)
            except sqlite3.Error as error:
                raise ToolkitError(
                    f"{path}: {error}. This file is only a cache, and may be deleted."
                ) from None
        except ToolkitError as error:
            raise MetricUnavailableError(str(error)) from None
        except (ImportError, MemoryError, OSError, RuntimeError) as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise MetricUnavailableError(f"{checkpoint.weights} could not be run: {cause}") from None


def _through_cache(
    path: Path, pairs: Sequence[Pair], compute: Callable[[Sequence[Pair]], list[list[float]]]
) -> list[list[float]]:
    keys = {pair: digest(pair) for pair in pairs}
    with closing(sqlite3.connect(path, timeout=600)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS scores (pair TEXT PRIMARY KEY, numbers TEXT)")
        known = {
            pair: json.loads(row[0])
            for pair, key in keys.items()
            for row in store.execute("SELECT numbers FROM scores WHERE pair = ?", [key])
        }
        for chunk in _chunks([pair for pair in keys if pair not in known]):
            known.update(zip(chunk, compute(chunk), strict=True))
            with store:
                rows = ((keys[pair], json.dumps(known[pair])) for pair in chunk)
                store.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", rows)
    return [known[pair] for pair in pairs]


def _chunks(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    start = size = 0
    for end, pair in enumerate(pairs, 1):
        size += len(pair.reference) + len(pair.candidate)
        if size >= _CHUNK_CHARACTERS or end == len(pairs):
            yield pairs[start:end]
            start, size = end, 0
