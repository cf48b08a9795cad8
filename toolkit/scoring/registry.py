"""From a metric's spec to its implementation, and what can be known of it without computing it."""

import json
from pkgutil import resolve_name

from pydantic import ValidationError

from toolkit.answers import reading as answers
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import ScoringProtocol
from toolkit.core.registry import Registry
from toolkit.scoring.interface import Scorer
from toolkit.specs.metric import Metric
from toolkit.specs.task import ANSWER_TYPES

METRICS: Registry[type[Scorer]] = Registry("toolkit.metrics", "implementation")


def open_metric(metric: Metric) -> Scorer:
    """Check the implementation and its parameters. Loads no model and runs no user's code."""
    if metric.runs_user_code:
        return resolve_name("toolkit.scoring.metrics.external:open_external")(metric)
    if metric.implementation not in METRICS:
        hint = did_you_mean(metric.implementation, METRICS)
        raise InputError(
            f"Metric '{metric.name}': there is no implementation '{metric.implementation}'. {hint}"
        )
    scorer = METRICS[metric.implementation]
    try:
        return scorer.model_validate(metric.parameters, context={"folders": metric.folders})
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(["parameters", *map(str, problem["loc"])])
        is_unknown = problem["type"] == "extra_forbidden"
        cause = (
            f"unknown. {did_you_mean(str(problem['loc'][0]), scorer.model_fields)}"
            if is_unknown
            else f"{problem['msg'].removeprefix('Value error, ')}."
        )
        raise InputError(f"Metric '{metric.name}', {place}: {cause}") from None


def metric_keys(metric: Metric) -> tuple[str, ...] | None:
    """The keys that it can yield, or None if only running a user's code would tell."""
    return open_metric(metric).keys() or None


def type_mismatch(metric: Metric, answer_type: str) -> str | None:
    """Why the metric means nothing for such answers, and what would. None if it suits them."""
    scorer = open_metric(metric)
    if scorer.suits(answer_type):
        return None
    needed = scorer.answer_types or filter(scorer.suits, ANSWER_TYPES)
    # `votes` suits any answer, but is for runs with several samples.
    suited = [name for name in METRICS if name != "votes" and METRICS[name].suits(answer_type)]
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
