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
from toolkit.specs.task import Task
from toolkit.specs.text_models import TransformersModel
from toolkit.training.record import RECORD_FILE, TrainedRecord, read_record


@dataclass(frozen=True, slots=True)
class Untrained:
    task: Task
    model: Spec
    split: str | None
    summary: str
    remedy: str


class NotTrainedError(InputError):
    """A name stands for trained weights, and there are none."""

    untrained: Untrained | None = None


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
    def of(cls, task: Task, model: str, split: str | None, fold: int | None = None) -> Self:
        return cls(task.name, model, task.trained_as or task.variant, fold, split == SAMPLE)

    def folder(self, seed: int | None) -> Path:
        """Where this seed's weights are, or will be. No other seed's training takes that place."""
        # Release 0.1.0 kept the weights of any seed in the plain folder.
        record = read_record(self._plain)
        is_plain = seed == (record.seed if record else Runtime().seed)
        return self._plain if is_plain else self._plain.with_suffix(f".seed-{seed}")

    def find(self, seed: TrainingSeed | None = None) -> Trained | None:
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


def find_trained(
    task: Task, model: str, split: str | None, fold: int | None = None, seed: TrainingSeed | None = None
) -> Trained | None:
    """The weights to score `split` with. Those trained on the sample serve the sample split alone."""
    slot = Slot.of(task, model, split, fold)
    return slot.find(seed) or replace(slot, sample=False).find(seed)


def require_trained(
    task: Task, model: Spec, split: str | None, fold: int | None = None, seed: TrainingSeed | None = None
) -> Trained:
    if found := find_trained(task, model.name, split, fold, seed):
        return found
    raise not_trained(task, model, split, fold)


def not_trained(task: Task, model: Spec, split: str | None, fold: int | None = None) -> NotTrainedError:
    """The error that says how to train what is missing."""
    slot = Slot.of(task, model.name, split, fold)
    command = ["toolkit", "train", "--task", _argument(task), "--model", _argument(model)]
    command += ["--variant", slot.variant] if task.variants else []
    command += ["--split", SAMPLE] if slot.sample else []
    what = f"{task.name} (variant {slot.variant}{f', fold {fold}' if fold else ''})"
    message = f"{model.name} has not been trained on {what}."
    if not slot.sample and replace(slot, sample=True, fold=None).find():
        message += " Its weights from the sample rows serve only --split sample."
    remedy = f"Add --train, or first run:\n  {shlex.join(command)}"
    error = NotTrainedError(f"{message} {remedy}")
    error.untrained = Untrained(task, model, split, message, remedy)
    return error


def _argument(spec: Spec) -> str:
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


def trained_variants(task: Task, model: Spec, split: str | None = None) -> list[str]:
    """The variants of a task for which the model has weights."""
    if isinstance(model, TransformersModel) and not model.awaits_training:
        named = named_trained(model, fold=1)
        return [named.record.variant] if named and named.record.task == task.name else []
    for sample in (split == SAMPLE, False):
        records = _variants_folder(task.name, model.name, sample).glob(f"*/*/{RECORD_FILE}")
        if variants := {unquote(path.parent.parent.name) for path in records}:
            return sorted(variants)
    published = model.published.get(task.name) if isinstance(model, TransformersModel) else None
    return [published.variant] if published else []


def _with_published(
    model: TransformersModel, task: Task, split: str | None, fold: int | None
) -> TransformersModel:
    """With its published adapter for the task's variant, unless it has been trained here."""
    published = model.published.get(task.name)
    is_for_variant = published and published.variant == (task.trained_as or task.variant)
    if (
        published
        and is_for_variant
        and model.awaits_training
        and not find_trained(task, model.name, split, fold)
    ):
        return model.model_copy(update={"adapter": published.adapter, "adapter_revision": published.revision})
    return model


def resolve_trained(
    model: TransformersModel,
    task: Task,
    split: str | None,
    fold: int | None = None,
    seed: TrainingSeed | None = None,
) -> tuple[TransformersModel, TrainedRecord | None]:
    """The model with its trained weights or adapter filled in, and the precision and `chat` they had."""
    if not (seed and seed.required):
        model = _with_published(model, task, split, fold)
    if model.awaits_training:
        trained = require_trained(task, model, split, fold, seed)
        _check_base(model, trained)
    elif named := named_trained(model, fold):
        trained = named
        _check_base_folder(model, trained)
    else:
        return model, None
    record, folder = trained.record, str(trained.folder)
    if record.task == task.name and record.prompt_fingerprint != prompt_fingerprint(task):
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


def prompt_fingerprint(task: Task) -> str:
    return digest(task.prompt and task.prompt.model_dump(mode="json", exclude_defaults=True))
