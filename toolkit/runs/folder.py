"""Reading a run folder."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from toolkit.answers import reading as answers
from toolkit.answers.interface import Answered, Reading
from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.files import read_text
from toolkit.core.hashing import digest_file
from toolkit.core.records import Example, Prediction
from toolkit.data.examples import fingerprint
from toolkit.runs.record import RunRecord, RunWarning, first_fault
from toolkit.runs.signatures import older_rules, outdated_scores
from toolkit.runs.warnings import find_warnings
from toolkit.scoring.samples import Readings, read_samples
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics
from toolkit.specs.task import Task

if TYPE_CHECKING:
    import pandas

RECORD = "run.json"
PREDICTIONS = "predictions.jsonl"
EXAMPLES = "examples.jsonl"
READINGS = "readings.jsonl"
STATISTICS = "statistics.npz"
_MAX_RECORD_BYTES = 50_000_000


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord
    rescored: Statistics | None = field(default=None, compare=False)
    """In place of the folder's, if the record's scores were computed again."""
    known_readings: Readings = field(default_factory=list, compare=False)
    """Filled on first use, and shared with the runs that are made from this one."""

    def __repr__(self) -> str:
        record = self.record
        scores = ", ".join(f"{key}={score.value:.2f}" for key, score in self.metrics.items())
        if kinds := ", ".join(dict.fromkeys(warning.kind for warning in record.warnings or ())):
            scores += f"; warnings: {kinds}"
        return f"<Run of {record.system} on {record.task} ({record.split}, {record.n} rows): {scores}>"

    @property
    def metrics(self) -> dict[str, Score]:
        return self.record.scores.metrics

    def task(self) -> Task:
        return self.record.parsed_task()

    def predictions(self) -> list[Prediction]:
        """In row order. An incomplete run has only some."""
        found = read_predictions(self.folder / PREDICTIONS)
        predictions = self._whole([found[index] for index in sorted(found)], PREDICTIONS)
        self._require_unchanged(PREDICTIONS)
        return predictions

    def examples(self) -> list[Example]:
        examples = self._whole(list(_read_lines(self.folder / EXAMPLES, Example)), EXAMPLES)
        self._require_unchanged(EXAMPLES)
        record = self.record
        has_only_fingerprint = record.hashes is None and len(examples) == record.data.rows
        if has_only_fingerprint and fingerprint(examples) != record.data.fingerprint:
            raise self._changed(EXAMPLES)
        return examples

    def readings(self, sample: int = 0) -> list[Reading]:
        """Each row's `answer`, the `step` that found it and its `span` in the output, under today's rules.

        Args:
            sample: Which of a row's outputs, from 0.
        """
        if not 0 <= sample < len(found := self.all_readings()):
            raise InputError(f"{self.folder} has no sample {sample}: it has {len(found)}, from 0.")
        return found[sample]

    def all_readings(self) -> Readings:
        """By sample. The outputs are read again if the folder's readings are older, edited or absent."""
        if not self.known_readings:
            self.known_readings.extend(
                self._stored_readings()
                or read_samples(
                    OutputReader(self.task()), self.examples(), self.predictions(), self.record.protocol
                )
            )
        return self.known_readings

    def answered(self) -> list[Answered]:
        """Each example with its prediction, and the answer of its first output."""
        rows = zip(self.examples(), self.predictions(), self.readings(), strict=True)
        return [Answered(example, prediction, reading.answer) for example, prediction, reading in rows]

    def _stored_readings(self) -> Readings:
        record, path = self.record, self.folder / READINGS
        is_current = record.complete and record.scores.reading_version == answers.READING_VERSION
        if not (is_current and has_hash(path, (record.hashes or {}).get(READINGS))):
            return []
        self._require_unchanged(PREDICTIONS, EXAMPLES)
        rows = _read_lines(path, dict)
        found = [Reading(row["answer"], row["step"], row["span"] and tuple(row["span"])) for row in rows]
        return [found[sample :: record.scores.samples] for sample in range(record.scores.samples)]

    def statistics(self) -> Statistics:
        """What the scores were aggregated from. Refused if any file of the run was edited."""
        if self.rescored is not None:
            return self.rescored
        self._require_unchanged(PREDICTIONS, EXAMPLES)
        if not (self.metrics or (self.folder / STATISTICS).exists()):
            raise ToolkitError(
                f"{self.folder} has no scores yet. If its command has ended, run again: {self.record.command}"
            )
        statistics = Statistics.load(self.folder / STATISTICS)
        self._require_unchanged(STATISTICS)
        for key, score in self.metrics.items():
            if key not in statistics or not math.isclose(score.value, statistics.value(key), abs_tol=1e-6):
                raise self._changed(f"{RECORD} or {STATISTICS}")
        return statistics

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each example, with its answer and scores: the table that `export` writes as .csv."""
        from toolkit.runs.rows import arrow_table

        return arrow_table(self).to_pandas()

    def warnings(self) -> list[RunWarning]:
        """What a reader of its scores should know."""
        return self._warnings

    @cached_property
    def _warnings(self) -> list[RunWarning]:
        record = self.record
        found = self.find_warnings() if record.warnings is None and record.complete else record.warnings or []
        older = dict(outdated_scores(record))
        return [*found, older_rules(older)] if older else found

    def find_warnings(self) -> list[RunWarning]:
        return find_warnings(self.record, self.task(), self.examples(), self.readings())

    def _require_unchanged(self, *files: str) -> None:
        hashes = {PREDICTIONS: self.record.scored_predictions, **(self.record.hashes or {})}
        for file in files:
            if self.record.complete and hashes.get(file) and not has_hash(self.folder / file, hashes[file]):
                raise self._changed(file)

    def _changed(self, file: str) -> ToolkitError:
        return ToolkitError(
            f"{self.folder / file} has changed since it was scored. Run again: {self.record.command}"
        )

    def _whole(self, rows: list[Any], file: str) -> list[Any]:
        if self.record.complete and len(rows) != self.record.n:
            raise ToolkitError(
                f"{self.folder / file} is damaged: it has {len(rows):,} of {self.record.n:,} rows. "
                f"To mend it, run again: {self.record.command}"
            )
        return rows


RunLike = Run | Path | str


def load_run(folder: str | Path) -> Run:
    """Open a run folder, as `eval` or `score` wrote it.

    Args:
        folder: The folder, or its run.json. The run need not be complete.
    """
    folder = Path(folder)
    path = folder if folder.name == RECORD else folder / RECORD
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {RECORD}.")
    try:
        return Run(path.parent, RunRecord.model_validate_json(read_text(path, limit=_MAX_RECORD_BYTES)))
    except ValidationError as invalid:
        error, cause = invalid.errors()[0], f"is damaged: {first_fault(invalid)}"
        if error["loc"] == ("format_version",):
            cause = f"has format version {error['input']}: it needs a newer toolkit"
        raise InputError(f"{path} {cause}.") from None


def complete_run(reference: RunLike) -> Run:
    run = reference if isinstance(reference, Run) else load_run(reference)
    if not run.record.complete:
        raise ToolkitError(
            f"{run.folder} is incomplete, so it has no scores. To finish it: {run.record.command}"
        )
    return run


def has_hash(path: Path, expected: str | None) -> bool:
    return path.exists() and digest_file(path) == expected


def read_predictions(path: Path, keep: Callable[[bytes], bool] = bool) -> dict[int, Prediction]:
    return {
        prediction.index: prediction
        for prediction in _read_lines(path, Prediction, keep)
        if isinstance(prediction.index, int) and isinstance(prediction.output, str)
    }


def _read_lines(path: Path, kind: type[Any], keep: Callable[[bytes], bool] = bool) -> Iterator[Any]:
    """Lines that a kill or a full disk tore are passed over, so that their rows count as missing."""
    if not path.exists():
        return
    with path.open("rb") as lines:
        for line in filter(keep, lines):
            try:
                yield kind(**json.loads(line))
            except (ValueError, TypeError):
                continue
