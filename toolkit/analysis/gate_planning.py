"""Settling a check that evaluates, before any weights load: the run, its baseline and the scores to gate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.analysis.baselines import Baselines, baseline_side, gated_keys, refuse_same_folder
from toolkit.analysis.comparison import compare_sides
from toolkit.analysis.sides import Side, is_run
from toolkit.core.errors import InputError, did_you_mean
from toolkit.evaluation.planning import RunPlan, plan_run
from toolkit.evaluation.recording import chosen_metrics
from toolkit.runs.folder import Run
from toolkit.runs.rescoring import with_folds_that_count
from toolkit.scoring.measuring import with_votes
from toolkit.scoring.metrics.votes import votes_behind
from toolkit.scoring.registry import metric_keys, open_metric, signature
from toolkit.scoring.scores import Score, Scores
from toolkit.specs.builtin import SUFFIXES
from toolkit.specs.lookup import load_metric, load_task, spec_names
from toolkit.specs.metric import METRICS, Metric
from toolkit.specs.model import Model
from toolkit.specs.request import EvalRequest
from toolkit.specs.task import Task


@dataclass(frozen=True)
class GatePlan:
    run: RunPlan
    baseline: Side
    metrics: dict[str, Metric]
    """By the keys that are checked."""

    @property
    def can_stop_early(self) -> bool:
        return all(
            open_metric(metric).is_bounded and self.baseline.statistics[key].kind == "ratio"
            for key, metric in self.metrics.items()
        )


def plan_gate(
    reference: str | Path,
    model: str | Path | Model,
    baselines: Baselines,
    seed: int | None,
    request: EvalRequest,
) -> GatePlan:
    """Each of the request's `metrics` is a key, as for `check`, or a metric, as for `eval`."""
    task, words = load_task(reference, request.variant, request.overrides.task), request.metrics
    # Looked for first, since planning may train the model.
    baseline = baselines.find(task.name, request.split or task.data.default_split, request.fold)
    stored = baseline.record if isinstance(baseline, Run) else None
    if request.out:
        own = baseline.folder if is_run(baselines.reference) else baseline.folder.parent
        refuse_same_folder(Path(request.out), own)
    names = [name for word in words for name in _metrics_for(word, task)]
    plan = plan_run(
        reference, model, request.variant, seed, replace(request, metrics=[*dict.fromkeys(names)])
    )

    yielded = _yielded_keys(plan, stored.scores if stored else Scores())
    keys = [key for word in words for key in _keys_for(word, yielded)]
    if not words:
        main = plan.record.main_metric
        keys = gated_keys(stored) if stored else []
        keys += [] if stored and stored.main_metric == main else [main]
    examples = with_folds_that_count(plan.record, plan.dataset.examples)
    planned = Side.of_record(plan.record, Path("the new run"), examples, None)
    before = baseline_side(baseline, planned, keys, request.data_dir)
    # A comparison with a run that scores as the baseline did refuses all that the real one would.
    scores = Scores(
        metrics={key: before.scores.metrics.get(key, Score(value=0, low=0, high=0)) for key in yielded},
        signatures={key: _signature(plan, metric) for key, metric in yielded.items()},
        lower_is_better=[key for key, metric in yielded.items() if not metric.higher_is_better],
    )
    compare_sides(before, replace(planned, scores=scores, statistics=before.statistics), keys)
    return GatePlan(plan, before, {key: yielded[key] for key in keys})


def _metrics_for(word: str, task: Task) -> list[str]:
    """The names of those to compute for this key or metric. The task's own come first."""
    if votes_behind(word):  # They come with the samples.
        return []
    own = dict(zip(task.metrics, chosen_metrics(task), strict=True))
    if found := [name for name, metric in own.items() if word in (metric_keys(metric) or ())]:
        return found
    known = spec_names("metrics")
    if word in known or word in METRICS or Path(word).suffix in SUFFIXES:
        return [word]
    if undeclared := [name for name, metric in own.items() if metric_keys(metric) is None]:
        return undeclared
    for name in known:
        if word in (metric_keys(load_metric(name)) or ()):
            return [name]
    keys = [key for metric in own.values() for key in metric_keys(metric) or ()]
    raise InputError(f"There is no metric or score '{word}'. {did_you_mean(word, [*keys, *known])}")


def _yielded_keys(plan: RunPlan, known: Scores) -> dict[str, Metric]:
    """Only running a user's code would tell its keys, so those that it gave the baseline stand in."""
    yielded: dict[str, Metric] = {}
    for metric in with_votes(plan.task, plan.metrics, plan.record.model.get("samples", 1)):
        own = _signature(plan, metric)
        same = [key for key, text in known.signatures.items() if text == own]
        akin = [key for key, text in known.signatures.items() if text.split("|")[0] == own.split("|")[0]]
        yielded |= dict.fromkeys(metric_keys(metric) or same or akin, metric)
    return yielded


def _keys_for(word: str, yielded: dict[str, Metric]) -> list[str]:
    if word not in yielded:
        with suppress(InputError):
            name = load_metric(word).name
            return [key for key, metric in yielded.items() if metric.name == name] or [name]
    return [word]


def _signature(plan: RunPlan, metric: Metric) -> str:
    return signature(metric, plan.record.protocol, has_options=bool(plan.task.answer.options))
