"""The bound on which `check` stops early."""

import numpy as np
import pytest

from benchmarks.gate import simulate
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.sequential import Sample, StoppingRule
from toolkit.scoring.statistics import Statistics


@pytest.mark.parametrize("fixed", [0, 85, 700])
def test_a_loss_at_the_tolerance_is_misjudged_no_more_often_than_the_level(fixed):
    assert simulate(1691, 34 + fixed, fixed, orders=100).passed <= 0.05
    assert simulate(1691, 33 + fixed, fixed, orders=100).passed >= 0.95


@pytest.mark.parametrize(("broken", "fixed", "passed"), [(0, 0, 1), (338, 0, 0), (423, 85, 0)])
def test_a_clear_case_takes_a_quarter_of_the_rows(broken, fixed, passed):
    found = simulate(1691, broken, fixed, orders=50)
    assert (found.passed, max(found.rows) <= 1691 / 4) == (passed, True)


def test_several_scores_share_the_level_of_a_failure():
    losses = Sample(np.tile([100.0, 0, 0, 0], 8), 1691)
    alpha = 2 * losses.p_above(2)
    assert StoppingRule(2, alpha).is_beyond(losses)
    assert not StoppingRule(2, alpha, scores=3).is_beyond(losses)


def test_rows_are_weighted_as_in_the_score():
    random = np.random.default_rng(0)
    folds, out_of = np.repeat([1, 2], [10, 90]), random.integers(0, 4, 100)
    old, new = (
        Statistics(np.arange(100), folds, {"key": Statistic.ratio(random.binomial(out_of, rate), out_of)})
        for rate in (0.8, 0.4)
    )
    order = random.permutation(100)
    gains = Sample.of_gains(old, new.subset(order), order, "key")
    assert gains.values.mean() == pytest.approx(new.value("key") - old.value("key"))
    assert np.abs(gains.values).max() <= gains.reach
    assert gains.lower_bound(0.05) <= gains.values.mean() <= gains.upper_bound(0.05)
