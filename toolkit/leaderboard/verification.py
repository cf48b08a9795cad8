"""Whether a submission's scores follow from its outputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from statistics import fmean, median
from typing import Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, RootModel, ValidationError, computed_field

from toolkit.answers.interface import answer_type
from toolkit.core.console import progress
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.files import write_text
from toolkit.core.hashing import digest, digest_all, digest_file
from toolkit.core.places import BUILTIN, cache_dir
from toolkit.core.records import Dataset, Example, Runtime
from toolkit.data.examples import SAMPLE, files_at_hand, load_dataset
from toolkit.data.sources import data_folder, find_file
from toolkit.leaderboard.lookup import board_folders, read_in_place, submission_folders
from toolkit.leaderboard.rescoring import (
    MODEL_TOLERANCE,
    Rescored,
    UnverifiableError,
    claimed_metrics,
    find_builtin_task,
    rescore,
    task_as_submitted,
    todays_signatures,
    warnings_of,
)
from toolkit.leaderboard.submission import Claim, Submission
from toolkit.runs.record import RunWarning
from toolkit.runs.signatures import older_rules
from toolkit.runs.warnings import DISQUALIFYING, as_warnings
from toolkit.scoring.paired import Difference, paired_test
from toolkit.scoring.registry import uses_model
from toolkit.scoring.samples import by_sample
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics
from toolkit.specs.lookup import builtin_task
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task

Cached = TypeVar("Cached", bound=BaseModel)
_PACKAGE = Path(__file__).parent.parent
_TOLERANCE = 1e-6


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
    """Under which its per-example statistics are cached."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flags(self) -> list[str]:
        return [warning.message for warning in flagged(self.warnings)]

    def remarks(self) -> list[str]:
        keys = defaultdict(list)
        for key, cause in self.skipped.items():
            keys[cause].append(key)
        skipped = [f"Not recomputed: {', '.join(keys[cause])}. {cause}" for cause in keys]
        moved = [
            f"{key} was {value:.2f} under older rules, and is {self.recomputed[key].value:.2f} now."
            for key, value in self.older.items()
            if key in self.recomputed and abs(self.recomputed[key].value - value) > _TOLERANCE
        ]
        return [*self.problems, *skipped, *moved, *self.flags]


class Part(NamedTuple):
    """A submission behind a row of the leaderboard."""

    folder: Path
    entry_hash: str
    main_metric: str
    key: str
    """That of its verification. Empty if only the release's record vouches for it."""


def flagged(warnings: Sequence[RunWarning]) -> list[RunWarning]:
    """A note needs no flag, nor do results on unofficial data: they stand in a table that says so."""
    return [warning for warning in warnings if warning.kind not in ("note", "unofficial_data")]


def verify_leaderboard(
    submissions: Sequence[Path | str] = (),
    *,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
    device: str | None = None,
    download: bool = True,
    models: bool = True,
) -> dict[Path, Verification]:
    """Rescore the submissions under these folders or, by default, under ./leaderboard or the packaged one.

    Args:
        submissions: Folders that hold submissions, at any depth.
        leaderboard: The leaderboard's folder, in place of the default.
        data_dir: The folder of the data sets.
        device: Where a metric's model runs.
        download: Whether to fetch the data that is not at hand.
        models: Whether to recompute the scores that need a model too.
    """
    board = [] if submissions and leaderboard is None else board_folders(leaderboard)[-1:]
    verifier = SubmissionVerifier(data_dir, device, download=download, models=models)
    return verifier.verify_folders([*map(Path, submissions)] or board, board)


