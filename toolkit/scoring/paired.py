"""Whether two systems differ on the same examples."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from toolkit.core.errors import InputError
from toolkit.scoring.aggregates import Floats, Integers, distinct_rows, draws_at_once, macro_f1, ratio_weights
from toolkit.scoring.intervals import SEED, bootstrap_variance, ratio_variance, wilson
from toolkit.scoring.statistics import PERCENT, Statistics

_PERMUTATIONS = 9_999
# A sum of this many different gaps with random signs is as good as normal.
_NORMAL_FROM = 200


@dataclass(frozen=True, slots=True)
class Difference:
    """The second system's score less the first's, in points, with a 95% interval and a two-sided p."""

    delta: float
    low: float
    high: float
    p: float


def paired_test(a: Statistics, b: Statistics, key: str) -> Difference:
    """A permutation test: if the systems are equally good, an example's two results may change places."""
    first, second = a[key], b[key]
    fixed = 0 if first.kind == "macro_f1" else 1  # the column that depends on the data alone
    pairs = [(a.indices, b.indices), (a.folds, b.folds), (first.rows[:, fixed], second.rows[:, fixed])]
    if first.kind != second.kind or not all(np.array_equal(*pair) for pair in pairs):
        raise InputError(
            f"'{key}' was not scored on the same examples in both runs, so they cannot be paired."
        )
    if np.array_equal(first.rows, second.rows):
        return Difference(0.0, 0.0, 0.0, 1.0)
    delta = b.value(key) - a.value(key)
    test = _test_macro_f1 if first.kind == "macro_f1" else _test_ratio
    (low, high), p = test(first.rows, second.rows, a.folds, delta / PERCENT)
    return Difference(delta, min(PERCENT * low, delta), max(PERCENT * high, delta), p)


def _test_ratio(a: Floats, b: Floats, folds: Integers, delta: float) -> tuple[tuple[float, float], float]:
    gains, out_of = b[:, 0] - a[:, 0], a[:, 1]
    reach = np.abs(gains[out_of > 0] / out_of[out_of > 0]).max()
    bounds = wilson(delta, *ratio_variance(gains, out_of, folds, delta), -reach, reach)

    gaps = (gains * ratio_weights(out_of, folds))[gains != 0]
    sizes, counts = np.unique(np.abs(gaps), return_counts=True)
    if len(sizes) == 1:
        return bounds, _sign_test(int(np.sum(gaps > 0)), len(gaps))
    if len(sizes) >= _NORMAL_FROM:
        return bounds, math.erfc(abs(delta) / math.sqrt(2 * np.sum(gaps**2)))
    return bounds, _permutation_p(lambda swapped: (counts - 2 * swapped) @ sizes, counts, delta)


def _test_macro_f1(a: Floats, b: Floats, folds: Integers, delta: float) -> tuple[tuple[float, float], float]:
    # Repeating a side's samples leaves its mean as it is, and gives both sides as many.
    samples = math.lcm(a.shape[1] - 1, b.shape[1] - 1)
    a, b = (rows[:, [0, *(1 + np.arange(samples) % (rows.shape[1] - 1))]] for rows in (a, b))
    first, counts = distinct_rows(np.hstack([a, b]), folds)
    both, both_folds = np.vstack([a[first], b[first]]), np.tile(folds[first], 2)

    def difference(kept: Integers, swapped: Integers) -> Floats:
        after, before = np.hstack([swapped, kept]), np.hstack([kept, swapped])
        return macro_f1(both, both_folds, after) - macro_f1(both, both_folds, before)

    variance = bootstrap_variance(lambda drawn: difference(drawn, np.zeros_like(drawn)), counts)
    p = _permutation_p(lambda swapped: difference(counts - swapped, swapped), counts, delta)
    return wilson(delta, variance, len(folds), -1, 1), p


def _sign_test(wins: int, n: int) -> float:
    """McNemar's exact test."""
    fewer = np.arange(1, min(wins, n - wins) + 1)
    log_ways = np.concatenate([[0], np.cumsum(np.log((n - fewer + 1) / fewer))])
    return 1.0 if abs(n - 2 * wins) <= 1 else 2 * float(np.exp(log_ways - n * math.log(2)).sum())


def _permutation_p(difference: Callable[[Integers], Floats], counts: Integers, observed: float) -> float:
    random = np.random.default_rng(SEED)
    as_large = 1  # the observed arrangement; ties count too, or the test would fire too often
    for size in draws_at_once(_PERMUTATIONS, len(counts)):
        swapped = random.binomial(counts, 0.5, (size, len(counts)))
        as_large += int(np.sum(np.abs(difference(swapped)) >= abs(observed) - 1e-12))
    return as_large / (_PERMUTATIONS + 1)
