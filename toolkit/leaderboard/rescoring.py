"""Scoring a submission's outputs afresh, by the built-in tasks and metrics alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolkit.answers.interface import answer_type
from toolkit.answers.storing import Output, Storage
from toolkit.core.errors import InputError, MissingDataError, ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.records import Example, Prediction, Runtime, ScoringProtocol
from toolkit.data.examples import load_corpus
from toolkit.leaderboard.linked import published_predictions
from toolkit.leaderboard.submission import Reading, Submission, SubmissionRecord
from toolkit.runs.record import RunWarning
from toolkit.runs.signatures import metric_behind
from toolkit.runs.warnings import about_capped, about_data, about_unreadable, as_warnings
from toolkit.scoring.measuring import score_predictions
from toolkit.scoring.registry import open_metric, signature
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics
from toolkit.specs.builtin import builtin_files
from toolkit.specs.lookup import builtin_task, load_group
from toolkit.specs.metric import Metric
from toolkit.specs.task import Group, Task

MODEL_TOLERANCE = 0.02
"""Points by which a metric's model may differ from one processor to the next."""


class UnverifiableError(InputError):
    """What rescoring needs is absent, through no fault of the submission."""


@dataclass(frozen=True)
class Rescored:
    storage: Storage
    outputs: Sequence[Output]
    predictions: Sequence[Prediction]
    scores: Scores
    statistics: Statistics


@cache
def builtin_groups() -> dict[str, Group]:
    return {name: group for name, file in builtin_files("tasks").items() if (group := load_group(file))}


@cache
def find_builtin_task(name: str, variant: str | None = None) -> Task | None:
    is_task = name in builtin_files("tasks") and name not in builtin_groups()
    return builtin_task(name, variant) if is_task else None


def pinned_fingerprint(task: str, split: str) -> str | None:
    spec = find_builtin_task(task)
    return source.fingerprint if spec and (source := spec.data.splits.get(split)) else None


def task_as_submitted(record: SubmissionRecord, own: Task | None = None) -> Task:
    """The built-in task or, if there is none, the user's `own`, reading outputs as the submission says."""
    if not (task := find_builtin_task(record.task, record.reading.variant) or own):
        raise InputError(
            f"'{record.task}' is not a built-in task, so a submission for it cannot be rescored."
        )
    answer = task.answer.model_copy(update=record.reading.model_dump(include={"marker", "calculator"}))
    return task.model_copy(update={"answer": answer})


def reading_of(task: Task, protocol: ScoringProtocol) -> Reading:
    """The settings under which the built-in task of this name reads outputs as this one does."""
    variant = task.variant
    if usual := find_builtin_task(task.name):
        names = [usual.variant, *(usual.variants or ())]
        differing = {name: _differences(task, find_builtin_task(task.name, name) or usual) for name in names}
        variant = min(differing, key=lambda name: (len(differing[name]), name != task.variant))
        if keys := differing[variant]:
            raise InputError(
                f"The run changes {' and '.join(keys)} of {task.name}, and the leaderboard scores by the "
                "built-in rules alone. Score its predictions again without that change."
            )
    return Reading(
        variant=variant, marker=task.answer.marker, calculator=task.answer.calculator, protocol=protocol
    )


def _differences(task: Task, other: Task) -> list[str]:
    own, theirs = (
        each.answer.model_dump(exclude={"marker", "calculator", "choose"}) for each in (task, other)
    )
    keys = [f"answer.{key}" for key in own if own[key] != theirs[key]]
    return keys if task.data.folds == other.data.folds else [*keys, "data.folds"]


def claimed_metrics(record: SubmissionRecord) -> dict[str, Metric]:
    """The built-in metric behind each of the submission's keys."""
    metrics = {}
    for key, claim in record.scores.items():
        if not (metric := metric_behind(key, claim.signature, record.reading.protocol)):
            raise InputError(
                f"No built-in metric yields '{key}' with the signature '{claim.signature:.200}'."
            )
        metrics[key] = metric
    return metrics


def todays_signatures(record: SubmissionRecord) -> dict[str, str]:
    protocol, task = record.reading.protocol, find_builtin_task(record.task)
    has_options = bool(task and task.answer.options)
    return {
        key: signature(metric, protocol, has_options=has_options)
        for key, claim in record.scores.items()
        if (metric := metric_behind(key, claim.signature, protocol))
    }


def warnings_of(record: SubmissionRecord, rescored: Rescored | None) -> list[RunWarning]:
    """Those that it was submitted with, and those that it shows now."""
    outputs, pinned = record.data.rows * record.samples, pinned_fingerprint(record.task, record.split)
    found = {
        "capped": about_capped(record.provenance.counts, outputs),
        "unofficial_data": about_data(record.split, pinned in (None, record.data.fingerprint)),
    }
    kept = record.warnings
    if rescored:
        found["unreadable"] = about_unreadable(rescored.scores.unreadable_answers, outputs)
        kept = [warning for warning in kept if warning.kind != "unreadable"]
    return list(dict.fromkeys([*kept, *as_warnings(found)]))


def rescore(
    submission: Submission,
    task: Task,
    examples: Sequence[Example],
    metrics: Sequence[Metric],
    runtime: Runtime,
    download: bool = True,
) -> Rescored:
    """`task` is the one as submitted."""
    record, protocol = submission.record, submission.record.reading.protocol
    storage = answer_type(task).storage(_corpus(task, record, runtime.data_dir, download), protocol)
    outputs = submission.outputs
    if record.link:
        try:
            published = published_predictions(task, record, examples, runtime.data_dir, download)
        except MissingDataError as error:
            raise UnverifiableError(str(error)) from None
        outputs = list(map(storage.store, examples, published))
    if len(outputs) != len(examples):
        raise InputError(f"It has {len(outputs):,} outputs, but the split has {len(examples):,} rows.")
    predictions = list(map(storage.restore, examples, outputs))
    if uneven := next((each for each in predictions if len(each.outputs) != record.samples), None):
        raise InputError(f"Row {uneven.index} has {len(uneven.outputs)} outputs, not {record.samples}.")
    scores, statistics = score_predictions(
        task, examples, predictions, metrics=metrics, protocol=protocol, runtime=runtime
    )
    if any(output.may_have_lost_case for output in outputs):
        # The official protocol minds the case of facts, so without it the submitter's figure has to stand.
        for scorer in map(open_metric, metrics):
            for key in scores.metrics.keys() & scorer.keys() if scorer.depends_on_protocol else ():
                scores.metrics[key].official = record.scores[key].official if key in record.scores else None
    return Rescored(storage, outputs, predictions, scores, statistics)


def _corpus(task: Task, record: SubmissionRecord, data_dir: Path | None, download: bool) -> list[str]:
    if record.data.corpus is None:
        return []
    if task.data.corpus is None:
        raise InputError(f"It names a corpus, but {task.name} has none.")
    try:
        corpus = load_corpus(task, record.split, data_dir, download=download)
    except ToolkitError as error:
        raise UnverifiableError(str(error)) from None
    if digest(corpus) != record.data.corpus:
        raise UnverifiableError("Its facts come from another corpus than the one at hand.")
    return corpus
