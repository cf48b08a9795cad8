"""From predictions to scores."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from toolkit.answers.interface import answer_type
from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime, ScoringProtocol
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.scoring.metrics.votes import votes_metric
from toolkit.scoring.registry import metric_keys, open_metric, signature, type_mismatch
from toolkit.scoring.samples import Readings, by_sample, read_samples
from toolkit.scoring.scores import Scores, if_different
from toolkit.scoring.statistics import Statistics
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task


def check_metrics(task: Task, metrics: Sequence[Metric]) -> None:
    """Refuse bad parameters, keys that clash and a metric for other answers, before any costly work."""
    _check_keys(metrics)
    for metric in metrics:
        if cause := type_mismatch(metric, task.answer.type):
            raise InputError(f"{metric.name} cannot be computed for {task.name}. {cause}")


def _check_keys(metrics: Sequence[Metric]) -> None:
    owners: dict[str, str] = {}
    for metric in metrics:
        for key in metric_keys(metric) or ():
            if owners.setdefault(key, metric.name) != metric.name:
                raise InputError(
                    f"The metrics '{owners[key]}' and '{metric.name}' both yield '{key}'. Choose one."
                )


def with_votes(task: Task, metrics: Sequence[Metric], samples: int) -> list[Metric]:
    """Several samples also get a vote, if answers are right or wrong. Two headlines are seldom the same."""
    keys = {key for metric in metrics for key in metric_keys(metric) or ()}
    has_votes = samples > 1 and (answer_type(task).is_short or "accuracy" in keys)
    return [*metrics, votes_metric(samples)] if has_votes and f"maj_at_{samples}" not in keys else [*metrics]


def score_predictions(
    task: Task,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    *,
    metrics: Sequence[Metric],
    protocol: ScoringProtocol,
    runtime: Runtime,
    whole: Sequence[Example] | None = None,
    readings: Readings | None = None,
    reader: OutputReader | None = None,
) -> tuple[Scores, Statistics]:
    """Score one prediction for each example.

    `whole` is the complete split, if the examples are a part. `readings` are the outputs', if they are known,
    and `reader` is one that has met them.
    """
    _check_keys(metrics)
    paired, reader = _in_order(examples, predictions), reader or OutputReader(task)

    def inputs(rules: ScoringProtocol, known: Readings | None = None) -> list[Inputs]:
        found = zip(by_sample(paired), known or read_samples(reader, examples, paired, rules), strict=True)
        return [
            Inputs(task, examples, sample, [each.answer for each in read], whole or examples, rules, runtime)
            for sample, read in found
        ]

    samples = inputs(protocol, readings)
    official = [] if protocol == "official" else inputs("official")
    is_judged_alike = all(map(_judges_alike, samples, official))
    scores = Scores(
        unreadable_answers=sum(each.answers.count(None) for each in samples), samples=len(samples)
    )
    by_key: dict[str, Statistic] = {}
    official_by_key: dict[str, Statistic] = {}
    # Known keys go first, so that a user's function cannot take one from a built-in metric.
    distinct = [metric for place, metric in enumerate(metrics) if metric not in metrics[:place]]
    for metric in sorted(distinct, key=lambda metric: metric_keys(metric) is None):
        # One scorer serves all samples and both protocols, so that it loads its model once.
        scorer = open_metric(metric)
        try:
            # A stored run may name such a metric, and must not lose its other scores.
            if cause := type_mismatch(metric, task.answer.type):
                raise MetricUnavailableError(cause)
            measured = _measure(scorer, samples)
            if taken := sorted(measured.keys() & by_key.keys()):
                raise MetricUnavailableError(f"Another metric already yields '{taken[0]}'.")
        except MetricUnavailableError as error:
            scores.missing[metric.name] = str(error)
            continue
        by_key |= measured
        # Samples that are all wrong under both protocols may still vote together under only one.
        can_differ = scorer.depends_on_protocol or scorer.compares_samples or not is_judged_alike
        if official and can_differ and not metric.runs_user_code:
            with suppress(MetricUnavailableError):
                official_by_key |= _measure(scorer, official)
        signed = signature(metric, protocol, has_options=bool(task.answer.options))
        scores.signatures |= dict.fromkeys(measured, signed)
        if not metric.higher_is_better:
            scores.lower_is_better += measured

    indices = np.array([example.index for example in examples], dtype=np.int64)
    folds = np.array([example.fold or 0 for example in examples], dtype=np.int64)
    statistics, by_official = Statistics(indices, folds, by_key), Statistics(indices, folds, official_by_key)
    scores.metrics = {key: statistics.score(key) for key in by_key}
    for key, score in scores.metrics.items():
        if key in by_official:
            score.official = if_different(by_official.value(key), score.value)
    scores.notes = _notes(samples)
    return scores, statistics


def _judges_alike(ours: Inputs, official: Inputs) -> bool:
    one, other = (answer_type(each.task, each.protocol) for each in (ours, official))
    return ours.answers == official.answers and all(
        answer is None or one.is_right(answer, gold) == other.is_right(answer, gold)
        for answer, gold in set(zip(ours.answers, ours.golds(), strict=True))
    )


def _notes(samples: Sequence[Inputs]) -> list[str]:
    """One that does not hold for every sample names its own."""
    notes = (
        note if all(note in other.notes for other in samples) else f"Sample {number}: {note}"
        for number, sample in enumerate(samples)
        for note in sample.notes
    )
    return list(dict.fromkeys(notes))


def _in_order(examples: Sequence[Example], predictions: Sequence[Prediction]) -> list[Prediction]:
    if not examples:
        raise InputError("There are no examples to score.")
    if len(predictions) != len(examples):
        raise InputError(f"There are {len(predictions):,} predictions for {len(examples):,} examples.")
    by_index = {prediction.index: prediction for prediction in predictions}
    try:
        return [by_index[example.index] for example in examples]
    except KeyError as error:
        raise InputError(f"There is no prediction for row {error.args[0]}.") from None


def _measure(scorer: Scorer, samples: Sequence[Inputs]) -> dict[str, Statistic]:
    measured = {key: found for key, found in scorer.measure_samples(samples).items() if found.n}
    if not measured:
        raise MetricUnavailableError("It applies to none of these examples.")
    for key, statistic in measured.items():
        if not np.isfinite(statistic.rows).all():
            raise MetricUnavailableError(f"'{key}' is not a finite number for every example.")
    return measured
