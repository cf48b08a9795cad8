"""The ranker: rounds of small networks, over the candidates that each fine-tuned encoder finds."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from scipy.special import expit

from toolkit.backends.encoders import TextEncoder
from toolkit.core.errors import InputError
from toolkit.core.files import read_text, write_text
from toolkit.entailment.retrieval.ranker.candidates import Query, find_candidates
from toolkit.entailment.retrieval.ranker.index import Array, Index, Space, TrainingTree
from toolkit.entailment.retrieval.ranker.set_features import set_features
from toolkit.entailment.retrieval.searches import Positions, best_first

_TREES_FILE, _WEIGHTS_FILE = "ranker.json", "ranker.safetensors"
_SIZE_LIMIT = 2**28


@dataclass(frozen=True)
class Round:
    """A network with one hidden layer, from a candidate's features to the log odds that it is a leaf."""

    mean: Array
    deviation: Array
    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array

    def logits(self, features: Array) -> Array:
        hidden = (features - self.mean) / self.deviation @ self.hidden.T + self.hidden_bias
        return (hidden * expit(hidden)) @ self.output[0] + self.output_bias


class _Manifest(BaseModel):
    format_version: Literal[1] = 1
    """Changes with the features, as the weights fit no others."""
    rounds: int
    trees: list[TrainingTree]


def save_ranker(folder: Path, trees: list[TrainingTree], rounds: Sequence[Round]) -> None:
    write_text(folder / _TREES_FILE, _Manifest(rounds=len(rounds), trees=trees).model_dump_json())
    tensors = {f"{n}.{name}": array for n, each in enumerate(rounds) for name, array in vars(each).items()}
    save_file(tensors, folder / _WEIGHTS_FILE)


def load_ranker(folder: Path) -> tuple[list[TrainingTree], list[Round]]:
    try:
        manifest = _Manifest.model_validate_json(read_text(folder / _TREES_FILE, limit=_SIZE_LIMIT))
        tensors = load_file(folder / _WEIGHTS_FILE)
        rounds = [Round(*(tensors[f"{n}.{f.name}"] for f in fields(Round))) for n in range(manifest.rounds)]
    except (ValidationError, SafetensorError, OSError, KeyError):
        raise InputError(
            f"{folder}: the ranker is damaged or of another version. Delete the folder and train it again."
        ) from None
    return manifest.trees, rounds


class RankerSearch:
    def __init__(
        self, corpus: Sequence[str], folder: Path, pretrained: TextEncoder, tuned: Sequence[TextEncoder]
    ) -> None:
        trees, self._rounds = load_ranker(folder)
        self._index = Index(corpus, trees)
        self._encoder, self._space = pretrained, Space.of(self._index, pretrained)
        self._tuned = [(encoder, Space.of(self._index, encoder)) for encoder in tuned]

    def rank(self, query: str) -> Positions:
        [vector] = self._encoder.encode([query], alone=True)
        tuned = [(space, encoder.encode([query], alone=True)[0]) for encoder, space in self._tuned]
        return self._best(
            np.sum([self._chances(Query(query, vector, own), space) for space, own in tuned], axis=0)
        )

    def rank_held_out(self, tree: int, encoder: int) -> Positions:
        """For a training tree's hypothesis, without its own votes, by an encoder that did not see it."""
        _, space = self._tuned[encoder]
        query = Query(
            self._index.hypotheses[tree], self._space.hypotheses[tree], space.hypotheses[tree], tree
        )
        return self._best(self._chances(query, space))

    def _chances(self, query: Query, tuned: Space) -> Array:
        candidates = find_candidates(self._index, self._space, tuned, query)
        logits = self._rounds[0].logits(candidates.features)
        for later in self._rounds[1:]:
            logits = later.logits(set_features(candidates, logits, self._space, tuned))
        chances = np.zeros(len(self._index.facts))
        chances[candidates.facts] = expit(logits)
        return chances

    def _best(self, chances: Array) -> Positions:
        return self._index.positions[best_first(chances)]
