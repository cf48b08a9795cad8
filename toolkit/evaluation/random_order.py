"""Predicting a run's rows in a random order, for a caller that may stop before the end."""

from collections import Counter
from collections.abc import Generator, Sequence
from itertools import pairwise

import numpy as np

from toolkit.answers.reading import OutputReader
from toolkit.core.console import progress
from toolkit.core.records import Example
from toolkit.evaluation.planning import RunPlan
from toolkit.evaluation.predicting import Predictor
from toolkit.runs.record import RunWarning
from toolkit.runs.warnings import find_warnings
from toolkit.runs.writer import RunWriter
from toolkit.scoring.aggregates import Integers
from toolkit.scoring.samples import read_samples
from toolkit.scoring.scores import Scores
from toolkit.scoring.sequential import looks


def draw_rows(plan: RunPlan, writer: RunWriter) -> Generator[Integers, None, None]:
    """The positions of all rows drawn so far, after each block has its predictions. It ends short of all."""
    examples, systems = plan.dataset.examples, plan.systems
    if all(example.index in writer.predictions for example in examples):
        return
    predictor = Predictor(plan, writer)
    order = np.random.default_rng(abs(plan.runtime.seed)).permutation(len(examples))
    swaps_weights = len(systems) > 1 and any(system.trained for system in systems.values())
    ends = looks(len(examples), few=swaps_weights or plan.request.uses_workers)
    is_provisional = not all(system.batch_invariant for system in systems.values())
    if is_provisional:  # A full run computes them again, so little is spent on them.
        ends = [end for end in ends if 2 * end <= len(examples)]
    with progress(plan.task.name, len(examples), len(writer.predictions)) as advance:
        for start, end in pairwise([0, *ends]):
            block = [examples[position] for position in np.sort(order[start:end])]
            missing = [example for example in block if example.index not in writer.predictions]
            for fold in systems:
                if rows := [example for example in missing if example.fold == fold]:
                    predictor.predict(fold, [rows], advance, provisional=is_provisional)
            predictor.require(block)
            yield order[:end]


def mark_partial(plan: RunPlan, writer: RunWriter, examples: Sequence[Example], scores: Scores) -> None:
    """The run stays incomplete, and keeps no score. Its warnings are those of these rows."""
    predictions = [writer.predictions[example.index] for example in examples]
    counts = Counter[str]()
    for prediction in predictions:
        counts.update(prediction.counts)
    of_sample = {"n": len(examples), "counts": counts, "scores": scores, "warnings": writer.planned_warnings}
    readings = read_samples(OutputReader(plan.task), examples, predictions, plan.record.protocol)
    found = find_warnings(writer.record.model_copy(update=of_sample), plan.task, examples, readings[0])
    message = f"The run is partial: `check` stopped after {len(examples):,} random rows of {plan.record.n:,}."
    writer.tidy()
    warnings = [RunWarning(kind="partial", message=message), *found]
    writer.update(partial=True, scores=Scores(), warnings=warnings)
