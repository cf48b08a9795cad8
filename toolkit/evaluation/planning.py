"""Settling all about a run before any weights load, so that a mistake costs no time."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Dataset, Runtime, TrainingSeed
from toolkit.data.examples import fold_count, load_dataset, split_source
from toolkit.data.perturbations import open_perturbation, perturb
from toolkit.distributed.workers import refuse_unsuited
from toolkit.evaluation.checks import own_model_warnings
from toolkit.evaluation.recording import chosen_metrics, new_record
from toolkit.evaluation.samples import with_samples, without_beams
from toolkit.prompting.defaults import adapted_task
from toolkit.runs.record import Overlap, RunRecord
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.metric import Metric
from toolkit.specs.model import Model
from toolkit.specs.request import EvalRequest, TrainRequest
from toolkit.specs.task import Task
from toolkit.systems.interface import System, build_system, system_class
from toolkit.training.overlap import measure_overlap
from toolkit.training.store import NotTrainedError


@dataclass(frozen=True)
class RunPlan:
    task: Task
    model: Model
    dataset: Dataset
    metrics: list[Metric]
    runtime: Runtime
    systems: dict[int | None, System[Any]]
    """By fold: each has its own training rows, and so its own weights and demonstrations."""
    record: RunRecord
    request: EvalRequest


def plan_run(
    reference: str | Path,
    given: str | Path | Model,
    variant: str | None,
    seed: int | None,
    request: EvalRequest,
) -> RunPlan:
    """With `train`, missing weights are trained first, and a seed that is named needs weights of its own.

    Those there give way only to a changed recipe.
    """
    overrides = request.overrides
    if overrides.recipe and not request.train:
        raise InputError("--set recipe.* is for training. Add --train, or use toolkit train.")
    model = given if isinstance(given, Model) else load_model(given, overrides.model)
    if request.engine:
        if overrides.model.get("engine", request.engine) != request.engine:
            raise InputError("--engine and --set engine name different engines. Give only --engine.")
        model = model.on_engine(request.engine)
    if request.train and model.is_used_as_is:
        raise InputError(f"--train: {model.name} is used as it is. Name a model that ends in -lora or -ft.")
    if request.uses_workers:
        refuse_unsuited(model, request.runtime)
    task, metrics = _task_and_metrics(reference, model, variant, request)
    if request.perturb:  # A mistake in it must not wait for a training.
        open_perturbation(task, request.perturb)
    runtime = request.runtime
    if seed is not None:
        runtime = replace(runtime, seed=seed, training_seed=TrainingSeed(seed, request.train))

    opened = None
    if not overrides.recipe:
        with suppress(NotTrainedError) if request.train else nullcontext():
            opened = _open(task, model, runtime, request)
    if not opened:
        _train(reference, model, task.variant, runtime, request)
        model = model.after_training()
    dataset, systems = opened or _open(task, model, runtime, request)

    trained = [record for system in systems.values() for record in system.trained]
    shared_rows, contaminated = measure_overlap(trained, task, dataset, runtime.data_dir)
    dataset, perturbation = perturb(task, dataset, request.perturb)
    name = model.name if isinstance(given, Model) else given
    command = request.command_line(
        "eval",
        task=reference,
        model=name.absolute() if isinstance(name, Path) and name.is_dir() else name,
        variant=task.variant if task.variants else variant,
        seed=seed,
        train=bool(overrides.recipe),  # without which a recipe is refused
        ray_address=None,
    )
    record = new_record(
        task,
        dataset,
        request,
        [] if given is model else own_model_warnings(name, model, overrides.model),
        system=model.name,
        source="eval",
        seed=runtime.seed,
        command=command,
        model_spec=None if given is model else model.model_dump(mode="json"),
        model=joint_identity(systems.values()),
        training=[each.model_dump(mode="json", exclude={"example_keys"}) for each in trained],
        perturbation=perturbation,
        overlap=Overlap(rows=shared_rows, contaminated=contaminated),
    )
    return RunPlan(task, model, dataset, metrics, runtime, systems, record, request)


def _task_and_metrics(
    reference: str | Path, model: Model, variant: str | None, request: EvalRequest
) -> tuple[Task, list[Metric]]:
    """The task as the model was trained on it, or else adapted to its style. Its own decoding wins."""
    changes = model.task_changes | without_beams(request) | request.overrides.task
    if variant and changes.get("variant", variant) != variant:
        raise InputError("--variant and --set variant name different variants. Give only --variant.")
    task, system = load_task(reference, variant, changes), system_class(model)
    variants = [] if variant or "variant" in changes else system.trained_variants(task, model, request.split)
    if len(variants) > 1:
        raise InputError(
            f"{model.name} is trained on several variants of {task.name}: {', '.join(variants)}. "
            "Choose one with --variant."
        )
    if variants:
        task = load_task(reference, variants[0], changes)
    metrics = chosen_metrics(task, request.metrics)  # A mistake in them must not wait for a model's download.
    if task.prompt and not variants and (traits := system.traits(model, request.runtime)):
        task = adapted_task(reference, task, changes, *traits)
    return with_samples(task, model, request), metrics


def _open(
    task: Task, model: Model, runtime: Runtime, request: EvalRequest
) -> tuple[Dataset, dict[int | None, System[Any]]]:
    split = request.split or task.data.default_split
    split_source(task, split)
    system_of = cache(partial(build_system, task, model, split, runtime))
    # Missing weights are told before any data is fetched.
    first = system_of((request.fold or 1) if fold_count(task, split) else None)
    dataset = load_dataset(task, split, data_dir=runtime.data_dir, limit=request.limit, fold=request.fold)
    first.check(dataset.whole[0])
    return dataset, {example.fold: system_of(example.fold) for example in dataset.examples}


def _train(task: str | Path, model: Model, variant: str, runtime: Runtime, request: EvalRequest) -> None:
    from toolkit.training.train import train_model

    # The limit and the folder are the run's, not the training's.
    own = {"variant": variant, "seed": runtime.seed, "limit": None, "out": None}
    training = TrainRequest.of(TrainRequest.options_in(vars(request)) | own)
    train_model(task, model, training, own_seed_only=runtime.training_seed is not None)


def refuse_changed_weights(plan: RunPlan) -> None:
    """All runs are planned before the first begins, and a training may have written weights since."""
    if plan.model.trainer and plan.record.model != joint_identity(plan.systems.values()):
        raise InputError(
            f"The weights of {plan.record.system} have changed since this command began. "
            "If two models that it trains have one name, give one another `name`."
        )


def joint_identity(systems: Iterable[System[Any]]) -> dict[str, Any]:
    """What the folds' systems have in common, and a hash of each thing that differs."""
    identities = [system.identity() for system in systems]
    by_key = {key: [identity.get(key) for identity in identities] for key in identities[0]}
    return {
        key: values[0] if all(value == values[0] for value in values) else digest(values)
        for key, values in by_key.items()
    }
