"""What `eval` and `score` share: the run's record, its folder, and the scoring of its predictions."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from toolkit.core.records import Dataset
from toolkit.evaluation import doubts
from toolkit.evaluation.options import RunOptions, runtime_of
from toolkit.runs.environment import hardware, library_versions
from toolkit.runs.folder import Run
from toolkit.runs.record import DataRecord, RunRecord
from toolkit.runs.writer import RunWriter, identified
from toolkit.scoring.evaluate import check_metrics, score_predictions
from toolkit.specs.loading import load_metric
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task


def chosen_metrics(task: Task, names: Sequence[str] | None = None) -> list[Metric]:
    with nullcontext() if names else task.blaming("metrics"):
        metrics = [load_metric(name) for name in names or task.metrics]
        check_metrics(task, metrics)
    return metrics


def new_record(task: Task, dataset: Dataset, options: RunOptions, **particulars: Any) -> RunRecord:
    fold, pinned = options.get("fold"), task.data.splits[dataset.split].fingerprint
    available = sum(fold in (None, example.fold) for example in dataset.whole)
    record = RunRecord(
        identity="",
        task=task.name,
        variant=task.variant,
        split=dataset.split,
        fold=fold,
        limit=len(dataset.examples) if len(dataset.examples) < available else None,
        n=len(dataset.examples),
        protocol=options.get("protocol", "default"),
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
        **particulars,
    )
    return identified(record)


def run_folder(record: RunRecord, out: str | Path | None, *, one_of_several: bool = False) -> Path:
    if out and not one_of_several:
        return Path(out)
    name = re.sub(r"[^\w.-]+", "_", f"{record.task}--{record.system}")[:120]
    return Path(out or "runs") / f"{name}--{record.identity[:8]}"


def score_run(
    writer: RunWriter, task: Task, dataset: Dataset, metrics: Sequence[Metric], options: RunOptions
) -> Run:
    writer.complete(dataset.examples)
    record, examples = writer.record, dataset.examples
    if record.limit and not record.fold:
        # In a mean over folds, the one row that a limit leaves of a fold would weigh as much as a whole fold.
        examples = [replace(example, fold=None) for example in examples]
    predictions = [writer.predictions[example.index] for example in examples]
    scores, statistics = score_predictions(
        task,
        examples,
        predictions,
        metrics=metrics,
        protocol=record.protocol,
        runtime=runtime_of(options),
        whole=dataset.whole,
    )
    outputs = [prediction.output for prediction in predictions]
    scores.notes += doubts.about_name(task)
    scores.notes += doubts.about_outputs(task, examples, outputs, record.protocol)
    is_own = record.source == "eval"
    scores.notes += doubts.about_prompt(task) if is_own else doubts.about_order(task, examples, outputs)
    return writer.save_scores(scores, statistics)
