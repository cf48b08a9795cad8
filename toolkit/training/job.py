"""One training: what it learns from, and how its result is kept."""

import random
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from filelock import FileLock, Timeout

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.devices import choose_device, has_bfloat16
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.places import home_dir
from toolkit.core.records import Example, Precision, Runtime
from toolkit.core.redaction import public_command
from toolkit.data.examples import fingerprint
from toolkit.specs.model import Model, Role
from toolkit.specs.recipe import Recipe
from toolkit.specs.task import Task
from toolkit.training.recipes import DEFAULT_RECIPE, choose_recipe
from toolkit.training.record import TrainedRecord, write_record
from toolkit.training.store import Slot, Trained, base_name, keep, prompt_fingerprint, trained_in
from toolkit.training.weighting import resample


@dataclass(frozen=True, slots=True)
class Fit:
    """What a training loop did."""

    steps: int
    epochs: float
    seconds: float
    cpu_seconds: float
    selection: dict[str, float]


@dataclass(frozen=True)
class Job:
    task: Task
    model: Model
    split: str
    """The split that the result is meant to be scored on."""
    rows: Sequence[Example]
    """All that may be learned from, after any `--limit`."""
    runtime: Runtime
    fold: int | None = None
    recipe_name: str = DEFAULT_RECIPE
    recipe_overrides: Mapping[str, Any] = field(default_factory=dict)
    scored_keys: frozenset[str] = frozenset()
    limit: int | None = None
    """It also holds for any other task that a part learns from."""
    role: Role | None = None
    """Of a system's part, for which the task's own variant, prompt and recipes do not hold."""
    command: str = ""
    """One that does this training again."""

    @cached_property
    def recipe(self) -> Recipe:
        return choose_recipe(
            self.task, self.model, self.recipe_name, self.recipe_overrides, is_part=bool(self.role)
        )

    @cached_property
    def held_out(self) -> list[Example]:
        """The rows that select the weights. None has the content of a scored row."""
        keys = sorted({row.key for row in self.rows} - self.scored_keys)
        count = min(int(len(keys) * self.recipe.held_out), self.recipe.max_held_out)
        chosen = set(random.Random(self.runtime.seed).sample(keys, count))
        return [row for row in self.rows if row.key in chosen]

    @cached_property
    def examples(self) -> list[Example]:
        """The rows to train on, each as often as it stands in an epoch."""
        held_out = {row.key for row in self.held_out}
        rows = [row for row in self.rows if row.key not in held_out]
        return resample(rows, self.recipe.row_weight, self.runtime.seed)

    @cached_property
    def processes(self) -> PartialState:
        """Those that `accelerate launch` started, or this one alone."""
        return PartialState(cpu=choose_device(self.runtime.device).type == "cpu")

    @cached_property
    def device(self) -> torch.device:
        shared = self.processes.num_processes > 1
        return self.processes.device if shared else choose_device(self.runtime.device)

    @cached_property
    def precision(self) -> Precision:
        """Of the arithmetic. The weights that are trained stay float32."""
        return training_precision(self.runtime.dtype or getattr(self.model, "dtype", None), self.device)

    @cached_property
    def data_fingerprint(self) -> str:
        return fingerprint(self.rows)

    @cached_property
    def identity(self) -> str:
        """A hash of all that decides the weights."""
        slot = self.slot
        model = self.model.model_dump(mode="json", exclude={"description", "citation", "recipes"})
        # A folder stands for what it holds now.
        model |= {key: weights_identity(value) for key, value in model.items() if _is_folder(value)}
        parts = [slot.task, slot.variant, slot.fold, slot.sample, self._prompt_fingerprint, model]
        data = [self.data_fingerprint, [row.index for row in self.held_out]]
        return digest([parts, data, self.recipe.outcome(), self.precision, self.runtime.seed])

    @property
    def slot(self) -> Slot:
        return Slot.of(self.task, self.model.name, self.split, self.fold, self.role)

    @property
    def _prompt_fingerprint(self) -> str:
        return prompt_fingerprint((self.role or self.task).prompt)

    @property
    def workspace(self) -> Path:
        """Holds the checkpoints, so that the same command resumes."""
        return home_dir("checkpoints") / self.identity

    @property
    def title(self) -> str:
        return f"{self.model.name} on {self.task.name}" + (f", fold {self.fold}" if self.fold else "")

    def say(self, message: str) -> None:
        if self.processes.is_main_process:
            say(message)

    def produce(
        self,
        work: Callable[[Path], Fit],
        *,
        base: str,
        revision: str | None = None,
        precision: str | None = None,
        parent: TrainedRecord | None = None,
    ) -> Trained:
        """Run `work`, which trains and saves into the folder it is given, and keep the result in the store.

        A training that has finished before is not done again. `parent` describes the starting weights, if
        they were trained here: what they saw, the result has seen.
        """
        folder = self.slot.folder(self.runtime.seed)
        if (done := trained_in(folder)) and done.record.identity == self.identity:
            self.say(f"{self.title}: already trained with these rows and settings.")
            if self.processes.is_main_process:
                self.slot.mark_latest(folder)
            return done
        # Every process saves, to keep `work` simple. The first one's copy is kept.
        weights = self.workspace / f"weights-{self.processes.process_index}"
        with ExitStack() as held:
            if self.processes.is_main_process:
                try:
                    held.enter_context(FileLock(self.workspace.with_suffix(".lock"), timeout=0))
                except Timeout:
                    raise InputError(f"{self.title} is being trained by another process.") from None
            shutil.rmtree(weights, ignore_errors=True)
            weights.mkdir(parents=True)
            fit = work(weights)
            record = self._record(fit, base_name(base), revision, precision or self.precision, parent)
            self.processes.wait_for_everyone()
            if self.processes.is_main_process:
                write_record(weights, record)
                keep(weights, folder)
                self.slot.mark_latest(folder)
                shutil.rmtree(self.workspace)
            self.processes.wait_for_everyone()
        return Trained(folder, record)

    def _record(
        self, fit: Fit, base: str, revision: str | None, precision: str, parent: TrainedRecord | None
    ) -> TrainedRecord:
        return TrainedRecord(
            identity=self.identity,
            **asdict(self.slot),
            base=base,
            base_revision=revision,
            precision=precision,
            prompt_fingerprint=self._prompt_fingerprint,
            chat=getattr(self.model, "chat", None),
            data_fingerprint=self.data_fingerprint,
            rows=len(self.rows),
            seed=self.runtime.seed,
            budget=(f"{parent.budget}; then " if parent else "") + self._budget(fit),
            recipe={"name": self.recipe_name, **self.recipe.outcome()},
            commands=self._commands(parent),
            selection=fit.selection,
            example_keys=sorted({row.key for row in self.rows}.union(parent.example_keys if parent else ())),
        )

    def _commands(self, parent: TrainedRecord | None) -> list[str]:
        if not self.command or (parent and not parent.commands):  # Without its first stage it would mislead.
            return []
        return [*dict.fromkeys([*(parent.commands if parent else ()), public_command(self.command)])]

    def _budget(self, fit: Fit) -> str:
        count = self.processes.num_processes
        if self.device.type == "cpu":
            cost = f"{count * fit.cpu_seconds / 60:.1f} CPU core-minutes"
        else:
            name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
            cost = f"{fit.seconds / 60:.1f} minutes on {count} × {name}"
        rows = f"{len(self.examples):,} {'sample ' if self.slot.sample else ''}rows"
        if self.recipe.row_weight:
            rows += f" drawn by weight from {len(self.rows) - len(self.held_out):,}"
        epochs = f"{fit.epochs:.3g} epoch{'' if fit.epochs == 1 else 's'}"
        return f"{rows}, {epochs}, {fit.steps:,} step{'' if fit.steps == 1 else 's'}, {cost}"


def training_precision(chosen: Precision | None, device: torch.device) -> Precision:
    return chosen or ("bfloat16" if has_bfloat16(device) else "float32")


def _is_folder(value: object) -> bool:
    return isinstance(value, str) and Path(value).is_absolute() and Path(value).is_dir()
