"""The tasks and metrics that the toolkit ships: the only rules by which a submission is scored."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.places import BUILTIN
from toolkit.core.records import ScoringProtocol
from toolkit.leaderboard.submission import Reading
from toolkit.specs.lookup import builtin_task, load_group
from toolkit.specs.task import Group, Task


@cache
def shipped_groups() -> dict[str, Group]:
    return {name: group for name, file in _files("tasks").items() if (group := load_group(file))}


@cache
def shipped_task(name: str, variant: str | None = None) -> Task | None:
    return builtin_task(name, variant) if name in _files("tasks") and name not in shipped_groups() else None


def pinned_fingerprint(task: str, split: str) -> str | None:
    spec = shipped_task(task)
    return source.fingerprint if spec and (source := spec.data.splits.get(split)) else None


def task_reading(name: str, reading: Reading) -> Task:
    """The built-in task, reading outputs as the submission says."""
    if not (task := shipped_task(name, reading.variant)):
        raise InputError(f"'{name}' is not a built-in task, so a submission for it cannot be rescored.")
    answer = task.answer.model_copy(update=reading.model_dump(include={"marker", "calculator"}))
    return task.model_copy(update={"answer": answer})


def reading_of(task: Task, protocol: ScoringProtocol) -> Reading:
    """The settings under which the built-in task of this name reads outputs as this one does."""
    variant = task.variant
    if usual := shipped_task(task.name):
        differing = {other.variant: _differences(task, other) for other in _variants(usual, task.variant)}
        variant = min(differing, key=lambda name: len(differing[name]))
        if keys := differing[variant]:
            raise InputError(
                f"The run changes {' and '.join(keys)} of {task.name}, and the leaderboard scores by the "
                "built-in rules alone. Score its predictions again without that change."
            )
    return Reading(
        variant=variant, marker=task.answer.marker, calculator=task.answer.calculator, protocol=protocol
    )


def _variants(usual: Task, first: str) -> Iterator[Task]:
    for name in sorted(
        dict.fromkeys([usual.variant, *(usual.variants or ())]), key=lambda name: name != first
    ):
        yield builtin_task(usual.name, name)


def _differences(task: Task, other: Task) -> list[str]:
    own, theirs = (
        each.answer.model_dump(exclude={"marker", "calculator", "choose"}) for each in (task, other)
    )
    keys = [f"answer.{key}" for key in own if own[key] != theirs[key]]
    return keys if task.data.folds == other.data.folds else [*keys, "data.folds"]


@cache
def _files(kind: str) -> dict[str, Path]:
    return {file.stem: file for file in sorted((BUILTIN / kind).glob("[!_]*.yaml"))}
