"""Trained weights, kept by task, model, variant, fold and seed."""

import re
import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from toolkit.backends.checkpoints import ADAPTER_CONFIG, resolve_commit, weights_identity
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.files import read_text, write_text
from toolkit.core.hashing import digest
from toolkit.core.places import home_dir
from toolkit.core.records import Runtime, TrainingSeed
from toolkit.data.examples import SAMPLE
from toolkit.specs.base import Spec
from toolkit.specs.builtin import unhidden
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.model import Role
from toolkit.specs.task import Prompting, Task
from toolkit.training.record import RECORD_FILE, TrainedRecord, read_record


class NotTrainedError(InputError):
    """A name stands for trained weights, and there are none."""


class UntrainedError(NotTrainedError):
    """A model has never been trained on a task."""

    def __init__(self, task: Task, model: Spec, split: str | None, fold: int | None = None) -> None:
        super().__init__(task, model, split, fold)
        self.task, self.model, self.split, self.fold = task, model, split, fold

    def __str__(self) -> str:
        return f"{self.summary} {self.remedy}"

    @property
    def summary(self) -> str:
        slot = Slot.of(self.task, self.model.name, self.split, self.fold)
        what = f"{slot.task} (variant {slot.variant}{f', fold {slot.fold}' if slot.fold else ''})"
        summary = f"{slot.model} has not been trained on {what}."
        if not slot.sample and replace(slot, sample=True, fold=None).find():
            summary += " Its weights from the sample rows serve only --split sample."
        return summary

    @property
    def remedy(self) -> str:
        command = ["toolkit", "train", "--task", argument_for(self.task), "--model", argument_for(self.model)]
        command += ["--variant", Role.in_task(self.task).variant] if self.task.variants else []
        command += ["--split", SAMPLE] if self.split == SAMPLE else []
        return f"Add --train, or first run:\n  {shlex.join(command)}"


class UntrainedTextModelError(UntrainedError):
    """`eval` can tell what this training would take, and offer it."""

    model: TransformersModel


@dataclass(frozen=True, slots=True)
class Trained:
    folder: Path
    record: TrainedRecord


@dataclass(frozen=True, slots=True)
class Slot:
    """The place of a set of weights for each seed. Those trained on the sample rows are kept apart."""

    task: str
    model: str
    variant: str
    fold: int | None = None
    sample: bool = False

    @classmethod
    def of(
        cls, task: Task, model: str, split: str | None, fold: int | None = None, role: Role | None = None
    ) -> Self:
        return cls(task.name, model, (role or Role.in_task(task)).variant, fold, split == SAMPLE)

    @classmethod
    def holding(cls, record: TrainedRecord) -> Self:
        return cls(record.task, record.model, record.variant, record.fold, record.sample)

    def folder(self, seed: int | None) -> Path:
        """Where this seed's weights are, or will be. No other seed's training takes that place."""
        # Release 0.1.0 kept the weights of any seed in the plain folder.
        record = read_record(self._plain)
        is_plain = seed == (record.seed if record else Runtime().seed)
        return self._plain if is_plain else self._plain.with_suffix(f".seed-{seed}")

    def find(self, seed: TrainingSeed | None = None) -> Trained | None:
        """The weights to score with. The sample split is also served by those of the real rows."""
        return self._own(seed) or replace(self, sample=False)._own(seed)

    def _own(self, seed: TrainingSeed | None) -> Trained | None:
        if seed and ((own := trained_in(self.folder(seed.value))) or seed.required):
            return own
        latest = read_text(self._latest, limit=100) if self._latest.is_file() else None
        folders = sorted([self._plain, *self._seeded], key=lambda folder: folder.name != latest)
        return next(filter(None, map(trained_in, folders)), None)

    def mark_latest(self, folder: Path) -> None:
        if self._seeded:
            write_text(self._latest, folder.name)

    @property
    def _seeded(self) -> list[Path]:
        folders = self._plain.parent.glob(f"{self._plain.name}.seed-*")
        return sorted(folder for folder in folders if ".before-" not in folder.name)

    @property
    def _latest(self) -> Path:
        return self._plain.with_suffix(".latest")

    @property
    def _plain(self) -> Path:
        variants = _variants_folder(self.task, self.model, self.sample)
        return variants / file_name(self.variant) / (fold_name(self.fold) if self.fold else "all")


def fold_name(fold: int) -> str:
    return f"fold-{fold}"


def file_name(name: str) -> str:
    """One path component, whatever the name holds."""
    return re.sub(r"^\.", "%2E", quote(name, safe=""))


def _variants_folder(task: str, model: str, sample: bool) -> Path:
    return home_dir("trained-on-sample" if sample else "trained") / file_name(task) / file_name(model)


