"""Fitting the ranker's rounds, on features that do not give away a training row's own leaves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from toolkit.backends.encoders import TextEncoder
from toolkit.core.console import progress
from toolkit.entailment.retrieval.ranker.candidates import Query, find_candidates
from toolkit.entailment.retrieval.ranker.index import Array, Index, Space, TrainingTree
from toolkit.entailment.retrieval.ranker.model import Round
from toolkit.entailment.retrieval.ranker.set_features import set_features
from toolkit.training.job import Job

_ROUNDS = 3
_HIDDEN_UNITS = 64
_EPOCHS, _FEWEST_STEPS = 6, 100
_TREES_PER_STEP = 16
_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.1


def fit_ranker(
    corpus: Sequence[str],
    trees: Sequence[TrainingTree],
    pretrained: TextEncoder,
    tuned: Sequence[TextEncoder],
    unseen_by: Sequence[int],
    job: Job,
) -> list[Round]:
    """`unseen_by` names, for each tree, a tuned encoder that did not learn from it."""
    index = Index(corpus, trees)
    base, *tuned_spaces = (Space.of(index, encoder) for encoder in (pretrained, *tuned))
    spaces = [tuned_spaces[number] for number in unseen_by]
    pools = []
    with progress("Finding candidates", len(trees)) as advance:
        for number, (tree, space) in enumerate(zip(trees, spaces, strict=True)):
            query = Query(tree.hypothesis, base.hypotheses[number], space.hypotheses[number], number)
            pools.append(find_candidates(index, base, space, query))
            advance(1)
    leaves = index.uses.T.tocsr()
    labels = np.stack([leaves[[number]].toarray()[0, pool.facts] for number, pool in enumerate(pools)])

    torch.manual_seed(job.runtime.seed)
    features = np.stack([pool.features for pool in pools])
    rounds = [_fit_round(features, labels)]
    while len(rounds) < _ROUNDS:
        rows = zip(pools, map(rounds[-1].logits, features), spaces, strict=True)
        features = np.stack([set_features(pool, logits, base, space) for pool, logits, space in rows])
        rounds.append(_fit_round(features, labels))
    return rounds


def _fit_round(features: Array, labels: Array) -> Round:
    """Takes about a second on a CPU, so it goes without the Trainer and its checkpoints."""
    mean = features.mean(axis=(0, 1), dtype=np.float64).astype(np.float32)
    deviation = features.std(axis=(0, 1), dtype=np.float64).astype(np.float32) + 1e-2
    inputs, targets = torch.from_numpy((features - mean) / deviation), torch.from_numpy(labels)
    # Recall is a mean over trees, so one leaf of a small tree is worth more.
    weights = 2 * (targets.sum(dim=1, keepdim=True) + 1).rsqrt()
    hidden, output = nn.Linear(inputs.shape[-1], _HIDDEN_UNITS), nn.Linear(_HIDDEN_UNITS, 1)
    nn.init.constant_(output.bias, -4)  # about one candidate in sixty is a leaf
    network = nn.Sequential(hidden, nn.SiLU(), output, nn.Flatten())

    batches: list[torch.Tensor] = []
    while sum(map(len, batches)) < _EPOCHS * len(inputs) or len(batches) < _FEWEST_STEPS:
        batches += torch.randperm(len(inputs)).split(_TREES_PER_STEP)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, len(batches), pct_start=0.1)
    for rows in batches:
        losses = nn.functional.binary_cross_entropy_with_logits(
            network(inputs[rows]), targets[rows], weights[rows], reduction="none"
        )
        optimiser.zero_grad()
        losses.sum(dim=1).mean().backward()
        optimiser.step()
        schedule.step()
    return Round(mean, deviation, *(parameter.detach().numpy() for parameter in network.parameters()))
