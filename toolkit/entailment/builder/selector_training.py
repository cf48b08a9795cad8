"""Fitting the leaf selector. Each stage reads scores from networks that did not learn from the row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from toolkit.entailment.builder.features import Pool
from toolkit.entailment.builder.heads import Manifest, fit_head, in_epochs, save_heads
from toolkit.entailment.builder.selector import ROUNDS, LeafSelector, RoundNetwork, round_features
from toolkit.entailment.builder.set_network import SetNetwork, Sets, describe_sets, draw_sets
from toolkit.entailment.retrieval.ranker.index import Array
from toolkit.specs.recipe import Recipe

FOLDS = 4
_RIVALS = 48
"""Sets that each gold set competes with."""


@dataclass(frozen=True)
class Selection:
    pool: Pool
    is_leaf: Array
    fold: int

    @property
    def distractors(self) -> list[str]:
        return [text for text, is_leaf in zip(self.pool.sentences, self.is_leaf, strict=True) if not is_leaf]


def fit_selector(
    rows: Sequence[Selection], recipe: Recipe, folder: Path, *, counts_distractors: bool
) -> Counter[str]:
    """Returns the counts of `fit_head`. The seed is torch's."""
    distractors = Counter(text for row in rows if counts_distractors for text in row.distractors)
    # A row's own context is left out of its counts.
    as_distractor = [
        (np.array([distractors[text] for text in row.pool.sentences]) - ~row.is_leaf).clip(0) for row in rows
    ]
    steps: Counter[str] = Counter()
    rounds, logits = [], dict[int, Array]()
    for _ in range(ROUNDS):
        features = [round_features(row.pool, as_distractor[n], logits.get(n)) for n, row in enumerate(rows)]
        rounds.append([RoundNetwork(features[0].shape[1]) for _ in range(FOLDS)])
        for fold, network in enumerate(rounds[-1]):
            others = [(features[n], row.is_leaf) for n, row in enumerate(rows) if row.fold != fold]
            steps += _fit_round(network, others, recipe)
            with torch.no_grad():
                logits |= {n: network(features[n]).numpy() for n, row in enumerate(rows) if row.fold == fold}

    random = np.random.default_rng(torch.initial_seed())
    sets = []
    for _ in range(FOLDS):
        contests = [_contest(row, logits[n], random) for n, row in enumerate(rows) if row.is_leaf.sum() > 1]
        set_widths = [contests[0].members.shape[1], contests[0].wholes.shape[1]]
        sets.append(SetNetwork(*set_widths))
        steps += _fit_sets(sets[-1], contests, recipe)

    widths = [networks[0].hidden.in_features for networks in rounds] + set_widths
    manifest = Manifest(networks=FOLDS, widths=widths, distractors=distractors)
    save_heads(folder, LeafSelector(rounds, sets, distractors), manifest)
    return steps


def _batches(count: int, recipe: Recipe) -> list[Tensor]:
    return in_epochs(lambda: torch.randperm(count).split(recipe.rows_per_step), recipe)


def _fit_round(network: RoundNetwork, rows: Sequence[tuple[Tensor, Array]], recipe: Recipe) -> Counter[str]:
    tensors = [(features, torch.from_numpy(is_leaf).float()) for features, is_leaf in rows]

    def loss(batch: Tensor) -> Tensor:
        features, is_leaf = map(torch.cat, zip(*(tensors[n] for n in batch.tolist()), strict=True))
        return binary_cross_entropy_with_logits(network(features), is_leaf)

    network.features.measure(features for features, _ in rows)
    return fit_head(network, _batches(len(rows), recipe), loss, recipe)


def _contest(row: Selection, logits: Array, random: np.random.Generator) -> Sets:
    sets = np.vstack([row.is_leaf, draw_sets(logits, _RIVALS, random)])
    return describe_sets(row.pool.problem, logits, row.pool.candidates.uses, sets)


def _fit_sets(network: SetNetwork, contests: Sequence[Sets], recipe: Recipe) -> Counter[str]:
    """Noise-contrastive: it learns to pick out the gold set, which comes first, among the drawn ones."""

    def loss(batch: Tensor) -> Tensor:
        sets = Sets(*map(torch.cat, zip(*(contests[n] for n in batch.tolist()), strict=True)))
        return -network(sets).view(len(batch), -1).log_softmax(dim=1)[:, 0].mean()

    network.members.measure(sets.members for sets in contests)
    network.wholes.measure(sets.wholes for sets in contests)
    return fit_head(network, _batches(len(contests), recipe), loss, recipe)
