"""Evaluating models on tasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from toolkit.backends.opening import release_backends
from toolkit.core.errors import InputError, MissingDataError
from toolkit.evaluation.checks import check_trainings
from toolkit.evaluation.planning import RunPlan, plan_run, refuse_changed_weights
from toolkit.evaluation.predicting import IncompleteRunError, negotiated, predict_missing
from toolkit.evaluation.recording import run_folder, score_run
from toolkit.runs.folder import Run
from toolkit.runs.writer import RunWriter, identified, writing
from toolkit.specs.lookup import find_spec, load_group, load_task
from toolkit.specs.request import EvalRequest
from toolkit.specs.task import Group
from toolkit.systems.supplied import Function, InMemory, supply

AnyModel = str | Path | Function | InMemory


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """Why a group's task could not run, by its name."""


def evaluate(task: str | Path, model: AnyModel, *, seed: int | None = None, **options: Any) -> Run:
    """Run a model on a task and score it, as `toolkit eval` does.

    Args:
        task: A task's name, or a YAML file.
        model: What `--model` takes, a function from a prompt to an output, a `FunctionModel`, or a pair
            (model, tokenizer).
        seed: For sampling, random demonstrations and `train`.
        **options: The command's options: `split`, `variant`, `fold`, `limit`, `sets` (for `--set`), `metrics`
            (for `--metric`), `protocol`, `device`, `dtype`, `data_dir`, `train`, `workers`, `ray_address`,
            `engine`, `samples`, `perturb`, `refused_as_wrong` and `out`.
    """
    EvalRequest.of(options)  # It refuses `seeds` and `variants`, whose further runs would not be returned.
    if load_group(task):
        raise InputError(f"'{task}' is a group of tasks. Use evaluate_all.")
    return evaluate_all([task], [model], seeds=[seed], **options).runs[0]


def evaluate_all(
    tasks: Sequence[str | Path],
    models: Sequence[AnyModel],
    *,
    seeds: Sequence[int | None] = (None,),
    variants: Sequence[str] = (),
    **options: Any,
) -> Results:
    """Run every model on every task with every variant and seed. Each model is loaded once.

    Args:
        tasks: Names or YAML files, of tasks or groups.
        models: Each as for `evaluate`.
        seeds: One run for each.
        variants: One run for each. By default, the task's own or the one that the model was trained on.
        **options: Those of `evaluate`: `split`, `variant`, `fold`, `limit`, `sets`, `metrics`, `protocol`,
            `device`, `dtype`, `data_dir`, `train`, `workers`, `ray_address`, `engine`, `samples`, `perturb`,
            `refused_as_wrong` and `out`. Several runs get a folder each, inside `out`.
    """
    request = EvalRequest.of(options)
    lists = tasks, models, seeds, variants
    if not all(isinstance(each, Sequence) and not isinstance(each, str) for each in lists):
        raise InputError("evaluate_all takes lists of tasks, models, seeds and variants.")
    if variants and request.variant:
        raise InputError("Give either `variant` or `variants`.")
    references, groups = tasks_and_groups(tasks)
    results, seeds = Results(groups=groups), list(dict.fromkeys(seeds))

    plans: list[RunPlan] = []
    for position, model in enumerate(models):
        if model in models[:position]:
            continue
        given = model if isinstance(model, str | Path) else supply(model)
        own: list[RunPlan] = []
        for reference in references:
            if str(reference) in results.missing:
                continue
            try:
                for variant in dict.fromkeys(variants) or [request.variant]:
                    seeded = [plan_run(reference, given, variant, seed, request) for seed in seeds]
                    check_trainings([plan.record for plan in seeded])
                    own += seeded
            except MissingDataError as error:
                if reference in tasks:
                    raise
                results.missing[str(reference)] = str(error)
        taken = {plan.record.system for plan in plans}
        plans += [_numbered(plan, position + 1) if plan.record.system in taken else plan for plan in own]
    if not plans:
        raise MissingDataError("\n".join(results.missing.values()) or "Name a task, a model and a seed.")

    several = len(plans) > 1 or bool(results.groups)
    incomplete = []
    for previous, plan in zip([None, *plans], plans, strict=False):
        try:
            with open_run(plan, previous, one_of_several=several) as (final, writer):
                predict_missing(final, writer)
                results.runs.append(score_run(writer, plan.task, plan.dataset, plan.metrics, request))
        except IncompleteRunError as error:
            incomplete.append(str(error))
    if incomplete:
        finished = [f"{run.folder} is finished." for run in results.runs]
        raise IncompleteRunError("\n".join([*incomplete, *finished]))
    return results


def tasks_and_groups(tasks: Sequence[str | Path]) -> tuple[list[str | Path], list[Group]]:
    """The tasks, with each group's in its place, and the groups, which list theirs by name."""
    references: list[str | Path] = []
    groups = []
    for task in tasks:
        if group := load_group(task):
            with group.blaming("tasks"):
                names = tuple(load_task(member).name for member in group.tasks)
            groups.append(group.model_copy(update={"tasks": names}))
        references += group.tasks if group else [task]
    return _distinct_tasks(references), groups


@contextmanager
def open_run(
    plan: RunPlan, previous: RunPlan | None, *, one_of_several: bool
) -> Iterator[tuple[RunPlan, RunWriter]]:
    """The plan as its servers accept it, and the writer of its folder. `previous` ran before it."""
    if previous and (plan.model, plan.record.training) != (previous.model, previous.record.training):
        release_backends()
    if one_of_several:
        refuse_changed_weights(plan)
    folder_of = partial(run_folder, out=plan.request.out, one_of_several=one_of_several)
    final = negotiated(plan, folder_of(plan.record))
    with writing(folder_of(final.record), final.record) as writer:
        yield final, writer


def _distinct_tasks(references: Sequence[str | Path]) -> list[str | Path]:
    """Each file once. Results go by a task's name, so two files may not share one."""
    by_file = {find_spec("tasks", reference).resolve(): reference for reference in references}
    by_name: dict[str, str | Path] = {}
    for reference in by_file.values():
        if (other := by_name.setdefault(name := load_task(reference).name, reference)) != reference:
            raise InputError(f"{other} and {reference} are both named '{name}'. Give one another `name`.")
    return list(by_name.values())


def _numbered(plan: RunPlan, number: int) -> RunPlan:
    """Two models of one name, such as a/final and b/final, would be averaged like the seeds of one."""
    record = plan.record.model_copy(update={"system": f"{plan.record.system} ({number})"})
    return replace(plan, record=identified(record))
