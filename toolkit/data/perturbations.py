"""Seeded changes to a task's rows whose effect on the gold is known."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any

from pydantic import BaseModel

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Dataset, Example
from toolkit.core.registry import Registry
from toolkit.data.examples import fingerprint, written_example
from toolkit.specs.base import Strict
from toolkit.specs.task import Task
from toolkit.specs.validation import Layer, validate


class Perturbation(Strict):
    """Its fields are the keys under its name in a task's `perturbations`."""

    seed: int = 0
    """Apart from the run's seed, so that every model meets the same rows."""

    def change(self, fields: Mapping[str, Any], task: Task, random: Random) -> Mapping[str, Any]:
        """New values for some of a row's fields, or none if the row cannot be changed safely.

        The gold is then made again from the fields.
        """
        raise NotImplementedError


PERTURBATIONS: Registry[type[Perturbation]] = Registry("toolkit.perturbations", "perturbation")


class PerturbationRecord(BaseModel):
    name: str
    changed_rows: int
    fingerprint: str
    """Of the whole split, once it is changed."""


class SwapOptions(Perturbation):
    """Moves every option to another place."""

    options: str | tuple[str, ...]
    """The field that lists the options, or one field for each."""
    answer: str
    """The field that says which is right."""
    codes: tuple[str, ...] = ()
    """What that field holds for each place. By default, the labels."""

    def change(self, fields: Mapping[str, Any], task: Task, random: Random) -> Mapping[str, Any]:
        names, codes = self.options, self.codes or task.answer.labels
        options = fields[names] if isinstance(names, str) else [fields[name] for name in names]
        if not isinstance(options, list) or not 2 <= len(options) <= len(codes):
            raise InputError(f"expected 2 to {len(codes)} options, one for each code, not {options!r:.60}.")
        if (right := str(fields[self.answer])) not in codes[: len(options)]:
            raise InputError(f"'{self.answer}' is {right!r:.40}, which is not among the codes {list(codes)}.")
        order = derangement(len(options), random)
        moved = [options[old] for old in order]
        changes = {names: moved} if isinstance(names, str) else dict(zip(names, moved, strict=True))
        return changes | {self.answer: codes[order.index(codes.index(right))]}


def derangement(size: int, random: Random) -> list[int]:
    """An order of two or more places in which none stays."""
    order = list(range(size))
    while any(place == old for place, old in enumerate(order)):
        random.shuffle(order)
    return order


def open_perturbation(task: Task, name: str) -> Perturbation:
    listed = task.perturbations or {}
    if name not in listed:
        hint = did_you_mean(name, listed) if listed else "Its file lists none under `perturbations`."
        raise InputError(f"{task.name} has no perturbation '{name}'. {hint}")
    with task.blaming(f"perturbations.{name}"):
        return validate(PERTURBATIONS.load(name), [Layer("", listed[name])])


def perturb(task: Task, dataset: Dataset, name: str | None) -> tuple[Dataset, PerturbationRecord | None]:
    """Its rows keep their indices, keys and fingerprint, and so still pair with the plain ones."""
    if name is None:
        return dataset, None
    perturbation = open_perturbation(task, name)
    with task.blaming(f"perturbations.{name}"):
        whole = [_changed(task, example, perturbation) for example in dataset.whole]
    examples = [whole[example.index] for example in dataset.examples]
    changed = sum(new.fields != old.fields for new, old in zip(examples, dataset.examples, strict=True))
    if not changed:
        raise InputError(f"--perturb {name} can safely change none of these {len(examples):,} rows.")
    record = PerturbationRecord(name=name, changed_rows=changed, fingerprint=fingerprint(whole))
    return replace(dataset, examples=examples, whole=whole), record


def _changed(task: Task, example: Example, perturbation: Perturbation) -> Example:
    # By content, so that a row's change depends on no other, and rows that were equal stay so.
    random = Random(f"{perturbation.seed} {fingerprint([example])}")
    try:
        fields = {**example.fields, **perturbation.change(example.fields, task, random)}
        return replace(example, fields=fields, gold=written_example(task, fields).gold)
    except KeyError as error:
        hint = did_you_mean(str(error.args[0]), example.fields)
        raise InputError(f"row {example.index} has no field {error}. {hint}") from None
    except InputError as error:
        raise InputError(f"row {example.index}: {error}") from None
