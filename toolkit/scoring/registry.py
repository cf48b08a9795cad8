"""From a metric's spec to its implementation, and what can be known of it without computing it."""

import json

from toolkit.answers import reading as answers
from toolkit.core.records import ScoringProtocol
from toolkit.scoring.interface import Scorer
from toolkit.scoring.metrics.external import open_external
from toolkit.specs.metric import METRICS, Metric
from toolkit.specs.task import ANSWER_TYPES
from toolkit.specs.validation import Layer, validate


def open_metric(metric: Metric) -> Scorer:
    """Check the implementation and its parameters. Loads no model and runs no user's code."""
    if metric.runs_user_code:
        return open_external(metric)
    with metric.blaming("implementation"):
        scorer = METRICS.load(metric.implementation)
    return validate(scorer, [Layer(f"Metric '{metric.name}', parameters", metric.parameters)], metric.folders)


def metric_keys(metric: Metric) -> tuple[str, ...] | None:
    """The keys that it can yield, or None if only running a user's code would tell."""
    return open_metric(metric).keys() or None


def type_mismatch(metric: Metric, answer_type: str) -> str | None:
    """Why the metric means nothing for such answers, and what would. None if it suits them."""
    scorer = open_metric(metric)
    if scorer.suits(answer_type):
        return None
    needed = scorer.answer_types or filter(scorer.suits, ANSWER_TYPES)
    for_one_sample = (name for name in METRICS if not METRICS[name].compares_samples)
    suited = [name for name in for_one_sample if METRICS[name].suits(answer_type)]
    return (
        f"It scores answers of type {' or '.join(needed)}, and this task's are of type {answer_type}. "
        f"Choose among {', '.join(suited)}, or set answer.type, or list the classes under answer.labels."
    )


def uses_model(metric: Metric) -> bool:
    """Whether it is a built-in metric that loads a model, and so is slow the first time."""
    return open_metric(metric).uses_model


def signature(metric: Metric, protocol: ScoringProtocol, *, has_options: bool = False) -> str:
    """All that decides the metric's scores, but for the data and the outputs."""
    scorer = open_metric(metric)
    settings = {"implementation": metric.implementation, **scorer.settings()}
    parts = [settings.pop("implementation"), f"v{scorer.version}"]
    for name, value in sorted(settings.items()):
        parts.append(f"{name}={value if isinstance(value, str) else json.dumps(value, sort_keys=True)}")
    if scorer.depends_on_protocol:
        parts.append(f"protocol={protocol}")
    # The official scorers of option tasks take an index, which only our reader can give them.
    if protocol != "official" or has_options:
        parts.append(f"reading={answers.READING_VERSION}")
    return "|".join(parts)
