"""Evaluating models on tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from toolkit.backends.loading import release_backends
from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.records import Runtime
from toolkit.evaluation.options import EvalOptions, check_options
from toolkit.evaluation.planning import Plan, plan_run
from toolkit.evaluation.predicting import predict_missing
from toolkit.evaluation.recording import run_folder, score_run
from toolkit.runs.folder import Run
from toolkit.runs.writer import writing
from toolkit.specs.loading import load_group
from toolkit.specs.task import Group
from toolkit.systems.supplied import Function, InMemory, SuppliedModel, supply

AnyModel = str | Path | Function | InMemory
DEFAULT_SEED = Runtime().seed


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """Why a group's task could not run, by its name."""


def evaluate(
    task: str | Path, model: AnyModel, *, seed: int = DEFAULT_SEED, **options: Unpack[EvalOptions]
) -> Run:
    """Run a model on a task and score it, as `toolkit eval` does.

    `model` is what `--model` takes, a function from a prompt to an output, or a pair (model, tokenizer).
    """
    if load_group(task):
        raise InputError(f"'{task}' is a group of tasks. Use evaluate_all.")
    return evaluate_all([task], [model], seeds=[seed], **options).runs[0]


def evaluate_all(
    tasks: Sequence[str | Path],
    models: Sequence[AnyModel],
    *,
    seeds: Sequence[int] = (DEFAULT_SEED,),
    **options: Unpack[EvalOptions],
) -> Results:
    """Run every model on every task or group with every seed. Each model is loaded once."""
    check_options(options, EvalOptions.__annotations__)
    results = Results()
    names: list[str | Path] = []
    for task in tasks:
        group = load_group(task)
        results.groups += [group] if group else []
        names += group.tasks if group else [task]

    plans: list[Plan] = []
    for model in models:
        given: str | Path | SuppliedModel = model if isinstance(model, str | Path) else supply(model)
        for name in dict.fromkeys(names):
            try:
                if name not in results.missing:
                    plans += [plan_run(name, given, seed, options) for seed in dict.fromkeys(seeds)]
            except MissingDataError as error:
                if name in tasks:
                    raise
                results.missing[str(name)] = str(error)
    if not plans:
        raise MissingDataError("\n".join(results.missing.values()) or "Name a task, a model and a seed.")

    several = len(plans) > 1 or bool(results.groups)
    for position, plan in enumerate(plans):
        if position and _weights(plan) != _weights(plans[position - 1]):
            release_backends()
        with writing(
            run_folder(plan.record, options.get("out"), one_of_several=several), plan.record
        ) as writer:
            predict_missing(plan, writer)
            results.runs.append(score_run(writer, plan.task, plan.dataset, plan.metrics, options))
    return results


def _weights(plan: Plan) -> object:
    return plan.model, plan.record.training
