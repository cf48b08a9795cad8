"""From predictions to scores."""

from collections.abc import Sequence

import numpy as np

from toolkit.answers.reading import read_answer
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime, ScoringProtocol
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError
from toolkit.scoring.registry import metric_keys, open_metric, signature, type_mismatch
from toolkit.scoring.scores import Scores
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


def score_predictions(
    task: Task,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    *,
    metrics: Sequence[Metric],
    protocol: ScoringProtocol,
    runtime: Runtime,
    whole: Sequence[Example] | None = None,
) -> tuple[Scores, Statistics]:
    """Score one prediction for each example. `whole` is the complete split, if the examples are a part."""
    _check_keys(metrics)
    paired = _in_order(examples, predictions)
    answers = [read_answer(task, e, p.output, protocol) for e, p in zip(examples, paired, strict=True)]
    inputs = Inputs(task, examples, paired, answers, whole or examples, protocol, runtime)

    scores = Scores(unreadable_answers=answers.count(None))
    by_key: dict[str, Statistic] = {}
    # Known keys go first, so that a user's function cannot take one from a built-in metric.
    distinct = [metric for place, metric in enumerate(metrics) if metric not in metrics[:place]]
    for metric in sorted(distinct, key=lambda metric: metric_keys(metric) is None):
        try:
            measured = _measure(metric, inputs)
            if taken := sorted(measured.keys() & by_key.keys()):
                raise MetricUnavailableError(f"Another metric already yields '{taken[0]}'.")
        except MetricUnavailableError as error:
            scores.missing[metric.name] = str(error)
            continue
        by_key |= measured
        scores.signatures |= dict.fromkeys(
            measured, signature(metric, protocol, has_options=bool(task.answer.options))
        )
        if not metric.higher_is_better:
            scores.lower_is_better += measured

    indices = np.array([example.index for example in examples], dtype=np.int64)
    folds = np.array([example.fold or 0 for example in examples], dtype=np.int64)
    statistics = Statistics(indices, folds, by_key)
    scores.metrics = {key: statistics.score(key) for key in by_key}
    scores.notes = list(dict.fromkeys(inputs.notes))
    return scores, statistics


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


def _measure(metric: Metric, inputs: Inputs) -> dict[str, Statistic]:
    # A stored run may name such a metric, and must not lose its other scores.
    if cause := type_mismatch(metric, inputs.task.answer.type):
        raise MetricUnavailableError(cause)
    measured = {
        key: found for key, found in open_metric(metric).measure(inputs).items() if not found.is_empty
    }
    if not measured:
        raise MetricUnavailableError("It applies to none of these examples.")
    for key, statistic in measured.items():
        if not np.isfinite(statistic.rows).all():
            raise MetricUnavailableError(f"'{key}' is not a finite number for every example.")
    return measured