class SubmissionVerifier:
    """Its outcomes and paired tests are cached, under hashes of all that decides them."""

    def __init__(
        self,
        data_dir: Path | str | None,
        device: str | None = None,
        *,
        download: bool = False,
        models: bool = False,
    ) -> None:
        self._runtime = Runtime(device=device, data_dir=Path(data_dir) if data_dir else None)
        data_folder(self._runtime.data_dir)  # A mistyped folder is bad input, not missing data.
        self._download, self._models = download, models
        # Submissions come sorted by task, so one split at a time is in memory.
        self._dataset = lru_cache(maxsize=1)(self._load_dataset)
        self._data_stamp = cache(self._stamp_data)

    def cached(self, submission: Submission) -> Verification:
        """The earlier outcome for this same content, data and code, or else a new one."""
        return _read_cache(self._key(submission), Verification) or self.verify(submission)

    def verify(self, submission: Submission) -> Verification:
        record, statistics = submission.record, None
        older = [
            key for key, today in todays_signatures(record).items() if today != record.scores[key].signature
        ]
        outcome = Verification(
            problems=submission.edits() + [w.message for w in record.warnings if w.kind in DISQUALIFYING],
            older={key: record.scores[key].value for key in older},
            warnings=warnings_of(record, None),
        )
        try:
            statistics = self._rescore(submission, outcome)
        except UnverifiableError as error:
            outcome.skipped = dict.fromkeys(record.scores, str(error))
        except InputError as error:
            outcome.problems.append(str(error))
        if still_older := [key for key in older if key in outcome.skipped]:
            outcome.warnings.append(older_rules(still_older))
        if outcome.problems:
            outcome.status, outcome.recomputed = "failed", {}
        elif outcome.recomputed and record.main_metric not in outcome.skipped:
            outcome.status = "verified"
        outcome.key = self._key(submission)
        if statistics is not None and outcome.status == "verified":
            statistics.save(_cache_file(outcome.key, ".npz"))
        write_text(_cache_file(outcome.key), outcome.model_dump_json())
        return outcome

    def verify_folders(self, roots: Sequence[Path], boards: Sequence[Path]) -> dict[Path, Verification]:
        """Every submission under `roots`, which must have its own folder in one of the `boards`."""
        folders = []
        for root in roots:
            if not (found := submission_folders([root])):
                raise InputError(f"{root}: there is no submission in this folder.")
            folders += found
        outcomes = {}
        with progress("Verifying", len(folders)) as advance:
            for folder in folders:
                try:
                    outcomes[folder] = self.verify(read_in_place(folder, boards))
                except InputError as error:
                    outcomes[folder] = Verification(status="failed", problems=[str(error)])
                advance(1)
        return outcomes

    def difference(self, first: Part, second: Part) -> Difference:
        """The paired test on their main metric."""
        key = digest([first.key, second.key])
        if not (found := _read_cache(key, RootModel[Difference])):
            statistics = self._statistics(first), self._statistics(second)
            found = RootModel[Difference](paired_test(*statistics, first.main_metric))
            write_text(_cache_file(key), found.model_dump_json())
        return found.root

    def _statistics(self, part: Part) -> Statistics:
        try:
            return Statistics.load(_cache_file(part.key, ".npz"))
        except InputError:  # The cache was cleared in part, or damaged.
            return Statistics.load(_cache_file(self.verify(Submission.read(part.folder)).key, ".npz"))

    def _rescore(self, submission: Submission, outcome: Verification) -> Statistics:
        record = submission.record
        _ = submission.outputs  # A malformed file fails even without the data.
        if not (usual := find_builtin_task(record.task)):
            raise UnverifiableError(f"'{record.task}' is not a built-in task.")
        if record.split == SAMPLE or record.split not in usual.data.splits:
            raise InputError(f"{record.task} has no leaderboard for a split '{record.split}'.")
        if record.main_metric != usual.main_metric:
            raise InputError(
                f"The main metric of {record.task} is {usual.main_metric}, not {record.main_metric}."
            )
        task, metrics = task_as_submitted(record), claimed_metrics(record)

        if isinstance(dataset := self._dataset(record.task, record.split), str):
            raise UnverifiableError(dataset)
        if dataset.fingerprint != record.data.fingerprint:
            fingerprints = f"{record.data.fingerprint:.8}, not {dataset.fingerprint:.8}"
            raise UnverifiableError(
                f"It was scored on other data than is at hand (fingerprint {fingerprints})."
            )
        wanted = [metric for metric in metrics.values() if self._models or not uses_model(metric)]
        rescored = rescore(submission, task, dataset.examples, wanted, self._runtime, self._download)

        _compare(record.scores, metrics, rescored, outcome)
        found = {"possible_copy": _copying(task, dataset.examples, rescored)}
        of_storage = rescored.storage.warnings(dataset.examples, rescored.outputs)
        found |= {kind: [text] for kind, text in of_storage.items()}
        outcome.warnings = [*warnings_of(record, rescored), *as_warnings(found)]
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
        stamps = self._data_stamp(record.task, record.split)
        task = record.link and find_builtin_task(record.task)
        if record.link and task and (file := find_file(task, record.link.source, self._runtime.data_dir)):
            stamps = [*stamps, _stamp(file)]
        return digest([submission.content_hash, stamps, _code_stamp()])

    def _stamp_data(self, name: str, split: str) -> list[object]:
        task = find_builtin_task(name)
        if not task or split not in task.data.splits:
            return []
        return [_stamp(file) for file in files_at_hand(task, split, self._runtime.data_dir)]


