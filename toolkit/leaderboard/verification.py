"""Whether a submission's scores follow from its outputs."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from statistics import median
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from toolkit.answers.interface import answer_type
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.records import Dataset, Example, Runtime
from toolkit.data.examples import SAMPLE, files_at_hand, load_dataset
from toolkit.data.sources import data_folder
from toolkit.leaderboard import memory
from toolkit.leaderboard.rescoring import (
    NotAtHandError,
    Rescored,
    claimed_metrics,
    corpus_for,
    older_keys,
    rescore,
    warnings_of,
)
from toolkit.leaderboard.shipped import shipped_task, task_reading
from toolkit.leaderboard.submission import Claim, Submission, hash_outputs
from toolkit.runs.record import RunWarning
from toolkit.runs.signatures import older_rules
from toolkit.runs.warnings import DISQUALIFYING
from toolkit.scoring.registry import uses_model
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics
from toolkit.specs.lookup import builtin_task
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task

# In points. A model's float32 arithmetic differs a little from one processor to the next.
_TOLERANCE, _MODEL_TOLERANCE = 1e-6, 0.02


class Verification(BaseModel):
    recomputed: dict[str, Score] = Field(default_factory=dict)
    """The scores that were recomputed, and match or are older."""
    skipped: dict[str, str] = Field(default_factory=dict)
    """Why each of the others could not be recomputed."""
    problems: list[str] = Field(default_factory=list)
    older: dict[str, float] = Field(default_factory=dict)
    """The submitted scores whose rules have changed since. `recomputed` has today's."""
    warnings: list[RunWarning] = Field(default_factory=list)
    """What a reader should know even though the scores are right."""
    status: Literal["verified", "unverified", "failed"] = "unverified"
    key: str = ""
    """Under which its per-example statistics are remembered."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flags(self) -> list[str]:
        return [warning.message for warning in flagged(self.warnings)]

    def remarks(self) -> list[str]:
        keys = {
            cause: [key for key in self.skipped if self.skipped[key] == cause]
            for cause in self.skipped.values()
        }
        skipped = [f"Not recomputed: {', '.join(keys[cause])}. {cause}" for cause in keys]
        moved = [
            f"{key} was {value:.2f} under older rules, and is {self.recomputed[key].value:.2f} now."
            for key, value in self.older.items()
            if key in self.recomputed and abs(self.recomputed[key].value - value) > _TOLERANCE
        ]
        return [*self.problems, *skipped, *moved, *self.flags]


def flagged(warnings: Sequence[RunWarning]) -> list[RunWarning]:
    """A note needs no flag, nor do results on unofficial data: they stand in a table that says so."""
    return [warning for warning in warnings if warning.kind not in ("note", "unofficial_data")]


class Verifier:
    def __init__(self, runtime: Runtime, *, download: bool = False, models: bool = False) -> None:
        data_folder(runtime.data_dir)  # A mistyped folder is bad input, not missing data.
        self._runtime, self._download, self._models = runtime, download, models
        # Submissions come sorted by task, so one split at a time is in memory.
        self._dataset = lru_cache(maxsize=1)(self._load_dataset)
        self._data_stamp = cache(self._stamp_data)

    def recall(self, submission: Submission) -> Verification:
        """The outcome for this same content, data and code, if it is remembered. Otherwise a new one."""
        return memory.recall(self._key(submission), Verification) or self.verify(submission)

    def verify(self, submission: Submission) -> Verification:
        record, statistics = submission.record, None
        outcome = Verification(
            problems=submission.edits() + [w.message for w in record.warnings if w.kind in DISQUALIFYING],
            older={key: record.scores[key].value for key in older_keys(record)},
            warnings=warnings_of(record, None),
        )
        try:
            statistics = self._rescore(submission, outcome)
        except NotAtHandError as error:
            outcome.skipped = dict.fromkeys(submission.record.scores, str(error))
        except InputError as error:
            outcome.problems.append(str(error))
        if older := [key for key in outcome.older if key in outcome.skipped]:
            outcome.warnings.append(older_rules(older))
        if outcome.problems:
            outcome.status, outcome.recomputed = "failed", {}
        elif outcome.recomputed and submission.record.main_metric not in outcome.skipped:
            outcome.status = "verified"
        outcome.key = self._key(submission)
        if statistics is not None and outcome.status == "verified":
            memory.keep_statistics(outcome.key, statistics)
        memory.keep(outcome.key, outcome)
        return outcome

    def _rescore(self, submission: Submission, outcome: Verification) -> Statistics:
        record = submission.record
        outputs = submission.outputs  # A malformed file fails even without the data.
        if not (usual := shipped_task(record.task)):
            raise NotAtHandError(f"'{record.task}' is not a built-in task.")
        if record.split == SAMPLE or record.split not in usual.data.splits:
            raise InputError(f"{record.task} has no leaderboard for a split '{record.split}'.")
        if record.main_metric != usual.main_metric:
            raise InputError(
                f"The main metric of {record.task} is {usual.main_metric}, not {record.main_metric}."
            )
        task, metrics = task_reading(record.task, record.reading), claimed_metrics(record)

        if isinstance(dataset := self._dataset(record.task, record.split), str):
            raise NotAtHandError(dataset)
        if dataset.fingerprint != record.data.fingerprint:
            fingerprints = f"{record.data.fingerprint:.8}, not {dataset.fingerprint:.8}"
            raise NotAtHandError(f"It was scored on other data than is at hand (fingerprint {fingerprints}).")
        corpus = corpus_for(task, record, self._runtime.data_dir, self._download)
        wanted = [metric for metric in metrics.values() if self._models or not uses_model(metric)]
        rescored = rescore(submission, task, dataset.examples, corpus, wanted, self._runtime)

        _compare(record.scores, metrics, rescored, outcome)
        outcome.warnings = warnings_of(record, rescored)
        for message in _copying(task, dataset.examples, rescored):
            outcome.warnings.append(RunWarning(kind="possible_copy", message=message))
        found = answer_type(task).storage(corpus, record.reading.protocol).warnings(dataset.examples, outputs)
        outcome.warnings += [RunWarning(kind=kind, message=message) for kind, message in found.items()]
        return rescored.statistics

    def _load_dataset(self, name: str, split: str) -> Dataset | str:
        """Or why it is not at hand, so that a download that failed is not tried for each submission."""
        try:
            task = builtin_task(name)
            return load_dataset(task, split, data_dir=self._runtime.data_dir, download=self._download)
        except ToolkitError as error:
            return str(error)

    def _key(self, submission: Submission) -> str:
        record = submission.record
        if self._download:
            self._data_stamp.cache_clear()
        content = record.expected_checksum(), record.checksum, hash_outputs(submission.outputs_text)
        counts = record.provenance.counts
        return digest([content, counts, self._data_stamp(record.task, record.split), memory.code_stamp()])

    def _stamp_data(self, name: str, split: str) -> list[object]:
        task = shipped_task(name)
        if not task or split not in task.data.splits:
            return []
        return [memory.file_stamp(file) for file in files_at_hand(task, split, self._runtime.data_dir)]


def _compare(
    claims: Mapping[str, Claim], metrics: Mapping[str, Metric], rescored: Rescored, outcome: Verification
) -> None:
    for key, claim in claims.items():
        metric = metrics[key]
        if found := rescored.scores.metrics.get(key):
            tolerance = _MODEL_TOLERANCE if uses_model(metric) else _TOLERANCE
            if key in outcome.older or _agrees(claim, found, tolerance):
                outcome.recomputed[key] = found
            else:
                outcome.problems.append(f"{key} is given as {_figures(claim)}, but is {_figures(found)}.")
        elif uses_model(metric):
            cause = rescored.scores.missing.get(metric.name)
            outcome.skipped[key] = cause or "It needs a model, which only `toolkit leaderboard verify` loads."
        elif key in outcome.older:
            outcome.skipped[key] = "Today's rules give these outputs no such score."
        else:
            outcome.problems.append(f"{key} is given, but these outputs have no such score.")


def _agrees(claim: Claim, found: Score, tolerance: float) -> bool:
    # Some intervals are resampled, and numpy may change its random streams.
    slack = tolerance + (found.high - found.low) / 20
    bounds_agree = abs(claim.low - found.low) <= slack and abs(claim.high - found.high) <= slack
    return bounds_agree and abs(claim.value - found.value) <= tolerance


def _figures(score: Claim | Score) -> str:
    return f"{score.value:.4f} [{score.low:.2f}, {score.high:.2f}]"


def _copying(task: Task, examples: Sequence[Example], rescored: Rescored) -> list[str]:
    """A right label is the gold by nature, so there only a near-perfect score tells. Prose rarely is."""

    answers = answer_type(task)

    def words(text: str) -> list[str]:
        return text.casefold().removeprefix(f"{answers.line_marker} =").replace(";", " ").split()

    pairs = zip(examples, rescored.predictions, strict=True)
    copied = sum(words(example.gold) == words(prediction.output) for example, prediction in pairs) / len(
        examples
    )
    is_prose = not answers.is_short and median(len(words(e.gold)) for e in examples) > 3
    if copied >= (0.5 if is_prose else 0.99):
        return [f"Possible copy of the gold: {copied:.1%} of its outputs are the gold word for word."]
    if (main := rescored.scores.metrics.get(task.main_metric)) and main.value >= 99:
        return [f"Possible copy of the gold: its {task.main_metric} is {main.value:.2f}."]
    return []