def trained_in(folder: Path) -> Trained | None:
    record = read_record(folder)
    return Trained(folder, record) if record else None


def argument_for(spec: Spec) -> str:
    """What names a spec on the command line: its file, unless it lies where names are looked up."""
    file = spec.locate(f"{spec.name}.yaml")
    looked_up = [Path.cwd() / kind for kind in ("tasks", "models")]
    if spec.is_builtin:
        return unhidden(spec.folders[0].name, spec.name)
    return str(file) if file and file.parent not in looked_up else spec.name


def keep(weights: Path, destination: Path) -> None:
    """Move finished weights into place. Any that were there are set aside, never deleted."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if any(destination.glob("*")):
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")
        aside = destination.rename(destination.with_name(f"{destination.name}.before-{stamp}"))
        say(f"The weights that were in {destination} are now in {aside}.", "yellow")
    weights.replace(destination)


def named_trained(model: TransformersModel, fold: int | None = None) -> Trained | None:
    """What `toolkit train` left in the folder that a model's adapter or weights name."""
    folder = Path(model.adapter or model.weights)
    return trained_in(folder) or (trained_in(folder / fold_name(fold)) if fold else None)


def stored_variants(task: Task, model: str, split: str | None) -> list[str]:
    for sample in (split == SAMPLE, False):
        records = _variants_folder(task.name, model, sample).glob(f"*/*/{RECORD_FILE}")
        if variants := {unquote(path.parent.parent.name) for path in records}:
            return sorted(variants)
    return []


def resolve_trained(
    model: TransformersModel,
    task: Task,
    split: str | None,
    fold: int | None = None,
    seed: TrainingSeed | None = None,
    role: Role | None = None,
) -> tuple[TransformersModel, TrainedRecord | None]:
    """The model with its trained weights or adapter filled in, and the precision and `chat` they had."""
    role = role or Role.in_task(task)
    trained = Slot.of(task, model.name, split, fold, role).find(seed) if model.awaits_training else None
    if trained:
        _check_base(model, trained)
    else:
        if model.awaits_training:
            published = model.published.get(task.name)
            if not published or published.variant != role.variant or (seed and seed.required):
                raise UntrainedTextModelError(task, model, split, fold)
            model = model.model_copy(
                update={"adapter": published.adapter, "adapter_revision": published.revision}
            )
        if not (trained := named_trained(model, fold)):
            return model, None
        _check_base_folder(model, trained)
    record, folder = trained.record, str(trained.folder)
    if record.task == task.name and record.prompt_fingerprint != prompt_fingerprint(role.prompt):
        say(f"{model.name} was trained with another prompt than the one it is given now.", "yellow")
    is_adapter = (trained.folder / ADAPTER_CONFIG).is_file()
    changes: dict[str, object] = {"adapter": folder} if is_adapter else {"weights": folder, "revision": None}
    if is_adapter and record.base == model.weights:
        changes["revision"] = model.revision or record.base_revision
    if model.chat is None:
        changes["chat"] = record.chat
    if record.precision == "int8":
        changes["quantization"] = "int8"
    else:
        changes["dtype"] = model.dtype or record.precision
    return model.model_copy(update=changes | {"tuning": None}), record


def _check_base(model: TransformersModel, trained: Trained) -> None:
    record = trained.record
    is_same = record.base == base_name(model.weights)
    # An unpinned hub model is not looked up: it is loaded at the commit that was trained from.
    if is_same and record.base_revision and (model.revision or Path(model.weights).is_dir()):
        is_same = record.base_revision == base_revision(model)
    if not is_same:
        raise NotTrainedError(
            f"{trained.folder} was trained from {record.base} ({record.base_revision}), "
            f"which is not what {model.name} names now. Train it again."
        )


def _check_base_folder(model: TransformersModel, trained: Trained) -> None:
    """An adapter that was trained over a folder fits only what the folder held then."""
    then = trained.record.base_revision
    # A commit is longer than a content hash, and cannot be compared with a folder.
    is_hash = then and not re.fullmatch(r"\w{40}", then)
    if model.adapter and is_hash and Path(model.weights).is_dir() and then != base_revision(model):
        raise InputError(f"{trained.folder} was trained on other weights than {model.weights} holds now.")


def base_revision(model: TransformersModel) -> str:
    """The commit of a hub model, or a hash of a folder's content."""
    return resolve_commit(model.weights, model.revision) or weights_identity(model.weights)


def base_name(reference: str) -> str:
    """A hub id, or a folder's name: records are published, and hold no paths."""
    return Path(reference).name if Path(reference).is_absolute() else reference


def prompt_fingerprint(prompt: Prompting | None) -> str:
    return digest(prompt and prompt.model_dump(mode="json", exclude_defaults=True))