def _stamp(file: Path) -> object:
    """Changes whenever the file does. Data files are too large to hash on every `show`."""
    status = file.stat()
    return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _code_stamp() -> str:
    """Of all that decides a score: the code, its registries, and the built-in tasks and metrics."""
    files = [*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("entries.toml")]
    files += [*BUILTIN.glob("tasks/*.yaml"), *BUILTIN.glob("metrics/*.yaml")]
    return digest_all(map(digest_file, sorted(files)))


def _cache_file(key: str, suffix: str = ".json") -> Path:
    return cache_dir("leaderboard") / f"{key}{suffix}"


def _read_cache(key: str, kind: type[Cached]) -> Cached | None:
    try:
        return kind.model_validate_json(_cache_file(key).read_bytes())
    except (OSError, ValidationError):
        return None


def _compare(
    claims: Mapping[str, Claim], metrics: Mapping[str, Metric], rescored: Rescored, outcome: Verification
) -> None:
    for key, claim in claims.items():
        metric = metrics[key]
        if found := rescored.scores.metrics.get(key):
            tolerance = MODEL_TOLERANCE if uses_model(metric) else _TOLERANCE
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
    official = found.value if found.official is None else found.official
    official_agrees = claim.official is None or abs(claim.official - official) <= tolerance
    return bounds_agree and official_agrees and abs(claim.value - found.value) <= tolerance


def _figures(score: Claim | Score) -> str:
    official = "" if score.official is None else f" (official {score.official:.4f})"
    return f"{score.value:.4f} [{score.low:.2f}, {score.high:.2f}]{official}"


def _copying(task: Task, examples: Sequence[Example], rescored: Rescored) -> list[str]:
    """A right label is the gold by nature, so there only a near-perfect score tells. Prose rarely is."""
    answers = answer_type(task)

    def words(text: str) -> list[str]:
        return text.casefold().removeprefix(f"{answers.line_marker} =").replace(";", " ").split()

    copied = max(
        fmean(
            words(example.gold) == words(each.output) for example, each in zip(examples, sample, strict=True)
        )
        for sample in by_sample(rescored.predictions)
    )
    is_prose = not answers.is_short and median(len(words(e.gold)) for e in examples) > 3
    if copied >= (0.5 if is_prose else 0.99):
        return [f"Possible copy of the gold: {copied:.1%} of its outputs are the gold word for word."]
    if (main := rescored.scores.metrics.get(task.main_metric)) and main.value >= 99:
        return [f"Possible copy of the gold: its {task.main_metric} is {main.value:.2f}."]
    return []
