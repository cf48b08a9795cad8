"""From a metric's spec to its implementation, and what can be known of it without computing it."""

import json
from pkgutil import resolve_name

from pydantic import ValidationError

from toolkit.answers import reading as answers
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Protocol
from toolkit.scoring.interface import Scorer
from toolkit.specs.metric import Metric

# Imported on use, so that a command pays only for its own metrics.
_BUILTIN = {
    "accuracy": "labels:Accuracy",
    "f1": "labels:F1",
    "nquad_paper": "labels:PaperOptionRules",
    "numerals": "numerals:NumeralAccuracy",
    "rouge": "rouge:Rouge",
    "bertscore": "bertscore:BertScore",
    "moverscore": "moverscore:MoverScore",
    "leaves": "proofs:Leaves",
    "steps": "proofs:Steps",
    "intermediates": "proofs:BleurtIntermediates",
    "intermediates_jaccard": "proofs:JaccardIntermediates",
    "validity": "proofs:Validity",
    "recall": "recall:Recall",
}


def open_metric(metric: Metric) -> Scorer:
    """Check the implementation and its parameters. Loads no model and runs no user's code."""
    if metric.runs_user_code:
        return resolve_name("toolkit.scoring.metrics.external:open_external")(metric)
    if metric.implementation not in _BUILTIN:
        hint = did_you_mean(metric.implementation, _BUILTIN)
        raise InputError(
            f"Metric '{metric.name}': there is no implementation '{metric.implementation}'. {hint}"
        )
    scorer = _builtin(metric.implementation)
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


def _builtin(implementation: str) -> type[Scorer]:
    return resolve_name(f"toolkit.scoring.metrics.{_BUILTIN[implementation]}")


def metric_keys(metric: Metric) -> tuple[str, ...] | None:
    """The keys that it can yield, or None if only running a user's code would tell."""
    return open_metric(metric).keys() or None


def type_mismatch(metric: Metric, answer_type: str) -> str | None:
    """Why the metric means nothing for such answers, and what would. None if it suits them."""
    needed = open_metric(metric).answer_types
    if needed is None or answer_type in needed:
        return None
    suited = [name for name in _BUILTIN if answer_type in (_builtin(name).answer_types or ())]
    return (
        f"It scores answers of type {' or '.join(needed)}, and this task's are of type {answer_type}. "
        f"Choose among {', '.join(suited)}, or "
        + ("list the classes under answer.labels." if needed == ("label",) else "set answer.type.")
    )


def uses_model(metric: Metric) -> bool:
    """Whether it is a built-in metric that loads a model, and so is slow the first time."""
    return open_metric(metric).uses_model


def signature(metric: Metric, protocol: Protocol) -> str:
    """All that decides the metric's scores, but for the data and the outputs."""
    scorer = open_metric(metric)
    settings = {"implementation": metric.implementation, **scorer.settings()}
    parts = [settings.pop("implementation"), f"v{scorer.version}"]
    for name, value in sorted(settings.items()):
        parts.append(f"{name}={value if isinstance(value, str) else json.dumps(value, sort_keys=True)}")
    if scorer.depends_on_protocol:
        parts.append(f"protocol={protocol}")
    if protocol != "official" and answers.READING_VERSION > 1:  # Version 1 stood in no signature.
        parts.append(f"reading={answers.READING_VERSION}")
    return "|".join(parts)
