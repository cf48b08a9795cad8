"""Scoring a submission's outputs afresh, by built-in rules and against the data at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.answers.interface import answer_type
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.data.examples import load_corpus
from toolkit.leaderboard.shipped import pinned_fingerprint
from toolkit.leaderboard.submission import Submission, SubmissionRecord
from toolkit.runs.record import RunWarning
from toolkit.runs.signatures import metric_behind
from toolkit.runs.warnings import about_capped, about_data, about_unreadable
from toolkit.scoring.measuring import score_predictions
from toolkit.scoring.registry import signature
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task


class NotAtHandError(InputError):
    """What rescoring needs is absent, through no fault of the submission."""


@dataclass(frozen=True)
class Rescored:
    predictions: Sequence[Prediction]
    scores: Scores
    statistics: Statistics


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


def older_keys(record: SubmissionRecord) -> list[str]:
    """Those whose rules have changed since they were submitted."""
    protocol = record.reading.protocol
    return [
        key
        for key, claim in record.scores.items()
        if (metric := metric_behind(key, claim.signature, protocol))
        and signature(metric, protocol) != claim.signature
    ]


def warnings_of(record: SubmissionRecord, rescored: Rescored | None) -> list[RunWarning]:
    """Those that it was submitted with, and those that it shows now."""
    rows, pinned = record.data.rows, pinned_fingerprint(record.task, record.split)
    found = {
        "capped": about_capped(record.provenance.counts, rows),
        "unofficial_data": about_data(record.split, pinned in (None, record.data.fingerprint)),
    }
    kept = record.warnings
    if rescored:
        found["unreadable"] = about_unreadable(rescored.scores.unreadable_answers, rows)
        kept = [warning for warning in kept if warning.kind != "unreadable"]
    fresh = (RunWarning(kind=kind, message=text) for kind, texts in found.items() for text in texts)
    return list(dict.fromkeys([*kept, *fresh]))


def corpus_for(task: Task, record: SubmissionRecord, data_dir: Path | None, download: bool) -> list[str]:
    if record.data.corpus is None:
        return []
    if task.data.corpus is None:
        raise InputError(f"It names a corpus, but {task.name} has none.")
    try:
        corpus = load_corpus(task, record.split, data_dir, download=download)
    except ToolkitError as error:
        raise NotAtHandError(str(error)) from None
    if digest(corpus) != record.data.corpus:
        raise NotAtHandError("Its facts come from another corpus than the one at hand.")
    return corpus


def rescore(
    submission: Submission,
    task: Task,
    examples: Sequence[Example],
    corpus: Sequence[str],
    metrics: Sequence[Metric],
    runtime: Runtime,
) -> Rescored:
    outputs = submission.outputs
    if len(outputs) != len(examples):
        raise InputError(f"It has {len(outputs):,} outputs, but the split has {len(examples):,} rows.")
    storage = answer_type(task).storage(corpus, submission.record.reading.protocol)
    predictions = list(map(storage.unpack, examples, outputs))
    scores, statistics = score_predictions(
        task,
        examples,
        predictions,
        metrics=metrics,
        protocol=submission.record.reading.protocol,
        runtime=runtime,
    )
    return Rescored(predictions, scores, statistics)
