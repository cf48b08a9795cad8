"""The network that scores joining two groups of sentences, given the others and the hypothesis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from toolkit.entailment.builder.heads import Standardise
from toolkit.entailment.builder.problems import Problem
from toolkit.entailment.retrieval.ranker.index import Array

_UNITS, _POOLED, _HEAD_UNITS = 32, 12, 64
_DROPOUT = 0.3


class Sentences(NamedTuple):
    """The network's view of some problems of one size."""

    links: Tensor
    profiles: Tensor

    @classmethod
    def of(cls, problem: Problem) -> "Sentences":
        return cls(torch.from_numpy(problem.links())[None], torch.from_numpy(problem.profiles())[None])


class Pairs(NamedTuple):
    """The pairs of nodes to score in each problem: each as given, then the other way round."""

    groups: Tensor
    """Which sentences are under the first node, under the second, and under neither."""
    features: Tensor

    @classmethod
    def of(cls, problem: Problem, pairs: Sequence[tuple[int, int]]) -> "Pairs":
        nodes = np.array([[pair, pair[::-1]] for pair in pairs]).reshape(-1, 2)
        under = (nodes[..., None] >> np.arange(len(problem)) & 1).astype(np.float32)
        groups = np.concatenate([under, 1 - under.sum(axis=1, keepdims=True)], axis=1)
        sizes = groups.sum(axis=2)
        features = [
            _venn(groups, problem.words, problem.weights),
            _venn(groups, problem.bigrams, np.ones(problem.bigrams.shape[1])),
            *(_centroid_cosines(groups, cosines) for cosines in np.moveaxis(problem.cosines, -1, 0)),
            *(np.log1p(sizes), sizes == 1, sizes == 2, sizes[:, 2:] == 0),
        ]
        return cls(
            torch.from_numpy(groups)[None], torch.from_numpy(np.hstack(features, dtype=np.float32))[None]
        )


def _venn(groups: Array, terms: Array, weights: Array) -> Array:
    """The weight of the terms in each region of the Venn diagram of the three groups and the hypothesis.

    A step tends to use up the words that its premises share with each other and with nothing else.
    """
    regions = (np.array([1, 2, 4]) @ (groups @ terms[:-1] > 0) + 8 * terms[-1]).astype(int)
    places = regions + 16 * np.arange(len(groups))[:, None]
    masses = np.bincount(places.ravel(), np.tile(weights, len(groups)), 16 * len(groups))
    return np.log1p(masses.reshape(-1, 16)[:, 1:])


def _centroid_cosines(groups: Array, cosines: Array) -> Array:
    """Between the mean vectors of the three groups, of the first two together, and of the hypothesis."""
    sums = np.zeros((len(groups), 5, len(cosines)), np.float32)
    sums[:, :3, :-1], sums[:, 3, :-1], sums[:, 4, -1] = groups, 1 - groups[:, 2], 1
    products = sums @ cosines @ sums.transpose(0, 2, 1)
    lengths = np.sqrt(products.diagonal(axis1=1, axis2=2) + 1e-6)
    first, second = np.triu_indices(5, 1)
    return products[:, first, second] / (lengths[:, first] * lengths[:, second])


class StepNetwork(nn.Module):
    """It encodes each sentence and each pair of sentences, and pools them within and between the groups."""

    def __init__(self, links: int, profiles: int, features: int) -> None:
        super().__init__()
        self.links, self.features = Standardise(links, 0.05), Standardise(features, 0.05)
        self.profiles = Standardise(profiles, 0.3)
        self.sentence = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(2 * (profiles + links), _UNITS), nn.SiLU()
        )
        self.link, self.ends = nn.Linear(2 * links, _UNITS), nn.Linear(_UNITS, 2 * _UNITS)
        self.edge, self.node = nn.Linear(_UNITS, _POOLED), nn.Linear(_UNITS, _POOLED)
        self.head = nn.Sequential(
            nn.Linear(features + (3 * 3 + 3) * _POOLED, _HEAD_UNITS),
            nn.SiLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_HEAD_UNITS, 2),
        )

    def encode(self, sentences: Sentences) -> tuple[Tensor, Tensor]:
        """Positive vectors, so that the log of their sum over a group is a soft maximum."""
        links, profiles = self.links(sentences.links), self.profiles(sentences.profiles)
        links = torch.cat([links, links.transpose(1, 2)], dim=-1)
        own, hypothesis = profiles[:, :-1], profiles[:, -1:]
        states = self.sentence(torch.cat([own, hypothesis.expand_as(own), links[:, :-1, -1]], dim=-1))
        first, second = self.ends(states).chunk(2, dim=-1)
        edges = self.edge(silu(self.link(links[:, :-1, :-1]) + first[:, :, None] + second[:, None]))
        distinct = 1 - torch.eye(own.shape[1])[..., None]
        return self.node(states).clamp(max=15).exp(), edges.clamp(max=15).exp() * distinct

    def forward(self, encoded: tuple[Tensor, Tensor], pairs: Pairs) -> Tensor:
        """Problems by pairs by logits: of a new step, of extending the first node's, and of the second's."""
        (nodes, edges), groups = encoded, pairs.groups
        rows = groups.flatten(1, 2)
        within = (rows @ nodes).view(*groups.shape[:2], -1)
        between = (groups[:, :, None] @ (rows @ edges.flatten(2)).view(*groups.shape, -1)).flatten(2)
        logits = self.head(
            torch.cat([self.features(pairs.features), between.log1p(), within.log1p()], dim=-1)
        )
        forth, back = logits[:, 0::2], logits[:, 1::2]
        return torch.stack([forth[..., 0] + back[..., 0], forth[..., 1], back[..., 1]], dim=-1)
