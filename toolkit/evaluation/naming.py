"""Telling when a run shows a built-in model's name for another model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolkit.runs.record import RunWarning
from toolkit.specs.api_models import ApiModel
from toolkit.specs.builtin import is_builtin_name, is_hidden, texts
from toolkit.specs.lookup import load_model, own_model_files
from toolkit.specs.model import Model


def own_model_warnings(reference: str | Path, model: Model, overrides: Mapping[str, Any]) -> list[RunWarning]:
    messages = [
        f"This {name} is your own, not the built-in model of that name."
        for name in dict.fromkeys(_taken_names(reference, model))
    ]
    learns_from = {
        name
        for keys, name in texts(model.model_dump(mode="json"))
        if keys[-1] in ("trained_on", "starts_from")
    }
    messages += [
        f"{model.name} names {name}, which is your own file and not the built-in task."
        for name in sorted(learns_from)
        if is_hidden("tasks", name)
    ]
    # A -lora name stands for any adapter of its base.
    keys = ("weights", "revision", "model", *(() if getattr(model, "uses_lora", False) else ("adapter",)))
    if model.is_builtin and (changed := [key for key in keys if key in overrides]):
        messages.append(f"This {model.name} is not the built-in model: --set changes its {changed[0]}.")
    return [RunWarning(kind="own_model", message=message) for message in messages]


def _taken_names(reference: str | Path, model: Model) -> Iterator[str]:
    """Those of the model, the files that it extends, and its parts."""
    is_servers_name = isinstance(model, ApiModel) and not model.folders
    names = [] if model.is_builtin or is_servers_name else [model.name]
    names += (file.stem for file in own_model_files(reference))
    yield from (name for name in names if is_builtin_name("models", name))
    for keys, part in texts(model.model_dump(mode="json")):
        if keys[-2:] == ("prover", "model") or keys[-1] in ("verifier", "retriever"):
            yield from _taken_names(part, load_model(part))
