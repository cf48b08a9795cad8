"""The recipe in force: the task's, refined by the model's, then by `--set recipe.KEY=VALUE`."""

from collections.abc import Mapping
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.nested import nest
from toolkit.specs.model import Model
from toolkit.specs.recipe import Recipe
from toolkit.specs.task import Task
from toolkit.specs.validation import Layer, validate

DEFAULT_RECIPE = "default"


def choose_recipe(
    task: Task, model: Model, name: str, overrides: Mapping[str, Any], *, is_part: bool = False
) -> Recipe:
    books: list[tuple[str, Mapping[str, Recipe]]] = [
        (task.name, {} if is_part else task.recipes),
        (model.name, getattr(model, "recipes", {})),
    ]
    layers = [
        Layer(owner, book[name].model_dump(exclude_unset=True)) for owner, book in books if name in book
    ]
    if not layers and name != DEFAULT_RECIPE:
        hint = did_you_mean(name, {DEFAULT_RECIPE}.union(*(book for _, book in books)))
        raise InputError(f"--recipe: neither {task.name} nor {model.name} has a recipe '{name}'. {hint}")
    return validate(Recipe, [*layers, Layer("--set recipe", nest(overrides))])
