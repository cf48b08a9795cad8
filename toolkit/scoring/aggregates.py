"""One key's numbers for each example, and how they add up to a score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Kind = Literal["ratio", "macro_f1", "jackknife"]

NO_LABEL = -1
_NUMBERS_AT_ONCE = 1_000_000


@dataclass(frozen=True, slots=True)
class Statistic:
    """Two numbers for each example.

    `ratio`: what it earned, and out of how much. `macro_f1`: its gold and its predicted label, with
    one more column for each further sample.
    `jackknife`: a ratio whose rows stand for blocks of examples, so that none has a score of its own.
    """

    kind: Kind
    rows: Floats

    @classmethod
    def ratio(cls, earned: ArrayLike, out_of: ArrayLike) -> Self:
        return cls("ratio", _columns(earned, out_of))

    @classmethod
    def mean(cls, values: ArrayLike, where: ArrayLike = True) -> Self:
        return cls.ratio(np.where(where, values, 0), where)

    @classmethod
    def macro_f1(cls, gold: ArrayLike, predicted: ArrayLike) -> Self:
        return cls("macro_f1", _columns(gold, predicted))

    @classmethod
    def pooled(cls, samples: Sequence[Self]) -> Self:
        """Scores the mean of these samples' scores, which are on the same examples."""
        kind, rows = samples[0].kind, [sample.rows for sample in samples]
        if kind == "macro_f1":
            return cls(kind, np.column_stack([rows[0][:, 0], *(each[:, 1] for each in rows)]))
        return cls(kind, np.mean(rows, axis=0))

    @property
    def n(self) -> int:
        """The examples that count towards the score."""
        return int(np.count_nonzero(self.rows[:, 1])) if self.kind == "ratio" else len(self.rows)


def _columns(first: ArrayLike, second: ArrayLike) -> Floats:
    return np.column_stack(np.broadcast_arrays(first, second)).astype(np.float64)


def ratio_weights(out_of: Floats, folds: Integers) -> Floats:
    """What a point earned in each row adds to the score, when all folds that count weigh the same."""
    totals = np.bincount(folds, weights=out_of)
    shares = np.divide(1, totals * np.count_nonzero(totals), out=np.zeros_like(totals), where=totals > 0)
    return shares[folds]


def macro_f1(rows: Floats, folds: Integers, counts: Integers) -> Floats:
    """The mean over folds and samples of macro-F1, once for each row of `counts`: how often each row occurs.

    A fold's labels are those in its gold or its predictions. An unreadable answer is a miss, not a label.
    """
    gold, *samples = rows.astype(np.int64).T
    return np.mean([_macro_f1(gold, predicted, folds, counts) for predicted in samples], axis=0)


def _macro_f1(gold: Integers, predicted: Integers, folds: Integers, counts: Integers) -> Floats:
    read = np.flatnonzero(predicted != NO_LABEL)
    # A label's F1 is the share of hits among its mentions, in the gold and in the predictions.
    pair = np.concatenate([np.arange(len(gold)), read])
    label = np.concatenate([gold, predicted[read]])
    order = np.lexsort((label, folds[pair]))
    pair, label = pair[order], label[order]
    starts = np.flatnonzero(np.diff(label, prepend=-1) | np.diff(folds[pair], prepend=-1))
    fold_starts = np.flatnonzero(np.diff(folds[pair[starts]], prepend=-1))

    mentions = np.add.reduceat(counts[:, pair], starts, axis=1)
    hits = np.add.reduceat(counts[:, pair] * (gold == predicted)[pair], starts, axis=1)
    sums = np.add.reduceat(hits / np.maximum(mentions, 1), fold_starts, axis=1)
    labels = np.add.reduceat((mentions > 0).astype(np.int64), fold_starts, axis=1)
    return (sums / np.maximum(labels, 1)).sum(axis=1) / np.count_nonzero(labels, axis=1)


def aggregate(statistic: Statistic, folds: Integers) -> float:
    if statistic.kind == "macro_f1":
        first, counts = distinct_rows(statistic.rows, folds)
        return float(macro_f1(statistic.rows[first], folds[first], counts[None])[0])
    earned, out_of = (np.bincount(folds, weights=column) for column in statistic.rows.T)
    return float(np.mean(earned[out_of > 0] / out_of[out_of > 0]))


def distinct_rows(labels: Floats, folds: Integers) -> tuple[Integers, Integers]:
    """Where each combination of labels and fold first occurs, and how often."""
    codes = folds
    for column in labels.astype(np.int64).T - NO_LABEL:
        codes = np.unique(codes * (column.max() + 1) + column, return_inverse=True)[1]
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return first, counts


def draws_at_once(draws: int, width: int) -> Iterator[int]:
    """Batch sizes that add up to `draws` and bound the memory."""
    step = max(1, _NUMBERS_AT_ONCE // width)
    return (min(step, draws - done) for done in range(0, draws, step))
