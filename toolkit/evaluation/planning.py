"""Settling all about a run before any weights load, so that a mistake costs no time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Dataset, Runtime, TrainingSeed
from toolkit.data.examples import fold_count, load_dataset
from toolkit.entailment.provers.specs import ProofSystem
from toolkit.evaluation.naming import own_model_warnings
from toolkit.evaluation.options import EvalOptions, command_line, runtime_of
from toolkit.evaluation.recording import chosen_metrics, new_record
from toolkit.runs.record import Overlap, RunRecord
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.metric import Metric
from toolkit.specs.model import Model
from toolkit.specs.overrides import Overrides
from toolkit.specs.task import Task
from toolkit.specs.text_models import TextModel, TransformersModel
from toolkit.systems.build import build_system
from toolkit.systems.interface import System
from toolkit.systems.supplied import SuppliedModel
from toolkit.training.overlap import measure_overlap
from toolkit.training.store import NotTrainedError, resolve_trained, trained_variants


@dataclass(frozen=True)
class Plan:
    task: Task
    model: Model | SuppliedModel
    dataset: Dataset
    metrics: list[Metric]
    runtime: Runtime
    systems: dict[int | None, System]
    """By fold: each has its own training rows, and so its own weights and demonstrations."""
    record: RunRecord
    options: EvalOptions


def plan_run(
    task: str | Path, model: str | Path | SuppliedModel, seed: int | None, options: EvalOptions
) -> Plan:
    """With `train`, missing weights are trained first, and a seed that is named needs weights of its own.

    Those there give way only to a changed recipe.
    """
    if Overrides.parse(options.get("sets") or ()).recipe:
        if not options.get("train"):
            raise InputError("--set recipe.* is for training. Add --train, or use toolkit train.")
    else:
        try:
            return _plan(task, model, seed, options, train_first=False)
        except NotTrainedError:
            if not options.get("train"):
                raise
    return _plan(task, model, seed, options, train_first=True)


def _plan(
    task_name: str | Path,
    given: str | Path | SuppliedModel,
    seed: int | None,
    options: EvalOptions,
    train_first: bool,
) -> Plan:
    overrides = Overrides.parse(options.get("sets") or ())
    model = given if isinstance(given, SuppliedModel) else load_model(given, overrides.model)
    is_trainable_text = isinstance(model, TransformersModel) and model.tuning
    if options.get("train") and isinstance(model, TextModel | SuppliedModel) and not is_trainable_text:
        raise InputError(f"--train: {model.name} is used as it is. Name a model that ends in -lora or -ft.")
    task = _task_for(task_name, model, overrides.task, options)
    metrics = chosen_metrics(task, options.get("metrics"))
    runtime = replace(runtime_of(options), dtype=options.get("dtype"))
    if seed is not None:
        runtime = replace(runtime, seed=seed, training_seed=TrainingSeed(seed, bool(options.get("train"))))
    split, fold = options.get("split") or task.data.default_split, options.get("fold")

    if train_first:
        _train(task_name, given, task.variant, runtime, options)
        # The result is scored, not the adapter that it started from.
        if isinstance(model, TransformersModel):
            model = model.model_copy(update={"adapter": None, "adapter_revision": None})
    if isinstance(model, TransformersModel) and split in task.data.splits:
        # Missing weights are told before any data is fetched.
        first_fold = (fold or 1) if fold_count(task, split) else None
        resolve_trained(model, task, split, first_fold, runtime.training_seed)
    dataset = load_dataset(task, split, data_dir=runtime.data_dir, limit=options.get("limit"), fold=fold)
    folds = dict.fromkeys(example.fold for example in dataset.examples)
    systems = {each: build_system(task, model, split, runtime, each) for each in folds}

    if isinstance(model, ProofSystem) and model.retriever and "gold_context" not in dataset.whole[0].fields:
        raise InputError(
            f"{task.name} compares leaves by the ids of its own sentences, which retrieved facts do not "
            "have. A retriever needs a task with the field gold_context, as entailmentbank_task3 is."
        )
    trained = [record for system in systems.values() for record in system.trained]
    shared_rows, contaminated = measure_overlap(trained, task, dataset, runtime.data_dir)
    model_name = given.name if isinstance(given, SuppliedModel) else given
    named = {
        "task": task_name,
        "model": model_name.absolute()
        if isinstance(model_name, Path) and model_name.is_dir()
        else model_name,
        **options,
        "seed": seed,
        "train": bool(overrides.recipe) or None,  # without which a recipe is refused
    }
    record = new_record(
        task,
        dataset,
        options,
        [] if isinstance(model, SuppliedModel) else own_model_warnings(model_name, model, overrides.model),
        system=model.name,
        source="eval",
        seed=runtime.seed,
        command=command_line("eval", named | ({"variant": task.variant} if task.variants else {})),
        model_spec=None if isinstance(model, SuppliedModel) else model.model_dump(mode="json"),
        model=joint_identity(systems.values()),
        training=[each.model_dump(mode="json", exclude={"example_keys"}) for each in trained],
        overlap=Overlap(rows=shared_rows, contaminated=contaminated),
    )
    return Plan(task, model, dataset, metrics, runtime, systems, record, options)


def _task_for(
    name: str | Path, model: Model | SuppliedModel, changes: dict[str, Any], options: EvalOptions
) -> Task:
    """The task in the variant that the model was trained on, with the model's own decoding settings."""
    if isinstance(model, TextModel):
        changes = {f"generation.{key}": value for key, value in model.generation.items()} | changes
    if (chosen := options.get("variant")) and changes.get("variant", chosen) != chosen:
        raise InputError("--variant and --set variant name different variants. Give only --variant.")
    task = load_task(name, options.get("variant"), changes)
    if options.get("variant") or "variant" in changes or isinstance(model, SuppliedModel):
        return task
    variants = trained_variants(task, model, options.get("split"))
    if len(variants) > 1:
        raise InputError(
            f"{model.name} is trained on several variants of {task.name}: {', '.join(variants)}. "
            "Choose one with --variant."
        )
    return load_task(name, variants[0], changes) if variants else task


def _train(
    task: str | Path, model: str | Path | SuppliedModel, variant: str, runtime: Runtime, options: EvalOptions
) -> None:
    from toolkit.training.train import train

    if isinstance(model, SuppliedModel):
        raise InputError("Only a registered model can be trained.")
    train(
        task,
        model,
        variant=variant,
        split=options.get("split"),
        fold=options.get("fold"),
        sets=options.get("sets") or (),
        device=runtime.device,
        dtype=runtime.dtype,
        data_dir=runtime.data_dir,
        seed=runtime.seed,
        independent=runtime.training_seed is not None,
    )


def refuse_changed_weights(plan: Plan) -> None:
    """All runs are planned before the first begins, and a training may have written weights since."""
    systems = plan.systems.values()
    if isinstance(plan.model, TransformersModel) and plan.record.model != joint_identity(systems):
        raise InputError(
            f"The weights of {plan.record.system} have changed since this command began. "
            "If two models that it trains have one name, give one another `name`."
        )


def joint_identity(systems: Iterable[System]) -> dict[str, Any]:
    """What the folds' systems have in common, and a hash of each thing that differs."""
    first, *others = (system.identity() for system in systems)
    return {
        key: value
        if all(other.get(key) == value for other in others)
        else digest([value, *(o.get(key) for o in others)])
        for key, value in first.items()
    }
