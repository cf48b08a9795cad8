"""What would make planned runs misleading: a borrowed name, or seeds that differ in more than the seed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.specs.builtin import is_builtin_name, is_hidden
from toolkit.specs.lookup import own_model_files, with_parts
from toolkit.specs.model import Model

_SETTINGS = {
    "recipe": "recipe",
    "data_fingerprint": "rows",
    "prompt_fingerprint": "prompt",
    "precision": "precision",
}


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


def check_trainings(runs: Sequence[RunRecord]) -> None:
    """Runs that differ by seed must share their weights, or each have a like training of their own."""
    if len(runs) < 2 or not runs[0].training:
        return
    what = f"{runs[0].system} on {runs[0].task}"
    if all(run.training == runs[0].training for run in runs):
        say(f"{what}: all seeds use one training, so their deviation says nothing about training.", "yellow")
        return
    for parts in zip(*(run.training for run in runs), strict=True):
        if all(part == parts[0] for part in parts):
            continue
        for run, part in zip(runs, parts, strict=True):
            if part["seed"] != run.seed:
                raise InputError(
                    f"{what}: seed {run.seed} has no weights, and other seeds have. Add --train."
                )
            if differing := [words for key, words in _SETTINGS.items() if part[key] != parts[0][key]]:
                raise InputError(
                    f"{what}: the trainings with seeds {runs[0].seed} and {run.seed} also differ in their "
                    f"{' and '.join(differing)}. Train them alike, with `toolkit train --seed`."
                )
