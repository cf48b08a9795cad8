"""`toolkit train`: from a task and a model to weights in the store."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from accelerate import PartialState

from toolkit.backends.opening import release_backends
from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.records import Example, Runtime, TrainingSeed
from toolkit.data.examples import fold_count, load_dataset, split_source, training_examples
from toolkit.specs.lookup import load_group, load_model, load_task
from toolkit.specs.model import Model
from toolkit.specs.overrides import Overrides
from toolkit.specs.request import TrainRequest
from toolkit.specs.task import Task
from toolkit.training.exporting import export, refuse_occupied
from toolkit.training.job import Job
from toolkit.training.recipes import DEFAULT_RECIPE
from toolkit.training.store import Trained, argument_for


def train(task: str | Path, model: str | Path, **options: Any) -> list[Trained]:
    """Train a model, as `toolkit train` does: once for each task of a group, and each fold of a task.

    What was already trained with the same rows and settings is kept, and an interrupted training resumes.

    Args:
        task: A task's or a group's name, or a YAML file.
        model: What `--model` takes.
        **options: The command's options: `split` (the one that will be scored), `variant`, `fold`, `recipe`,
            `limit`, `seed`, `sets` (for `--set`), `device`, `dtype`, `data_dir` and `out`.
    """
    request = TrainRequest.of(options)
    if request.limit is not None and request.limit < 1:
        raise InputError(f"--limit {request.limit}: at least one row is needed.")
    destination = Path(request.out).expanduser().resolve() if request.out else None
    if destination:
        refuse_occupied(destination)
    changes = request.overrides.model
    spec = load_model(model, changes).for_training(changes, has_out=destination is not None)
    results = train_model(task, spec, request, named=None if spec.folders else model)
    return export(results, destination) if destination and PartialState().is_main_process else results


def train_model(
    task: str | Path,
    model: Model,
    request: TrainRequest,
    *,
    own_seed_only: bool = False,
    named: str | Path | None = None,
) -> list[Trained]:
    """With `own_seed_only`, a system builds on no stage or part that was trained with another seed.

    `named` is what `--model` takes for a model that has no YAML file.
    """
    assert model.trainer
    if not 0 <= request.seed < 2**32:
        raise InputError(f"--seed {request.seed}: choose one from 0 to {2**32 - 1}.")
    runtime = replace(request.runtime, training_seed=TrainingSeed(request.seed, own_seed_only))
    recipe, overrides = request.recipe or DEFAULT_RECIPE, request.overrides
    group = load_group(task)
    members = [_as_trained(each, request.variant, overrides) for each in (group.tasks if group else [task])]

    release_backends()
    results: list[Trained] = []
    for member in members:
        split = request.split or member.data.default_split
        variant = member.variant if member.variants else None
        command = request.command_line(
            "train", task=argument_for(member), model=named or argument_for(model), variant=variant
        )
        for fold, rows, scored in _training_sets(member, split, request.fold, runtime):
            job = Job(
                member,
                model,
                split,
                rows[: request.limit],
                runtime,
                fold,
                recipe,
                overrides.recipe,
                scored,
                request.limit,
                command=command,
            )
            results += resolve_name(model.trainer)(job)
    return results


def _as_trained(reference: str | Path, variant: str | None, overrides: Overrides) -> Task:
    task = load_task(reference, variant, overrides.task)
    return load_task(reference, task.trained_as, overrides.task) if task.trained_as else task


def _training_sets(
    task: Task, split: str, fold: int | None, runtime: Runtime
) -> Iterator[tuple[int | None, list[Example], frozenset[str]]]:
    """For each fold, or once: the rows to learn from, and the keys of those that will be scored."""
    split_source(task, split)
    folds = fold_count(task, split)
    for number in range(1, folds + 1) if folds and fold is None else [fold]:
        scored: frozenset[str] = frozenset()
        # One may train without having the test set.
        with suppress(MissingDataError):
            dataset = load_dataset(task, split, data_dir=runtime.data_dir, fold=number, download=bool(folds))
            scored = frozenset(example.key for example in dataset.examples)
        yield number, training_examples(task, split, data_dir=runtime.data_dir, fold=number), scored
