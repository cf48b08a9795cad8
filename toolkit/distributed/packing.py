"""A task and a model as one self-contained folder, for a machine that has none of the user's files.

The folder has a YAML file for each spec, which names only files in the folder, and a TOOLKIT_HOME
with the trained parts. Models on the hub are left for that machine to download.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from toolkit.core.places import home_dir
from toolkit.data.examples import corpus_source, fold_count, joined_task, training_split
from toolkit.data.sources import find_file
from toolkit.specs.base import Spec
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.model import Model
from toolkit.specs.task import Join, Source, Task
from toolkit.systems.interface import System

TASK_FILE, MODEL_FILE, HOME = "task.yaml", "model.yaml", "home"


@dataclass
class Package:
    """What goes where in the folder."""

    specs: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)


def pack(system: System[Any]) -> Package:
    packer = _Packer(system)
    for folder in system.stored_weights():
        packer.add_folder(folder, Path(HOME, folder.relative_to(home_dir(""))))
    packer.add_spec(system.task, TASK_FILE)
    packer.add_spec(system.model, MODEL_FILE)
    return packer.package


def open_package(folder: Path) -> tuple[Task, Model]:
    """Make an unpacked folder this process's only source of specs, data and trained weights."""
    os.chdir(folder)
    os.environ["TOOLKIT_HOME"] = str(folder / HOME)
    os.environ.pop("TOOLKIT_DATA_DIR", None)
    return load_task(folder / TASK_FILE), load_model(folder / MODEL_FILE)


class _Packer:
    def __init__(self, system: System[Any]) -> None:
        task, self._split = system.task, system.split
        self.package = Package()
        self._data_dir = system.runtime.data_dir
        has_demonstrations = bool(task.prompt and task.prompt.demonstrations.k)
        self._needs_data = has_demonstrations or not system.model.uses_task_prompt
        self._pool = self._split if fold_count(task, self._split) else training_split(self._split)
        self._places: dict[Path, str] = {}

    def add_spec(self, spec: Spec, name: str | None = None) -> str:
        text = yaml.safe_dump(self._rewritten(spec, spec), sort_keys=False)
        name = name or f"part-{len(self.package.specs)}.yaml"
        self.package.specs[name] = text
        return name

    def add_folder(self, folder: Path, place: Path) -> None:
        for path in sorted(folder.rglob("*")):
            inside = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in inside.parts):
                self.package.files[(place / inside).as_posix()] = path

    def _add_path(self, path: Path) -> str:
        """Its name is kept: a suffix tells a file's format, and a training record names its base folder."""
        if path not in self._places:
            self._places[path] = place = f"files/{len(self._places)}/{path.name}"
            if path.is_dir():
                self.add_folder(path, Path(place))
            else:
                self.package.files[place] = path
        return self._places[path]

    def _rewritten(self, value: Any, spec: Spec) -> Any:
        """A part of a spec as plain values, with its references leading into the package."""
        if isinstance(value, BaseModel):
            names = value.model_dump(exclude_unset=True).keys() - {"folders", "variants"}
            return {name: self._field(value, name, spec) for name in sorted(names)}
        if isinstance(value, dict):
            return {key: self._rewritten(inner, spec) for key, inner in value.items()}
        if isinstance(value, tuple | list):
            return [self._rewritten(inner, spec) for inner in value]
        return value

    def _field(self, owner: BaseModel, name: str, spec: Spec) -> Any:
        value = getattr(owner, name)
        if isinstance(spec, Task):
            if isinstance(owner, Source) and name == "path":
                found = self._is_needed(owner, spec) and find_file(spec, owner, self._data_dir)
                return self._add_path(found.absolute()) if found else value
            if isinstance(owner, Join) and name == "task":
                return self.add_spec(joined_task(spec, owner))
        if isinstance(value, str):
            referent = (spec.references if isinstance(spec, Model) else {"encoder": "files"}).get(name)
            if referent in ("models", "tasks"):
                return self.add_spec(load_model(value) if referent == "models" else load_task(value))
            if referent == "files" and Path(value).exists():
                return self._add_path(Path(value).resolve())
        return self._rewritten(value, spec)

    def _is_needed(self, source: Source, task: Task) -> bool:
        """The scored rows travel in their blocks, so only the rows to learn from and the corpus count."""
        needed = task.data.splits.get(self._pool), corpus_source(task, self._split)
        return self._needs_data and source in needed
