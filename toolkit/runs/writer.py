"""Writing a run folder so that it survives any interruption."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toolkit.answers import reading as answers
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.files import replacing, write_text
from toolkit.core.hashing import digest, digest_file
from toolkit.core.records import Example, Prediction
from toolkit.runs.folder import (
    EXAMPLES,
    PREDICTIONS,
    READINGS,
    RECORD,
    STATISTICS,
    Run,
    has_hash,
    load_run,
    read_predictions,
)
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.scoring.samples import Readings
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics

CHECKSUMS = "checksums.txt"
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_LEFT_OUT: tuple[object, ...] = (None, {})


class RunWriter:
    """The one writer of a folder. Predictions found there are kept, if they are as the model gave them."""

    def __init__(self, folder: Path, record: RunRecord, earlier: RunRecord | None = None) -> None:
        self.folder, self.record = folder, record
        self.planned_warnings = record.warnings
        path = folder / PREDICTIONS
        self.predictions = read_predictions(path)
        if earlier is None or has_hash(path, earlier.scored_predictions):
            return
        if earlier.hashes is None and not earlier.scored_predictions:
            self.tidy()  # Release 0.1.0 kept no checksums, so its unfinished runs get them now.
            return
        checksums = set((folder / CHECKSUMS).read_bytes().split() if (folder / CHECKSUMS).exists() else ())
        intact = read_predictions(path, lambda line: _checksum(line) in checksums)
        if edited := sum(intact.get(index) != found for index, found in self.predictions.items()):
            copy = shutil.copy(path, folder / f"edited-{digest_file(path)[:8]}.jsonl")
            say(f"{path} was edited. Rows that are not used: {edited:,}. The edits are in {copy}", "yellow")
        self.predictions = intact

    def add(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        """Save each new prediction as it arrives, and pass it on."""
        with (
            (self.folder / PREDICTIONS).open("ab") as file,
            (self.folder / CHECKSUMS).open("ab") as checksums,
        ):
            for prediction in predictions:
                if prediction.index not in self.predictions:
                    line = _line(prediction)
                    # The checksum goes first: a line without one would count as edited.
                    for target, content in ((checksums, _checksum(line) + b"\n"), (file, line)):
                        target.write(content)
                        target.flush()
                    self.predictions[prediction.index] = prediction
                    yield prediction
            os.fsync(checksums.fileno())
            os.fsync(file.fileno())

    def tidy(self) -> None:
        """Put the predictions in row order, without any torn line."""
        lines = [_line(self.predictions[index]) for index in sorted(self.predictions)]
        self._write(CHECKSUMS, (_checksum(line) + b"\n" for line in lines))
        self._write(PREDICTIONS, lines)

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        write_text(self.folder / RECORD, self.record.model_dump_json(indent=2) + "\n")

    def complete(self, examples: Sequence[Example]) -> None:
        counts = Counter({"cut_prompts": 0, "capped_outputs": 0} if self.record.source == "eval" else {})
        for prediction in self.predictions.values():
            counts.update(prediction.counts)
        self.tidy()
        self._write(EXAMPLES, map(_line, examples))
        scored = digest_file(self.folder / PREDICTIONS)
        self.update(
            complete=True,
            counts=dict(counts),
            scored_predictions=scored,
            hashes={EXAMPLES: digest_file(self.folder / EXAMPLES)},
            scores=self.record.scores if scored == self.record.scored_predictions else Scores(),
        )

    def save_scores(
        self, scores: Scores, statistics: Statistics, readings: Readings, warnings: list[RunWarning]
    ) -> Run:
        statistics.save(self.folder / STATISTICS)
        self._write(READINGS, _reading_lines(statistics.indices.tolist(), readings))
        hashes = {name: digest_file(self.folder / name) for name in (STATISTICS, READINGS)}
        self.update(
            scores=scores.model_copy(update={"reading_version": answers.READING_VERSION}),
            hashes=(self.record.hashes or {}) | hashes,
            warnings=warnings,
        )
        return Run(self.folder, self.record)

    def _write(self, name: str, lines: Iterable[bytes]) -> None:
        with replacing(self.folder / name) as partial, partial.open("wb") as file:
            file.writelines(lines)


def _line(row: Prediction | Example) -> bytes:
    values = {name: value for name in row.__slots__ if (value := getattr(row, name)) not in _LEFT_OUT}
    return _as_json(values) + b"\n"


def _reading_lines(indices: Iterable[int], readings: Readings) -> Iterator[bytes]:
    """A line for each output. Answers repeat, so each is encoded once."""
    members = cache(lambda reading: _as_json(reading._asdict()).removeprefix(b"{"))
    for index, *samples in zip(indices, *readings, strict=True):
        for number, reading in enumerate(samples):
            yield b'{"index": %d, "sample": %d, %s\n' % (index, number, members(reading))


def _as_json(value: object) -> bytes:
    # A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
    return _encode(value).encode(errors="backslashreplace")


def _checksum(line: bytes) -> bytes:
    return hashlib.sha256(line.strip()).hexdigest()[:16].encode()


@contextmanager
def writing(folder: Path, record: RunRecord) -> Iterator[RunWriter]:
    """Begin the run in `folder`, or take it up where it stopped. A different run there is refused."""
    refuse_other_content(folder, record)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"Another process is writing {folder}. Waiting for it.")
        held = lock.acquire()
    with held:
        earlier = refuse_other_content(folder, record)
        writer = RunWriter(folder, record, earlier)
        kept = {"created", "timing", "plan", "complete", "counts", "scores", "scored_predictions"}
        changes = {name: getattr(earlier, name) for name in kept} if earlier else {}
        if earlier and earlier.scores.metrics:  # Until it is scored again, the warnings stay with the scores.
            changes |= {"hashes": earlier.hashes, "warnings": earlier.warnings}
        writer.update(**changes)
        yield writer


def refuse_other_content(folder: Path, record: RunRecord) -> RunRecord | None:
    """The earlier record of this same run, if the folder has one."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out names a folder.")
    if not (folder / RECORD).exists():
        # Checked again, since another process may have begun the run in between.
        taken = [name for name in (PREDICTIONS, EXAMPLES, READINGS, STATISTICS) if (folder / name).exists()]
        if taken and not (folder / RECORD).exists():
            raise InputError(f"{folder} holds a {taken[0]} that is not a run's. Choose another --out.")
        return None
    earlier = load_run(folder).record
    if changed := ", ".join(differences(conditions(earlier), conditions(record))):
        raise InputError(f"{folder} holds a different run ({changed}). Choose another --out, or delete it.")
    return earlier


