"""The leaf selector: which of the sentences does the proof use?

Rounds like the ranker's give each sentence a probability. Sets are drawn by those, then weighed as wholes.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from toolkit.entailment.builder.features import Pool
from toolkit.entailment.builder.heads import Manifest, Standardise
from toolkit.entailment.builder.set_network import SetNetwork, describe_sets, draw_sets
from toolkit.entailment.retrieval.ranker.index import Array
from toolkit.entailment.retrieval.ranker.set_features import set_features

ROUNDS = 3
_UNITS = 64
_DRAWS = 1000


def round_features(pool: Pool, as_distractor: Iterable[int], logits: Array | None) -> Tensor:
    """`logits` are those of the round before."""
    features = (
        pool.candidates.features if logits is None else set_features(pool.candidates, logits, *pool.spaces)
    )
    return torch.from_numpy(np.column_stack([features, np.log1p(list(as_distractor))])).float()


class RoundNetwork(nn.Module):
    """The log odds that each sentence is a leaf."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = Standardise(features, 0.01)
        self.hidden, self.output = nn.Linear(features, _UNITS), nn.Linear(_UNITS, 1)
        nn.init.constant_(self.output.bias, -2)  # about one sentence in six is a leaf

    def forward(self, features: Tensor) -> Tensor:
        return self.output(nn.functional.silu(self.hidden(self.features(features))))[:, 0]


class LeafSelector(nn.Module):
    """Each stage averages several networks: a round has one for each fold of the training rows."""

    def __init__(
        self, rounds: list[list[RoundNetwork]], sets: list[SetNetwork], distractors: Mapping[str, int]
    ) -> None:
        super().__init__()
        self.rounds, self.sets, self._distractors = rounds, sets, distractors
        self.members = nn.ModuleList([*chain(*rounds), *sets])

    @classmethod
    def untrained(cls, manifest: Manifest) -> Self:
        *widths, members, wholes = manifest.widths
        folds = range(manifest.networks)
        rounds = [[RoundNetwork(width) for _ in folds] for width in widths]
        return cls(rounds, [SetNetwork(members, wholes) for _ in folds], manifest.distractors)

    def leaf_sets(self, pool: Pool) -> dict[int, float]:
        """Sets of two sentences or more, as bit masks, with their probabilities."""
        as_distractor = [self._distractors.get(sentence, 0) for sentence in pool.sentences]
        logits = None
        for networks in self.rounds:
            features = round_features(pool, as_distractor, logits)
            logits = np.mean([network(features).numpy() for network in networks], axis=0)
        assert logits is not None
        # The draws only stand in for a sum over all sets, so they do not follow the run's seed.
        drawn = draw_sets(logits, _DRAWS, np.random.default_rng(0))
        masks, rows, times = np.unique(drawn @ (1 << np.arange(len(logits))), True, return_counts=True)
        sets = describe_sets(pool.problem, logits, pool.candidates.uses, drawn[rows])
        gains = np.mean([network(sets).numpy() for network in self.sets], axis=0)
        return dict(zip(masks.tolist(), softmax(np.log(times) + gains).tolist(), strict=True))
