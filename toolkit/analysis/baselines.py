"""Finding the baseline of a run, and the scores on which it is checked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolkit.analysis.sides import Folder, Side, is_run, run_folders
from toolkit.core.errors import InputError
from toolkit.leaderboard.lookup import entry_tasks, find_entry
from toolkit.leaderboard.submission import Submission
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, STATISTICS, Run, RunLike, complete_run
from toolkit.runs.record import RunRecord
from toolkit.runs.signatures import outdated_scores


class Baselines:
    """What `--baseline` names: a run, a folder of runs, or a leaderboard entry, which may have many tasks."""

    def __init__(self, reference: RunLike, leaderboard: Folder) -> None:
        self.reference, self._leaderboard = reference, leaderboard
        self._runs = [complete_run(source) for source in run_folders(reference) if is_run(source)]

    def find(self, task: str, split: str, fold: int | None, folder_name: str = "") -> Run | Submission:
        """The one on these rows or, of several, the one whose folder has this name."""
        if not self._runs:
            return find_entry(str(self.reference), task, split, self._leaderboard)
        if len(self._runs) == 1:
            return self._runs[0]
        rows = task, split, fold
        found = [run for run in self._runs if (run.record.task, run.record.split, run.record.fold) == rows]
        namesakes = [run for run in found if run.folder.name == folder_name]
        if len(namesakes or found) != 1:
            raise InputError(
                f"{self.reference} holds {len(found)} runs on {task}, {split}, and one is needed."
            )
        return (namesakes or found)[0]

    def others(self, found: Sequence[Run | Submission]) -> list[str]:
        """Its runs or tasks that are not among these."""
        if self._runs:
            return [f"{run.record.task} ({run.folder})" for run in self._runs if run not in found]
        return sorted(
            entry_tasks(str(self.reference), self._leaderboard) - {each.record.task for each in found}
        )


def refuse_same_folder(run: Path, baseline: Path) -> None:
    """A job that writes each new run over its baseline could never fail."""
    if run.resolve() == baseline.resolve():
        raise InputError(f"{run} is both the run and its baseline. Keep the baseline in a folder of its own.")


def baseline_side(baseline: Run | Submission, like: Side, keys: Sequence[str], data_dir: Folder) -> Side:
    """`like` is the side that it is compared with."""
    if isinstance(baseline, Submission):
        return Side.of_entry(baseline, like, keys, data_dir)
    # Perturbed rows are harder, so a run on other rows could fall far and still pass.
    if (perturbation := baseline.record.perturbation) and perturbation != like.perturbation:
        raise InputError(
            f"The baseline {baseline.folder} is perturbed, and {like.path} is on other rows. "
            f"Use --perturb {perturbation.name} with the baseline's settings, or a plain baseline."
        )
    if any((baseline.folder / file).exists() for file in (EXAMPLES, PREDICTIONS)):
        return Side.of_run(baseline, keys)
    return replace(Side.of_run(_numbers_only(baseline, keys), keys), examples=like.examples, outputs=None)


def _numbers_only(run: Run, keys: Sequence[str]) -> Run:
    """A baseline may keep only its record and statistics, so that no text of the data is committed."""
    record, older = run.record, [key for key, _ in outdated_scores(run.record) if key in keys]
    if older or record.hashes is None:
        cause = f"The rules of {', '.join(older)} have changed" if older else "It is from an older release"
        raise InputError(f"{run.folder} keeps no outputs to score again. {cause}. Renew it: {record.command}")
    hashes = {STATISTICS: record.hashes.get(STATISTICS)}
    return Run(run.folder, record.model_copy(update={"hashes": hashes, "scored_predictions": None}))


def gated_keys(*sides: Side | RunRecord) -> list[str]:
    """Each side's main metric or, if neither has a score for it, all that the first, the baseline, has."""
    held = {key for side in sides for key in side.scores.metrics}
    mains = [key for key in dict.fromkeys(side.main_metric for side in sides) if key in held]
    return mains or list(sides[0].scores.metrics)