def holds_same_run(folder: Path, record: RunRecord) -> bool:
    with suppress(InputError):
        return refuse_other_content(folder, record) is not None
    return False


def identified(record: RunRecord) -> RunRecord:
    return record.model_copy(update={"identity": digest(conditions(record))})


def conditions(record: RunRecord) -> dict[str, Any]:
    """All that decides the predictions and how they are read. Metrics can be computed again."""
    named = {"task", "variant", "split", "fold", "limit", "system", "source", "seed", "protocol", "model"}
    used = ("toolkit", "torch", "transformers") if record.source == "eval" else ()
    # Through today's schema, so that a key that came later has its default.
    spec = record.parsed_task().model_dump(mode="json")
    data, prompt = spec["data"], spec["prompt"] or {}
    has_demonstrations = prompt.get("demonstrations", {}).get("k")
    row_rules = {"folds": data.get("folds"), "same_item": has_demonstrations and data.get("identity")}
    return {
        **record.model_dump(mode="json", include=named),
        **{name: rule for name, rule in row_rules.items() if rule},
        **{part: spec[part] for part in ("prompt", "answer", "generation")},
        "data": record.data.fingerprint,
        **({"perturbation": record.perturbation.model_dump()} if record.perturbation else {}),
        "versions": {name: record.versions.get(name) for name in used},
    }


def differences(old: Mapping[str, Any], new: Mapping[str, Any], above: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{above}{key}.")
        elif before != after:
            yield f"{above}{key} was {before!r:.40}, is {after!r:.40}"
