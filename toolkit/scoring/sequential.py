"""Bounds on the mean of all rows from a random sample of them, which hold whenever one stops to look.

Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting", for sampling
without replacement. A gambler bets on each row that the mean is above some value. If it is not, no bet is
favourable, and by Ville's inequality the wealth ever reaches 1 / level with a chance of at most `level`.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from toolkit.scoring.aggregates import Floats, Integers, ratio_weights
from toolkit.scoring.statistics import PERCENT, Statistics

_STAKES = np.array([0.95, 0.8, 0.6, 0.4, 0.25, 0.12, 0.06, 0.03])[:, None]
"""The share of its wealth that each of several equal purses risks. High ones suit rows that seldom differ."""
_HALVINGS = 32


@dataclass(frozen=True, slots=True)
class Sample:
    """Values between -reach and reach, in the order in which they were drawn from `population` rows."""

    values: Floats
    population: int
    reach: float = PERCENT

    @classmethod
    def of_gains(cls, baseline: Statistics, drawn: Statistics, positions: Integers, key: str) -> Self | None:
        """What the rows at these positions gained on the baseline, or None if they bound nothing.

        They are weighted so that their mean over all rows is the difference of the scores, in points.
        """
        if key not in drawn or not baseline[key].kind == drawn[key].kind == "ratio":
            return None
        (before, out_of), (after, drawn_out_of) = baseline[key].rows.T, drawn[key].rows.T
        is_bounded = all(
            ((earned >= 0) & (earned <= most)).all()
            for earned, most in ((before, out_of), (after, drawn_out_of))
        )
        if not (is_bounded and np.array_equal(out_of[positions], drawn_out_of)):
            return None
        weights = PERCENT * len(baseline) * ratio_weights(out_of, baseline.folds)
        return cls((after - before[positions]) * weights[positions], len(baseline), (weights * out_of).max())

    def __neg__(self) -> Self:
        return type(self)(-self.values, self.population, self.reach)

    def p_above(self, mean: float) -> float:
        """An anytime-valid p. A small one shows that the mean of all rows is above this."""
        values = self.values / self.reach
        earlier = np.cumsum(values) - values
        rest = (self.population * mean / self.reach - earlier) / (self.population - np.arange(len(values)))
        rest = np.maximum(rest, -1 + 1e-9)  # The mean that the rows not yet drawn would need to have.
        log_wealth = np.log1p(_STAKES * (values - rest) / (1 + rest)).sum(axis=1)
        return math.exp(min(0, math.log(len(_STAKES)) - np.logaddexp.reduce(log_wealth)))

    def lower_bound(self, level: float) -> float:
        """The chance that it ever lies above the mean of all rows is at most `level`."""
        low, high = -self.reach, self.reach
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self.p_above(middle) < level else (low, middle)
        return float(low)

    def upper_bound(self, level: float) -> float:
        return -(-self).lower_bound(level)


@dataclass(frozen=True, slots=True)
class StoppingRule:
    """Whether a loss is within a tolerance, as one of several that must all be."""

    tolerance: float
    alpha: float
    scores: int = 1
    """One can fail the gate, so they share the level for that. All must pass, so each has it whole."""

    def is_within(self, losses: Sample) -> bool:
        return (-losses).p_above(-self.tolerance) < self.alpha

    def is_beyond(self, losses: Sample) -> bool:
        return losses.p_above(self.tolerance) < self.alpha / self.scores

    def bounds(self, losses: Sample) -> tuple[float, float]:
        """The least and the most that all rows have lost."""
        return losses.lower_bound(self.alpha / self.scores), losses.upper_bound(self.alpha)


def looks(rows: int, *, few: bool = False) -> list[int]:
    """After how many rows to look, short of all. Blocks grow, since a model idles at the end of each."""
    least, growth = (256, 1.0) if few else (32, 0.25)
    ends = [0]
    while ends[-1] < rows:
        ends.append(ends[-1] + max(least, int(growth * ends[-1])))
    return ends[1:-1]
