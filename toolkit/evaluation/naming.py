"""Telling when a run shows a built-in model's name for another model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolkit.runs.record import RunWarning
from toolkit.specs.builtin import is_builtin_name, is_hidden
from toolkit.specs.lookup import own_model_files, with_parts
from toolkit.specs.model import Model


def own_model_warnings(reference: str | Path, model: Model, overrides: Mapping[str, Any]) -> list[RunWarning]:
    messages = [
        f"This {name} is your own, not the built-in model of that name."
        for name in dict.fromkeys(_taken_names(reference, model))
    ]
    messages += [
        f"{model.name} names {name}, which is your own file and not the built-in task."
        for name in sorted(set(model.named("tasks")))
        if is_hidden("tasks", name)
    ]
    if model.is_builtin and (changed := [key for key in model.weight_keys if key in overrides]):
        messages.append(f"This {model.name} is not the built-in model: --set changes its {changed[0]}.")
    return [RunWarning(kind="own_model", message=message) for message in messages]


def _taken_names(reference: str | Path, whole: Model) -> Iterator[str]:
    """Those of the model, the files that it extends, and its parts."""
    for source, model in with_parts(reference, whole):
        is_servers_name = model.calls_api and not model.folders
        names = [] if model.is_builtin or is_servers_name else [model.name]
        names += (file.stem for file in own_model_files(source))
        yield from (name for name in names if is_builtin_name("models", name))
