"""Aggregates, intervals and paired tests, against other libraries and in seeded simulations."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from toolkit.core.errors import InputError
from toolkit.scoring.aggregates import NO_LABEL, Statistic
from toolkit.scoring.paired import Difference, paired_test
from toolkit.scoring.statistics import Statistics


def of(statistic, folds=None):
    n = len(statistic.rows)
    return Statistics(np.arange(n), np.zeros(n, int) if folds is None else np.array(folds), {"k": statistic})


def guesses(random, gold, skill):
    return np.where(random.random(len(gold)) < skill, gold, random.integers(NO_LABEL, 4, len(gold)))


def system(kind, random, n, skill=0.6):
    """Systems of one kind and size share their data: which rows are hard, the gold, the folds."""
    data = np.random.default_rng(n)
    ease = np.clip(skill + data.uniform(-0.3, 0.3, n), 0, 1)
    if kind == "macro_f1":
        gold = data.integers(0, 4, n)
        return of(Statistic.macro_f1(gold, guesses(random, gold, ease)))
    if kind == "ratio":
        items = data.integers(0, 4, n)
        return of(Statistic.ratio(random.binomial(items, ease), items))
    if kind == "continuous":
        return of(Statistic.mean(random.beta(4 * ease + 0.1, 4.1 - 4 * ease)))
    return of(Statistic.mean(random.random(n) < ease), np.arange(n) % 3 + 1 if kind == "folds" else None)


KINDS = ["binary", "folds", "ratio", "continuous", "macro_f1"]


@pytest.mark.parametrize(("right", "n"), [(0, 1), (1, 1), (0, 20), (20, 20), (1, 3), (2320, 2572)])
def test_right_or_wrong_scores_get_wilsons_interval(right, n):
    score = of(Statistic.mean(np.arange(n) < right)).score("k")
    low, high = stats.binomtest(right, n).proportion_ci(method="wilson")
    assert (score.value, score.low, score.high) == pytest.approx((100 * right / n, 100 * low, 100 * high))
    assert 0 <= score.low <= score.value <= score.high <= 100


@pytest.mark.parametrize("statistic", [Statistic.mean([0.5, 0.5]), Statistic.macro_f1([0, 1], [0, 1])])
def test_a_few_equal_scores_are_not_certainty(statistic):
    score = of(statistic).score("k")
    assert score.high - score.low > 40


def test_many_continuous_scores_get_the_usual_interval():
    values = np.random.default_rng(0).normal(0.4, 0.3, 3000)
    score = of(Statistic.mean(values)).score("k")
    usual = stats.ttest_1samp(100 * values, 0).confidence_interval()
    assert (score.low, score.high) == pytest.approx(tuple(usual), abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_the_truth(kind):
    random = np.random.default_rng(1)
    population = system(kind, random, 30_000)
    samples = [population.subset(random.integers(0, 30_000, 60)).score("k") for _ in range(200)]
    truth = population.value("k")
    assert 0.91 <= np.mean([sample.low <= truth <= sample.high for sample in samples]) < 1


def test_macro_f1_is_scikit_learns_in_each_fold_without_a_label_for_the_unreadable():
    random = np.random.default_rng(2)
    gold, folds = random.integers(0, 3, 40), np.repeat([1, 2, 3, 4], [4, 6, 10, 20])
    predicted = guesses(random, gold, 0.4)
    expected = [
        f1_score(g, p, labels=sorted({*g, *p} - {NO_LABEL}), average="macro")
        for g, p in ((gold[folds == fold], predicted[folds == fold]) for fold in range(1, 5))
    ]
    assert of(Statistic.macro_f1(gold, predicted), folds).value("k") == pytest.approx(100 * np.mean(expected))


def test_folds_weigh_the_same_whatever_their_size():
    statistics = of(Statistic.mean([1, 0, 0, 0]), [1, 2, 2, 2])
    assert statistics.value("k") == 50
    assert statistics.subset([1, 2]).value("k") == 0


def test_a_subset_drops_keys_that_it_leaves_empty():
    statistics = of(Statistic.mean([1, 1, 0], [False, True, True]))
    np.testing.assert_array_equal(statistics.per_example("k"), [np.nan, 100, 0])
    assert statistics.subset([True, True, False]).value("k") == 100
    assert statistics.subset([0]).keys() == statistics.subset([]).keys() == []


@pytest.mark.parametrize("kind", KINDS)
def test_identical_systems_get_p_of_one(kind):
    one, same = (system(kind, np.random.default_rng(3), 50) for _ in range(2))
    assert paired_test(one, same, "k") == Difference(0, 0, 0, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_better_system_is_found_from_either_side(kind):
    random = np.random.default_rng(4)
    worse, better = system(kind, random, 400, 0.4), system(kind, random, 400, 0.6)
    gain, loss = paired_test(worse, better, "k"), paired_test(better, worse, "k")
    assert 0 < gain.low < gain.delta < gain.high
    assert gain.delta == pytest.approx(better.value("k") - worse.value("k")) == -loss.delta
    assert max(gain.p, loss.p) < 0.001


@pytest.mark.parametrize(
    ("kind", "n", "trials"),
    [
        ("binary", 12, 1000),
        ("binary", 300, 1000),
        ("folds", 50, 400),
        ("ratio", 50, 400),
        ("continuous", 10, 400),
        ("continuous", 300, 1000),
        ("macro_f1", 20, 120),
    ],
)
def test_equally_good_systems_differ_no_more_often_than_the_level(kind, n, trials):
    random = np.random.default_rng(5)
    ps = np.array(
        [paired_test(system(kind, random, n), system(kind, random, n), "k").p for _ in range(trials)]
    )
    for level in (0.01, 0.05, 0.2):
        assert np.sum(ps < level) <= stats.binom.ppf(0.99, trials, level)


@pytest.mark.parametrize(("fixed", "broken"), [(0, 1), (0, 6), (3, 3), (12, 4), (2100, 2000)])
def test_right_or_wrong_scores_get_mcnemars_exact_test(fixed, broken):
    before = np.repeat([0, 1, 1, 0], [fixed, broken, 500, 500])
    after = np.repeat([1, 0, 1, 0], [fixed, broken, 500, 500])
    p = paired_test(of(Statistic.mean(before)), of(Statistic.mean(after)), "k").p
    assert p == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)


def test_a_small_steady_gain_is_found_though_the_intervals_overlap():
    random = np.random.default_rng(6)
    before = random.uniform(0.1, 0.9, 80)
    after = before + random.normal(0.01, 0.01, 80)
    a, b = of(Statistic.mean(before)), of(Statistic.mean(after))
    difference, usual = (
        paired_test(a, b, "k"),
        stats.ttest_rel(100 * after, 100 * before).confidence_interval(),
    )
    assert b.score("k").low < a.value("k")
    assert difference.p < 0.001
    assert (difference.low, difference.high) == pytest.approx(tuple(usual), abs=0.05)


def test_other_rows_cannot_be_paired():
    statistics = of(Statistic.mean([1, 0, 1]))
    with pytest.raises(InputError, match="same examples"):
        paired_test(statistics.subset([0, 1]), statistics.subset([1, 2]), "k")


@pytest.mark.parametrize("kind", ["binary", "continuous", "macro_f1"])
def test_600_000_rows_need_little_memory(kind):
    random = np.random.default_rng(7)
    a, b = system(kind, random, 600_000), system(kind, random, 600_000, 0.61)
    tracemalloc.start()
    score, difference = a.score("k"), paired_test(a, b, "k")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score.high - score.low < 0.3
    assert difference.p < 0.001
    assert peak < 200e6


@pytest.mark.parametrize("kind", KINDS)
def test_saved_statistics_give_the_same_scores(kind, tmp_path):
    statistics = system(kind, np.random.default_rng(8), 30)
    statistics.save(tmp_path / "saved")
    assert Statistics.load(tmp_path / "saved").score("k") == statistics.score("k")


def test_a_run_whose_metrics_are_all_missing_can_be_saved(tmp_path):
    Statistics(np.arange(3), np.zeros(3, int), {}).save(tmp_path / "saved")
    assert len(Statistics.load(tmp_path / "saved")) == 3


def test_a_cut_or_newer_file_is_refused(tmp_path):
    path = tmp_path / "saved.npz"
    of(Statistic.mean([1, 0])).save(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"saved\.npz: cannot read"):
        Statistics.load(path)
    np.savez(path, format_version=2)
    with pytest.raises(InputError, match="format version 2"):
        Statistics.load(path)
