"""Evaluating a model against its baseline, on no more rows than the verdict needs."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from toolkit.analysis.baselines import Baselines
from toolkit.analysis.comparison import ROUNDING, Change, Comparison, compare_sides
from toolkit.analysis.gate_planning import GatePlan, plan_gate
from toolkit.analysis.sides import Side, with_distinct_names
from toolkit.analysis.verdicts import BoundedChange, Rule
from toolkit.core.console import say
from toolkit.evaluation.evaluate import AnyModel, open_run, tasks_and_groups
from toolkit.evaluation.predicting import predict_missing
from toolkit.evaluation.random_order import draw_rows, mark_partial
from toolkit.evaluation.recording import score_run
from toolkit.runs.rescoring import with_folds_that_count
from toolkit.runs.writer import RunWriter
from toolkit.scoring.aggregates import Integers
from toolkit.scoring.measuring import score_predictions
from toolkit.scoring.scores import Scores
from toolkit.scoring.sequential import Sample, StoppingRule
from toolkit.scoring.statistics import Statistics
from toolkit.specs.request import EvalRequest
from toolkit.systems.supplied import supply


def evaluate_against(
    tasks: Sequence[str | Path],
    model: AnyModel,
    baselines: Baselines,
    rule: Rule,
    seed: int | None,
    request: EvalRequest,
) -> list[Comparison]:
    """One for each task. All are planned before the first begins."""
    references, groups = tasks_and_groups(tasks)
    given = model if isinstance(model, str | Path) else supply(model)
    gates = [plan_gate(reference, given, baselines, seed, request) for reference in references]
    # An exact difference cannot fail by chance, so it takes no share of the level.
    scores = sum(len(gate.metrics) for gate in gates if gate.can_stop_early)
    stopping = StoppingRule((rule.tolerance or 0) + ROUNDING, rule.alpha or 0, scores=scores)
    comparisons = []
    for position, gate in enumerate(gates):
        previous = gates[position - 1].run if position else None
        with open_run(gate.run, previous, one_of_several=len(gates) > 1 or bool(groups)) as (plan, writer):
            gate = replace(gate, run=plan)
            comparisons.append(_compare_sample(gate, writer, stopping) or _compare_all(gate, writer))
    return comparisons


def _compare_all(gate: GatePlan, writer: RunWriter) -> Comparison:
    plan, keys = gate.run, list(gate.metrics)
    predict_missing(plan, writer)
    run = score_run(writer, plan.task, plan.dataset, plan.metrics, plan.request)
    before, after = with_distinct_names([gate.baseline, Side.of_run(run, keys)])
    return compare_sides(before, after, keys)


def _compare_sample(gate: GatePlan, writer: RunWriter, rule: StoppingRule) -> Comparison | None:
    """None if no sample settles the verdict."""
    if not gate.can_stop_early:
        say(f"{gate.run.task.name} runs in full: a score to check is no bounded mean of rows.")
        return None
    with closing(draw_rows(gate.run, writer)) as samples:
        for positions in samples:
            scores, statistics = _score(gate, writer, positions)
            gains = {
                key: Sample.of_gains(gate.baseline.statistics, statistics, positions, key)
                for key in gate.metrics
            }
            losses = {
                key: gain if key in scores.lower_is_better else -gain for key, gain in gains.items() if gain
            }
            if len(losses) < len(gains):  # A metric may apply to none of these rows yet.
                continue
            if all(map(rule.is_within, losses.values())) or any(map(rule.is_beyond, losses.values())):
                return _bounded(_compare_rows(gate, writer, positions, scores, statistics), losses, rule)
    return None


def _score(gate: GatePlan, writer: RunWriter, positions: Integers) -> tuple[Scores, Statistics]:
    plan = gate.run
    examples = with_folds_that_count(plan.record, [plan.dataset.examples[position] for position in positions])
    return score_predictions(
        plan.task,
        examples,
        [writer.predictions[example.index] for example in examples],
        metrics=list(gate.metrics.values()),
        protocol=plan.record.protocol,
        runtime=replace(plan.request.runtime, dtype=None),
        whole=plan.dataset.whole,
    )


def _compare_rows(
    gate: GatePlan, writer: RunWriter, positions: Integers, scores: Scores, statistics: Statistics
) -> Comparison:
    """Both sides on the sample alone, in row order."""
    rows = np.sort(positions)
    examples = [gate.run.dataset.examples[position] for position in rows]
    mark_partial(gate.run, writer, examples, scores)
    outputs = [writer.predictions[example.index].output for example in examples]
    after = Side.of_record(writer.record, writer.folder, examples, outputs)
    after = replace(after, scores=scores, statistics=statistics.subset(np.argsort(positions)))
    before, after = with_distinct_names([gate.baseline.on_rows(rows), after])
    return compare_sides(before, after, list(gate.metrics))


def _bounded(comparison: Comparison, losses: dict[str, Sample], rule: StoppingRule) -> Comparison:
    """An interval and a p for a fixed number of rows do not hold once the rows have decided when to stop."""
    changes: dict[str, Change] = {}
    for key, change in comparison.changes.items():
        sample = losses[key]
        least, most = rule.bounds(sample)
        low, high = (least, most) if change.lower_is_better else (-most, -least)
        p = min(1.0, 2 * sample.p_above(0), 2 * (-sample).p_above(0))
        outcome = "regressed" if rule.is_beyond(sample) else "ok" if rule.is_within(sample) else "undecided"
        changes[key] = BoundedChange(**vars(replace(change, low=low, high=high, p=p)), outcome=outcome)
    return replace(comparison, changes=changes)
