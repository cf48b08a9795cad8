"""Making sure that a deviation over seeds measures one thing."""

from collections.abc import Sequence

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.runs.record import RunRecord

_SETTINGS = {
    "recipe": "recipe",
    "data_fingerprint": "rows",
    "prompt_fingerprint": "prompt",
    "precision": "precision",
}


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
