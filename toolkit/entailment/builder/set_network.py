"""The network that weighs a set of sentences as a whole.

Between them, the leaves of a proof cover the hypothesis and leave few of their own words unexplained.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, log_expit
from torch import Tensor, nn

from toolkit.entailment.builder.heads import Standardise
from toolkit.entailment.builder.problems import Problem
from toolkit.entailment.retrieval.ranker.index import Array

_UNITS = 48


class Sets(NamedTuple):
    members: Tensor
    """The features of each member of each set in turn."""
    wholes: Tensor
    sizes: Tensor


def draw_sets(logits: Array, count: int, random: np.random.Generator) -> Array:
    """Sets by sentences. A step has two premises, so a smaller set gets the sentences that came closest."""
    noisy = logits + random.logistic(size=(count, len(logits)))
    return (noisy > 0) | (noisy >= np.sort(noisy)[:, -2:][:, :1])


def describe_sets(problem: Problem, logits: Array, uses: Array, sets: Array) -> Sets:
    """`logits` are the sentences' own, and `uses` tells which training trees have them."""
    members = sets.astype(np.float32)
    owner, leaf = sets.nonzero()
    of_members, of_sets = [logits[leaf], expit(logits[leaf])], []
    unit = np.ones(problem.bigrams.shape[1], np.float32)
    for terms, weights, parts in (
        (problem.words, problem.weights, (problem.subjects, problem.predicates)),
        (problem.bigrams, unit, (problem.bigrams,)),
    ):
        counts = members @ terms[:-1]
        times = (counts == 0, counts == 1, counts == 2, counts > 2)
        for kept in (terms[-1], 1 - terms[-1]):
            cells = [each * (weights * kept) for each in times]
            of_members += [np.log1p(cell @ part[:-1].T)[owner, leaf] for cell in cells[1:] for part in parts]
            of_sets += [np.log1p(cell.sum(axis=1)) for cell in cells[1:]]
        missing = times[0] * weights * terms[-1]
        of_sets += [np.log1p(missing.sum(axis=1)), missing.sum(axis=1) / (weights @ terms[-1] + 0.1)]
        of_sets.append(np.log1p((missing * terms[:-1].any(axis=0)).sum(axis=1)))

    weighted = problem.words[:-1] * problem.weights
    shared, bridged = (
        weighted @ problem.words[:-1].T,
        (weighted * (1 - problem.words[-1])) @ problem.words[:-1].T,
    )
    mass, together = shared.diagonal() + 0.1, uses.astype(np.float32) @ uses.T
    pairs = [shared / mass, shared / mass[:, None], np.log1p(bridged), np.log1p(together)]
    others = members[owner] * (leaf[:, None] != np.arange(len(problem)))
    for pair in (*pairs, *np.moveaxis(problem.cosines[:-1, :-1], -1, 0)):
        linked = others * pair[leaf]
        of_members += [linked.max(axis=1), linked.sum(axis=1) / others.sum(axis=1)]
    for cosines in np.moveaxis(problem.cosines, -1, 0):
        lengths = np.sqrt((members @ cosines[:-1, :-1] * members).sum(axis=1))
        of_sets.append(members @ cosines[:-1, -1] / lengths)
        of_members.append(cosines[leaf, -1])
    sizes = members.sum(axis=1)
    of_members += list(problem.forms[leaf, :5].T)
    of_sets += [np.log(sizes), sizes == 2, sizes == 3, sizes - expit(logits).sum()]
    of_sets.append(np.full(len(sets), np.log1p(problem.words[-1].sum())))
    of_sets.append(members @ logits + log_expit(-logits).sum())
    features = (np.stack(each, axis=1, dtype=np.float32) for each in (of_members, of_sets))
    return Sets(*map(torch.from_numpy, (*features, sets.sum(axis=1))))


class SetNetwork(nn.Module):
    """The log of how much likelier a set is than its members' own probabilities make it."""

    def __init__(self, member_features: int, set_features: int) -> None:
        super().__init__()
        self.members, self.wholes = Standardise(member_features, 0.01), Standardise(set_features, 0.01)
        self.member = nn.Sequential(nn.Linear(member_features, _UNITS), nn.SiLU())
        self.additive = nn.Linear(_UNITS, 1)
        self.joint = nn.Sequential(nn.Linear(_UNITS + set_features, _UNITS), nn.SiLU(), nn.Linear(_UNITS, 1))

    def forward(self, sets: Sets) -> Tensor:
        states = self.member(self.members(sets.members))
        summed = torch.zeros(len(sets.sizes), _UNITS).index_add(
            0, torch.repeat_interleave(sets.sizes), states
        )
        pooled = torch.cat([summed / sets.sizes[:, None], self.wholes(sets.wholes)], dim=1)
        return (self.additive(summed) + self.joint(pooled))[:, 0]
