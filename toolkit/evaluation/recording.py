"""What `eval` and `score` share: the run's record, its folder, and the scoring of its predictions."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from toolkit.answers.reading import OutputReader
from toolkit.core.records import Dataset
from toolkit.runs.environment import hardware, library_versions
from toolkit.runs.folder import Run
from toolkit.runs.record import DataRecord, RunRecord, RunWarning
from toolkit.runs.rescoring import with_folds_that_count
from toolkit.runs.warnings import about_name, about_rules, as_warnings, find_warnings
from toolkit.runs.writer import RunWriter, holds_same_run, identified
from toolkit.scoring.measuring import check_metrics, score_predictions, with_votes
from toolkit.scoring.samples import read_samples
from toolkit.specs.builtin import is_hidden, unhidden
from toolkit.specs.lookup import load_metric
from toolkit.specs.metric import Metric
from toolkit.specs.request import RunRequest
from toolkit.specs.task import Task

# The kinds that `notes` held before there were `warnings`, and still holds for the programs that read it.
_ALSO_NOTES = ("own_task", "gold_in_prompt", "constant_prompt", "respelt_numbers")


def chosen_metrics(task: Task, names: Sequence[str] = ()) -> list[Metric]:
    with nullcontext() if names else task.blaming("metrics"):
        metrics = [load_metric(name) for name in _metric_names(task, names)]
        check_metrics(task, metrics)
    return metrics


def _metric_names(task: Task, given: Sequence[str]) -> list[str]:
    return [unhidden("metrics", name) if task.is_builtin else name for name in given or task.metrics]


def new_record(
    task: Task, dataset: Dataset, request: RunRequest, warnings: Sequence[RunWarning] = (), **particulars: Any
) -> RunRecord:
    fold, pinned = request.fold, task.data.splits[dataset.split].fingerprint
    available = sum(fold in (None, example.fold) for example in dataset.whole)
    of_spec = {
        "own_task": about_name(task),
        "own_metric": [
            f"This {name} is your own file, not the built-in metric of that name."
            for name in _metric_names(task, request.metrics)
            if is_hidden("metrics", name)
        ],
        "changed_rules": about_rules(task) if request.sets else (),
    }
    record = RunRecord(
        identity="",
        task=task.name,
        variant=task.variant,
        split=dataset.split,
        fold=fold,
        limit=len(dataset.examples) if len(dataset.examples) < available else None,
        n=len(dataset.examples),
        protocol=request.protocol,
        main_metric=task.main_metric,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        task_spec=task.model_dump(mode="json"),
        data=DataRecord(
            fingerprint=dataset.fingerprint,
            rows=len(dataset.whole),
            official=dataset.fingerprint == pinned if pinned else None,
        ),
        versions=library_versions(),
        hardware=hardware(),
        hashes={},
        warnings=[*warnings, *as_warnings(of_spec)],
        **particulars,
    )
    return identified(record)


def run_folder(record: RunRecord, out: str | Path | None, *, one_of_several: bool = False) -> Path:
    if out and not one_of_several:
        return Path(out)
    name = re.sub(r"[^\w.-]+", "_", f"{record.task}--{record.system}")[:120]
    folder = Path(out or "runs") / f"{name}--{record.identity[:8]}"
    # A release that adds a key to the specs gives the same run another hash.
    earlier = () if folder.exists() else sorted(folder.parent.glob(f"{name}--*"))
    return next((other for other in earlier if holds_same_run(other, record)), folder)


def score_run(
    writer: RunWriter,
    task: Task,
    dataset: Dataset,
    metrics: Sequence[Metric],
    request: RunRequest,
    reader: OutputReader | None = None,
) -> Run:
    writer.complete(dataset.examples)
    record, examples = writer.record, with_folds_that_count(writer.record, dataset.examples)
    predictions = [writer.predictions[example.index] for example in examples]
    reader = reader or OutputReader(task)
    readings = read_samples(reader, examples, predictions, record.protocol)
    scores, statistics = score_predictions(
        task,
        examples,
        predictions,
        metrics=with_votes(task, metrics, len(readings)),
        protocol=record.protocol,
        runtime=replace(request.runtime, dtype=None),
        whole=dataset.whole,
        readings=readings,
        reader=reader,
    )
    record = record.model_copy(update={"scores": scores, "warnings": writer.planned_warnings})
    warnings = find_warnings(record, task, examples, readings[0])
    scores.notes += [warning.message for warning in warnings if warning.kind in _ALSO_NOTES]
    return writer.save_scores(scores, statistics, readings, warnings)
