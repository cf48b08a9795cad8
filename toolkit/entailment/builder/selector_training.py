"""Fitting the leaf selector. Each stage reads scores from networks that did not learn from the row."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from toolkit.entailment.builder.features import Pool
from toolkit.entailment.builder.heads import HeadTrainer, Manifest, save_heads
from toolkit.entailment.builder.selector import ROUNDS, LeafSelector, RoundNetwork, round_features
from toolkit.entailment.builder.set_network import SetNetwork, Sets, describe_sets, draw_sets
from toolkit.entailment.retrieval.ranker.index import Array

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
    rows: Sequence[Selection], trainer: HeadTrainer, folder: Path, *, counts_distractors: bool
) -> None:
    """The seed is torch's."""
    distractors = Counter(text for row in rows if counts_distractors for text in row.distractors)
    # A row's own context is left out of its counts.
    as_distractor = [
        (np.array([distractors[text] for text in row.pool.sentences]) - ~row.is_leaf).clip(0) for row in rows
    ]
    labels = [torch.from_numpy(row.is_leaf).float() for row in rows]
    rounds, logits = [], dict[int, Array]()
    for _ in range(ROUNDS):
        features = [round_features(row.pool, as_distractor[n], logits.get(n)) for n, row in enumerate(rows)]
        rounds.append([RoundNetwork(features[0].shape[1]) for _ in range(FOLDS)])
        for fold, network in enumerate(rounds[-1]):
            others = [(features[n], labels[n]) for n, row in enumerate(rows) if row.fold != fold]
            network.features.measure(each for each, _ in others)
            _fit(network, others, _round_loss, trainer)
            with torch.no_grad():
                logits |= {n: network(features[n]).numpy() for n, row in enumerate(rows) if row.fold == fold}

    random = np.random.default_rng(torch.initial_seed())
    sets = []
    for _ in range(FOLDS):
        contests = [_contest(row, logits[n], random) for n, row in enumerate(rows) if row.is_leaf.sum() > 1]
        set_widths = [contests[0].members.shape[1], contests[0].wholes.shape[1]]
        sets.append(SetNetwork(*set_widths))
        sets[-1].members.measure(each.members for each in contests)
        sets[-1].wholes.measure(each.wholes for each in contests)
        _fit(sets[-1], contests, _set_loss, trainer)

    widths = [networks[0].hidden.in_features for networks in rounds] + set_widths
    manifest = Manifest(networks=FOLDS, widths=widths, distractors=distractors)
    save_heads(folder, LeafSelector(rounds, sets, distractors), manifest)


def _contest(row: Selection, logits: Array, random: np.random.Generator) -> Sets:
    sets = np.vstack([row.is_leaf, draw_sets(logits, _RIVALS, random)])
    return describe_sets(row.pool.problem, logits, row.pool.candidates.uses, sets)


def _round_loss(network: RoundNetwork, features: Tensor, is_leaf: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(network(features), is_leaf)


def _set_loss(network: SetNetwork, *sets: Tensor) -> Tensor:
    """Noise-contrastive: it learns to pick out the gold set, which comes first, among the drawn ones."""
    return -network(Sets(*sets)).view(-1, 1 + _RIVALS).log_softmax(dim=1)[:, 0].mean()


def _fit(
    network: nn.Module, rows: Sequence[tuple[Tensor, ...]], loss: Callable[..., Tensor], trainer: HeadTrainer
) -> None:
    """`loss` takes the network, then a batch's rows joined tensor by tensor."""

    def batch_loss(batch: Tensor) -> Tensor:
        return loss(network, *map(torch.cat, zip(*(rows[n] for n in batch.tolist()), strict=True)))

    trainer.fit(network, lambda: torch.randperm(len(rows)).split(trainer.recipe.rows_per_step), batch_loss)
