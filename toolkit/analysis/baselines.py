"""Finding the baseline of a run, and the scores on which it is checked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from toolkit.analysis.sides import Side
from toolkit.core.errors import InputError
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, STATISTICS, Run
from toolkit.runs.record import RunRecord
from toolkit.runs.signatures import outdated_scores

Rows = tuple[str, str, int | None]
"""A task, a split and a fold."""


def rows_of(record: RunRecord) -> Rows:
    return record.task, record.split, record.fold


def partner(baselines: Sequence[Run], rows: Rows, place: object, folder_name: str = "") -> Run:
    """The one on these rows or, of several, the one whose folder has this name."""
    if len(baselines) == 1:
        return baselines[0]
    found = [baseline for baseline in baselines if rows_of(baseline.record) == rows]
    namesakes = [baseline for baseline in found if baseline.folder.name == folder_name]
    if len(namesakes or found) != 1:
        raise InputError(f"{place} holds {len(found)} runs on {rows[0]}, {rows[1]}, where one is needed.")
    return (namesakes or found)[0]


def refuse_same_folder(run: Path, baseline: Path) -> None:
    """A job that writes each new run over its baseline could never fail."""
    if run.resolve() == baseline.resolve():
        raise InputError(f"{run} is both the run and its baseline. Keep the baseline in a folder of its own.")


def baseline_side(run: Run, keys: Sequence[str], like: Side) -> Side:
    """A baseline may keep its numbers alone, so that no text of the data is committed with it.

    Its rows are then shown from `like`, the side that it is compared with.
    """
    # Perturbed rows are harder, so a run on other rows could fall far and still pass.
    if (perturbation := run.record.perturbation) and perturbation != like.perturbation:
        raise InputError(
            f"The baseline {run.folder} is perturbed, and {like.path} is on other rows. "
            f"Use --perturb {perturbation.name} with the baseline's settings, or a plain baseline."
        )
    if any((run.folder / file).exists() for file in (EXAMPLES, PREDICTIONS)):
        return Side.of_run(run, keys)

    def refuse(cause: str = "The reading of answers has changed") -> NoReturn:
        raise InputError(
            f"{cause}, and {run.folder} keeps no outputs to score again. Renew it: {run.record.command}"
        )

    if older := [key for key, _ in outdated_scores(run.record) if key in keys]:
        refuse(f"The rules of {', '.join(older)} have changed")
    if run.record.hashes is None:
        refuse("The baseline is from an older release")
    hashes = {STATISTICS: run.record.hashes.get(STATISTICS)}
    numbers = Run(run.folder, run.record.model_copy(update={"hashes": hashes, "scored_predictions": None}))
    side = Side.of_run(numbers, keys)
    return replace(side, examples=refuse, example=like.example, output=lambda position: "(not kept)")


def gated_keys(*sides: Side | RunRecord) -> list[str]:
    """Each side's main metric or, if neither has a score for it, all that the first, the baseline, has."""
    held = {key for side in sides for key in side.scores.metrics}
    mains = [key for key in dict.fromkeys(side.main_metric for side in sides) if key in held]
    return mains or list(sides[0].scores.metrics)
