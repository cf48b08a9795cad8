"""Whether a run has regressed from its baseline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from toolkit.analysis.comparison import ROUNDING, Change, Comparison, compare_sides
from toolkit.analysis.sides import Side, is_run, run_folders, with_distinct_names
from toolkit.core.errors import InputError, ToolkitError, listed
from toolkit.leaderboard.lookup import entry_tasks
from toolkit.runs.folder import Run, RunLike, complete_run
from toolkit.runs.record import RunRecord

DEFAULT_TOLERANCE = 1.0
DEFAULT_ALPHA = 0.05


@dataclass(frozen=True)
class Rule:
    """What counts as a regression. A part that is None does not apply."""

    tolerance: float | None
    alpha: float | None

    @classmethod
    def of(cls, tolerance: float | None = None, alpha: float | None = None) -> Self:
        """A part that is given decides alone. With neither, both defaults apply."""
        if tolerance is None and alpha is None:
            return cls(DEFAULT_TOLERANCE, DEFAULT_ALPHA)
        if tolerance is not None and not 0 <= tolerance < float("inf"):
            raise InputError(f"The tolerance is in points and must be 0 or more, not {tolerance:g}.")
        if alpha is not None and not 0 <= alpha <= 1:
            raise InputError(f"The level alpha must lie between 0 and 1, not {alpha:g}.")
        return cls(tolerance, alpha)

    def __str__(self) -> str:
        parts = [] if self.tolerance is None else [f"worse by more than {_points(self.tolerance)}"]
        parts += [] if self.alpha is None else [f"worse with a paired p below {self.alpha:g}"]
        return ", or ".join(parts)

    def breach(self, change: Change) -> str | None:
        """How the change breaks the rule, if it does."""
        causes = []
        if self.tolerance is not None and change.loss > self.tolerance + ROUNDING:
            causes.append(f"beyond the tolerance of {_points(self.tolerance)}")
        if self.alpha is not None and change.loss > ROUNDING and change.p < self.alpha:
            causes.append(f"with a paired p of {change.p:.2g}, below {self.alpha:g}")
        return f"worse by {change.loss:.2f} points, {' and '.join(causes)}" if causes else None


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    comparisons: Sequence[Comparison]
    """One for each task."""

    @property
    def regressions(self) -> list[str]:
        """A sentence for each metric that breaks the rule."""
        return [
            f"{comparison.run.rows.task}: {key} is {breach}."
            for comparison in self.comparisons
            for key, change in comparison.changes.items()
            if (breach := self.rule.breach(change))
        ]

    @property
    def passed(self) -> bool:
        return not self.regressions

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            **asdict(self.rule),
            "regressions": self.regressions,
            "warnings": [
                {"task": each.run.rows.task, "side": role, **warning.model_dump()}
                for each in self.comparisons
                for role, warning in each.warnings
            ],
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
        }


def check(
    run: RunLike,
    baseline: RunLike,
    *,
    metrics: Sequence[str] = (),
    tolerance: float | None = None,
    alpha: float | None = None,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> Verdict:
    """Whether a run has regressed. Of a folder of runs, each meets the baseline of its task.

    With neither `tolerance` nor `alpha`, they are 1 and 0.05. One that is given decides alone.

    Args:
        run: A run, its folder, or a folder of runs.
        baseline: The same, or a leaderboard entry by name or folder.
        metrics: The keys to check. By default, the main metric.
        tolerance: It fails if it is worse by more than this many points.
        alpha: It fails if it is worse with a paired p below this.
        leaderboard: Where to look for an entry. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets, for an entry whose facts come from a corpus.
    """
    rule = Rule.of(tolerance, alpha)
    runs, sources = [complete_run(source) for source in run_folders(run)], run_folders(baseline)
    # One run that is named answers for its own task. A folder of runs answers for all of the baseline's.
    is_folder = not is_run(run)
    pairs = []
    if is_run(sources[0]):
        baselines = [complete_run(source) for source in sources]
        partners = _partners(runs, baselines, str(baseline))
        if is_folder:
            met = {partner.folder for partner in partners}
            left = [f"{each.record.task} ({each.folder})" for each in baselines if each.folder not in met]
            _require_none_left(run, left)
        for before, after in zip(partners, runs, strict=True):
            keys = metrics or _gated_keys(before.record, after.record)
            pairs.append([Side.of_run(before, keys), Side.of_run(after, keys)])
    else:
        if is_folder:
            tasks = entry_tasks(str(baseline), leaderboard) - {each.record.task for each in runs}
            _require_none_left(run, sorted(tasks))
        for after in runs:
            # Rescoring an entry on more than is needed could load a model.
            keys = metrics or [after.record.main_metric, *_gated_keys(after.record)]
            side = Side.of_run(after, keys)
            pairs.append([Side.of_entry(str(baseline), side, keys, leaderboard, data_dir), side])
    named = map(with_distinct_names, pairs)
    return Verdict(rule, [compare_sides(old, new, metrics or _gated_keys(old, new)) for old, new in named])


def _require_none_left(run: RunLike, unmatched: Sequence[str]) -> None:
    if unmatched:
        raise ToolkitError(
            f"There is no verdict: {run} has no run for the baseline's {listed(unmatched, 100)}."
        )


def _partners(runs: Sequence[Run], baselines: Sequence[Run], place: str) -> list[Run]:
    if len(baselines) == 1:
        return [baselines[0]] * len(runs)
    partners = []
    for run in runs:
        found = [baseline for baseline in baselines if _rows_of(baseline) == _rows_of(run)]
        namesakes = [baseline for baseline in found if baseline.folder.name == run.folder.name]
        if len(namesakes or found) != 1:
            rows = f"{run.record.task}, {run.record.split}"
            raise InputError(f"{place} holds {len(found)} runs on {rows}, where one is needed.")
        partners += namesakes or found
    return partners


def _rows_of(run: Run) -> object:
    return run.record.task, run.record.split, run.record.fold


def _gated_keys(*sides: Side | RunRecord) -> list[str]:
    """Each side's main metric or, if neither has a score for it, all that the first, the baseline, has."""
    held = {key for side in sides for key in side.scores.metrics}
    mains = [key for key in dict.fromkeys(side.main_metric for side in sides) if key in held]
    return mains or list(sides[0].scores.metrics)


def _points(amount: float) -> str:
    return f"{amount:g} point{'' if amount == 1 else 's'}"
