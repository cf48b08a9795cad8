"""The recipe in force: the task's `NAME`, refined by the model's `NAME` and `NAME@TASK`, then by `--set`."""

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
    of_task: Mapping[str, Recipe] = {} if is_part else task.recipes
    of_model: Mapping[str, Recipe] = getattr(model, "recipes", {})
    found = [
        (task.name, of_task.get(name)),
        (model.name, of_model.get(name)),
        (model.name, of_model.get(f"{name}@{task.name}")),
    ]
    layers = [Layer(owner, recipe.model_dump(exclude_unset=True)) for owner, recipe in found if recipe]
    if not layers and name != DEFAULT_RECIPE:
        hint = did_you_mean(name, {DEFAULT_RECIPE, *of_task, *(key for key in of_model if "@" not in key)})
        raise InputError(f"--recipe: neither {task.name} nor {model.name} has a recipe '{name}'. {hint}")
    return validate(Recipe, [*layers, Layer("--set recipe", nest(overrides))])
