"""95% intervals that stay meaningful at 0%, at 100% and for a handful of examples."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from toolkit.scoring.aggregates import (
    Floats,
    Integers,
    Statistic,
    distinct_rows,
    draws_at_once,
    macro_f1,
    ratio_weights,
)

SEED = 20_240_607
_RESAMPLES = 1_000
_Z = NormalDist().inv_cdf(0.975)


def interval(statistic: Statistic, folds: Integers, value: float) -> tuple[float, float]:
    if statistic.kind == "macro_f1":
        first, counts = distinct_rows(statistic.rows, folds)
        variance = bootstrap_variance(
            lambda drawn: macro_f1(statistic.rows[first], folds[first], drawn), counts
        )
        return wilson(value, variance, len(folds), 0, 1)
    earned, out_of = statistic.rows.T
    scores = earned[out_of > 0] / out_of[out_of > 0]
    variance, n = ratio_variance(earned, out_of, folds, value)
    return wilson(value, variance, n, min(0, scores.min()), max(1, scores.max()))


def ratio_variance(earned: Floats, out_of: Floats, folds: Integers, value: float) -> tuple[float, float]:
    """The variance of a ratio when examples are drawn again, and the effective number of examples."""
    weights = ratio_weights(out_of, folds)
    variance = np.sum((weights * (earned - value * out_of)) ** 2)
    return float(variance), float(1 / np.sum((weights * out_of) ** 2))


def bootstrap_variance(score: Callable[[Integers], Floats], counts: Integers) -> float:
    """Resampling counts of distinct rows, not rows, makes the cost independent of their number."""
    random, n = np.random.default_rng(SEED), counts.sum()
    batches = draws_at_once(_RESAMPLES, len(counts))
    return float(np.concatenate([score(random.multinomial(n, counts / n, size)) for size in batches]).var())


def wilson(value: float, variance: float, n: float, lowest: float, highest: float) -> tuple[float, float]:
    """Wilson's interval for as many coin flips as would have this variance: exactly Wilson's for 0/1 scores.

    One imagined example of the greatest possible spread joins the n real ones, so that a few equal
    scores do not pass for certainty.
    """
    width = highest - lowest
    share = min(max((value - lowest) / width, 0), 1)
    spread = share * (1 - share)
    if spread > 1e-12:
        n *= spread * (n + 1) / (n * n * variance / width**2 + spread)
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * math.sqrt(spread / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
    low, high = (lowest + width * round(end, 14) for end in (centre - margin, centre + margin))
    return float(min(low, value)), float(max(high, value))
