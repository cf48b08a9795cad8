"""Writing a run folder so that it survives any interruption."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.files import replacing, write_text
from toolkit.core.hashing import digest, digest_file
from toolkit.core.records import Example, Prediction
from toolkit.runs.folder import (
    EXAMPLES,
    PREDICTIONS,
    RECORD,
    STATISTICS,
    Run,
    as_lines,
    load_run,
    read_predictions,
)
from toolkit.runs.record import RunRecord
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics


class RunWriter:
    """The one writer of a folder. Predictions found there are kept."""

    def __init__(self, folder: Path, record: RunRecord) -> None:
        self.folder, self.record = folder, record
        self.predictions = read_predictions(folder / PREDICTIONS)

    def add(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        """Save each new prediction as it arrives, and pass it on."""
        with (self.folder / PREDICTIONS).open("ab") as file:
            for prediction in predictions:
                if prediction.index not in self.predictions:
                    file.writelines(as_lines([prediction]))
                    file.flush()
                    self.predictions[prediction.index] = prediction
                    yield prediction
            os.fsync(file.fileno())

    def tidy(self) -> None:
        """Put the predictions in row order, without any torn line."""
        self._write(PREDICTIONS, (self.predictions[index] for index in sorted(self.predictions)))

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        write_text(self.folder / RECORD, self.record.model_dump_json(indent=2) + "\n")

    def complete(self, examples: Sequence[Example]) -> None:
        counts: dict[str, int] = (
            {"cut_prompts": 0, "capped_outputs": 0} if self.record.source == "eval" else {}
        )
        for prediction in self.predictions.values():
            for name, count in prediction.counts.items():
                counts[name] = counts.get(name, 0) + count
        self.tidy()
        self._write(EXAMPLES, examples)
        self.update(complete=True, counts=counts)

    def save_scores(self, scores: Scores, statistics: Statistics) -> Run:
        statistics.save(self.folder / STATISTICS)
        self.update(scores=scores, scored_predictions=digest_file(self.folder / PREDICTIONS))
        return Run(self.folder, self.record)

    def _write(self, name: str, rows: Iterable[Prediction | Example]) -> None:
        with replacing(self.folder / name) as partial, partial.open("wb") as file:
            file.writelines(as_lines(rows))


@contextmanager
def writing(folder: Path, record: RunRecord) -> Iterator[RunWriter]:
    """Begin the run in `folder`, or take it up where it stopped. A different run there is refused."""
    refuse_other_content(folder, record)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another process is writing {folder}. Waiting for it.")
        lock.acquire()
    try:
        earlier = refuse_other_content(folder, record)
        writer = RunWriter(folder, record)
        kept = {"created", "timing", "plan", "complete", "counts", "scores", "scored_predictions"}
        writer.update(**{name: getattr(earlier, name) for name in kept} if earlier else {})
        yield writer
    finally:
        lock.release()


def refuse_other_content(folder: Path, record: RunRecord) -> RunRecord | None:
    """The earlier record of this same run, if the folder has one."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder.")
    if not (folder / RECORD).exists():
        # Checked again, since another process may have begun the run in between.
        taken = [name for name in (PREDICTIONS, EXAMPLES, STATISTICS) if (folder / name).exists()]
        if taken and not (folder / RECORD).exists():
            raise InputError(f"{folder} holds a {taken[0]} that is not a run's. Choose another --out.")
        return None
    earlier = load_run(folder).record
    if digest(conditions(earlier)) != digest(conditions(record)):
        changed = ", ".join(_differences(conditions(earlier), conditions(record)))
        raise InputError(f"{folder} holds a different run ({changed}). Choose another --out, or delete it.")
    return earlier


def identified(record: RunRecord) -> RunRecord:
    return record.model_copy(update={"identity": digest(conditions(record))})


def conditions(record: RunRecord) -> dict[str, Any]:
    """All that decides the predictions and how they are read. Metrics can be computed again."""
    named = {"task", "variant", "split", "fold", "limit", "system", "source", "seed", "protocol", "model"}
    used = ("toolkit", "torch", "transformers") if record.source == "eval" else ()
    data, prompt = record.task_spec.get("data") or {}, record.task_spec.get("prompt") or {}
    has_demonstrations = prompt.get("demonstrations", {}).get("k")
    row_rules = {"folds": data.get("folds"), "same_item": has_demonstrations and data.get("identity")}
    return {
        **record.model_dump(mode="json", include=named),
        **{name: rule for name, rule in row_rules.items() if rule},
        **{part: record.task_spec.get(part) for part in ("prompt", "answer", "generation")},
        "data": record.data.fingerprint,
        "versions": {name: record.versions.get(name) for name in used},
    }


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, f"{above}{key}.")
        elif before != after:
            yield f"{above}{key} was {before!r:.40}, is {after!r:.40}"
