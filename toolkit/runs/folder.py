"""Reading a run folder."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.files import read_text
from toolkit.core.hashing import digest_file
from toolkit.core.records import Example, Prediction
from toolkit.runs.record import RunRecord
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics
from toolkit.specs.task import Task

RECORD = "run.json"
PREDICTIONS = "predictions.jsonl"
EXAMPLES = "examples.jsonl"
STATISTICS = "statistics.npz"
_MAX_RECORD_BYTES = 50_000_000


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    def __repr__(self) -> str:
        record = self.record
        scores = ", ".join(f"{key}={score.value:.2f}" for key, score in self.metrics.items())
        return f"<Run of {record.system} on {record.task} ({record.split}, {record.n} rows): {scores}>"

    @property
    def metrics(self) -> dict[str, Score]:
        return self.record.scores.metrics

    def task(self) -> Task:
        return Task.model_validate(self.record.task_spec)

    def predictions(self) -> list[Prediction]:
        """In row order. An incomplete run has only some."""
        found = read_predictions(self.folder / PREDICTIONS)
        return self._whole([found[index] for index in sorted(found)], PREDICTIONS)

    def examples(self) -> list[Example]:
        return self._whole(list(_read_lines(self.folder / EXAMPLES, Example)), EXAMPLES)

    def statistics(self) -> Statistics:
        """What the scores were aggregated from."""
        path, scored = self.folder / PREDICTIONS, self.record.scored_predictions
        if scored and not (path.exists() and digest_file(path) == scored):
            raise ToolkitError(f"{path} has changed since it was scored. Run again: {self.record.command}")
        return Statistics.load(self.folder / STATISTICS)

    def _whole(self, rows: list[Any], file: str) -> list[Any]:
        if self.record.complete and len(rows) != self.record.n:
            raise ToolkitError(
                f"{self.folder / file} is damaged: it has {len(rows):,} of {self.record.n:,} rows. "
                f"To mend it, run again: {self.record.command}"
            )
        return rows


def load_run(folder: str | Path) -> Run:
    """Open a run folder, as `eval` or `score` wrote it."""
    folder = Path(folder)
    path = folder if folder.name == RECORD else folder / RECORD
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {RECORD}.")
    try:
        return Run(path.parent, RunRecord.model_validate_json(read_text(path, limit=_MAX_RECORD_BYTES)))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if error["loc"] == ("format_version",):
            raise InputError(
                f"{path} has format version {error['input']}: it needs a newer toolkit."
            ) from None
        raise InputError(f"{path} is damaged: {'.'.join(map(str, error['loc']))} {error['msg']}") from None


def read_predictions(path: Path) -> dict[int, Prediction]:
    return {
        prediction.index: prediction
        for prediction in _read_lines(path, Prediction)
        if isinstance(prediction.index, int) and isinstance(prediction.output, str)
    }


def _read_lines(path: Path, kind: type[Any]) -> Iterator[Any]:
    """Lines that a kill or a full disk tore are passed over, so that their rows count as missing."""
    if not path.exists():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield kind(**json.loads(line))
            except (ValueError, TypeError):
                continue


_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_LEFT_OUT: tuple[object, ...] = (None, {})


def as_lines(rows: Iterable[Prediction | Example]) -> Iterator[bytes]:
    for row in rows:
        values = {name: value for name in row.__slots__ if (value := getattr(row, name)) not in _LEFT_OUT}
        # A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
        yield _encode(values).encode(errors="backslashreplace") + b"\n"
