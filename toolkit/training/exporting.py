"""Copying trained weights from the store to a folder of the user's."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.training.record import RECORD_FILE, read_record
from toolkit.training.store import Trained, file_name, fold_name, keep


def refuse_occupied(folder: Path) -> None:
    """Before training: the folder must be new, empty, or hold nothing but trained weights."""
    if not next(place for place in (folder, *folder.parents) if place.exists()).is_dir():
        raise InputError(f"--out {folder}: a file is in the way of this folder.")
    if folder.exists() and not _holds_only_weights(folder):
        raise InputError(f"--out {folder}: the folder holds other files. Name a new or an empty one.")


def _holds_only_weights(folder: Path) -> bool:
    if (folder / RECORD_FILE).is_file():
        return True
    entries = (entry for entry in folder.iterdir() if not entry.name.endswith(".partial"))
    return all(entry.is_dir() and _holds_only_weights(entry) for entry in entries)


def export(results: Sequence[Trained], folder: Path) -> list[Trained]:
    """Several results get a subfolder each, named for the task, model or fold in which they differ."""
    records = [result.record for result in results]
    exported = []
    for result, record in zip(results, records, strict=True):
        destination = folder
        if any(other.task != record.task for other in records):
            destination /= file_name(record.task)
        if any(other.model != record.model for other in records):
            destination /= file_name(record.model)
        if record.fold and len(results) > 1:
            destination /= fold_name(record.fold)
        if read_record(destination) != record:
            partial = destination.with_name(f".{destination.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            keep(shutil.copytree(result.folder, partial), destination)
        exported.append(Trained(destination, record))
    return exported
