"""Which scored rows a model was trained on, by their content."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.core.places import cache_dir
from toolkit.core.records import Dataset, Example
from toolkit.data.examples import fold_count, load_dataset, training_split
from toolkit.data.identity import possible_keys
from toolkit.data.sources import find_file, is_intact
from toolkit.specs.task import Task
from toolkit.training.record import TrainedRecord

_FEW = 0.05
"""The share of a split that may also be among training rows that no checksum vouches for."""


def measure_overlap(
    records: Sequence[TrainedRecord], task: Task, dataset: Dataset, data_dir: Path | None
) -> tuple[int, bool]:
    """How many scored rows were trained on, and whether any go beyond what the task's own splits share."""
    keys = {fold: _keys_seen(records, fold) for fold in {example.fold for example in dataset.examples}}
    seen = [
        example
        for example in dataset.examples
        if keys[example.fold] and not keys[example.fold].isdisjoint(possible_keys(task, example))
    ]
    if not seen:
        return 0, False
    shared = _shared_rows(task, dataset, data_dir)
    return len(seen), any(example.index not in shared for example in seen)


def _keys_seen(records: Sequence[TrainedRecord], fold: int | None) -> set[str]:
    """By the weights that score a fold: its own, if it has any."""
    if any(record.fold == fold for record in records if record.fold):
        records = [record for record in records if record.fold in (fold, None)]
    return {key for record in records for key in record.example_keys}


def _shared_rows(task: Task, dataset: Dataset, data_dir: Path | None) -> set[int]:
    """The indices of the rows that the official training rows, or the other folds, also hold."""
    if fold_count(task, dataset.split):
        training, shared = dataset, _in_several_folds(dataset.whole)
    else:
        name = training_split(dataset.split)
        source = task.data.splits.get(name)
        if name == dataset.split or not source or not find_file(task, source, data_dir):
            return set()
        training = load_dataset(task, name, data_dir=data_dir)
        keys = {example.key for example in training.whole}
        shared = {example.index for example in dataset.whole if example.key in keys}
    official = _is_official(task, training, data_dir)
    is_few = len(shared) <= _FEW * len(dataset.whole)
    return shared if official or (official is None and is_few) else set()


def _is_official(task: Task, dataset: Dataset, data_dir: Path | None) -> bool | None:
    """None if the task pins nothing to tell by."""
    source = task.data.splits[dataset.split]
    if source.fingerprint:
        return dataset.fingerprint == source.fingerprint
    path = find_file(task, source, data_dir)
    if path and (source.git_blob or source.sha256):
        return is_intact(path, source)
    return True if path and source.hub and path.is_relative_to(cache_dir("data")) else None


def _in_several_folds(examples: Sequence[Example]) -> set[int]:
    last_fold = {example.key: example.fold for example in examples}
    repeated = {example.key for example in examples if example.fold != last_fold[example.key]}
    return {example.index for example in examples if example.key in repeated}
