"""Comparing runs on the same rows: how far they differ, and on which examples."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.analysis.comparability import require_comparable, setup_differences
from toolkit.analysis.sides import Side, is_run, require_same, run_folders, with_distinct_names
from toolkit.core.errors import InputError, ToolkitError, did_you_mean
from toolkit.leaderboard.lookup import find_entry
from toolkit.runs.folder import RECORD, RunLike, complete_run
from toolkit.runs.record import RunWarning
from toolkit.scoring.paired import paired_test

ROUNDING = 1e-9
"""Points. Scores that differ by less are equal."""


@dataclass(frozen=True)
class Change:
    """How one score moved from the baseline, in points, with a paired 95% interval and a two-sided p."""

    baseline: float
    value: float
    delta: float
    low: float
    high: float
    p: float
    lower_is_better: bool
    fixed: list[int]
    """The indices of the rows that score better than in the baseline."""
    broken: list[int]
    n: int | None = None
    """The rows that both scores stand on."""
    baseline_official: float | None = None
    official: float | None = None
    """Each side's value under the official protocol, if that is another."""

    @property
    def loss(self) -> float:
        """By how many points it got worse."""
        return self.delta if self.lower_is_better else -self.delta


@dataclass(frozen=True)
class Comparison:
    baseline: Side
    run: Side
    changes: dict[str, Change]
    """By metric key, the leading one first."""

    @property
    def differences(self) -> list[str]:
        """In variant, model, prompt and decoding."""
        return setup_differences(self.baseline, self.run)

    @property
    def warnings(self) -> list[tuple[str, RunWarning]]:
        """Each with the side that it is on."""
        sides = {"baseline": self.baseline, "run": self.run}
        return [(role, warning) for role, side in sides.items() for warning in side.warnings]

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.run.rows.task,
            "split": self.run.rows.split,
            "n": self.run.rows.count,
            "baseline": self.baseline.as_json(),
            "run": self.run.as_json(),
            "differences": self.differences,
            "metrics": {key: asdict(change) for key, change in self.changes.items()},
        }


def compare(
    *runs: RunLike,
    metrics: Sequence[str] = (),
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> list[Comparison]:
    """Compare each run with the first. Runs from a folder of runs are compared task by task.

    Args:
        runs: Runs, their folders, folders of runs, or leaderboard entries by name or folder.
        metrics: The keys to compare on. By default, all that both sides have.
        leaderboard: Where to look for an entry. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets, for an entry whose facts come from a corpus.
    """
    sources = [run_folders(run) for run in runs]
    flat = [source for found in sources for source in found]
    opened = {
        place: Side.of_run(complete_run(source), metrics or None)
        for place, source in enumerate(flat)
        if is_run(source)
    }
    if not opened:
        raise InputError(f"Give at least one run folder: {', '.join(map(str, runs))} holds no {RECORD}.")
    like = min(opened.values(), key=lambda side: side.perturbation is not None)
    task, split, keys = like.rows.task, like.rows.split, metrics or list(like.scores.metrics)
    sides = [
        opened.get(place)
        or Side.of_entry(find_entry(str(source), task, split, leaderboard), like, keys, data_dir)
        for place, source in enumerate(flat)
    ]
    by_task = any(len(found) > 1 for found in sources)
    groups: dict[object, list[Side]] = defaultdict(list)
    for side in sides:
        groups[(side.rows.task, side.rows.split, side.rows.fold) if by_task else None].append(side)
    if lone := next((group[0] for group in groups.values() if len(group) == 1), None):
        raise InputError(
            f"There is nothing to compare {lone.path} with: give two or more runs on {lone.rows}."
        )
    named = map(with_distinct_names, groups.values())
    return [compare_sides(baseline, other, metrics) for baseline, *others in named for other in others]


def compare_sides(baseline: Side, run: Side, keys: Sequence[str] = ()) -> Comparison:
    """Compare on these keys or, by default, on all that both have."""
    require_comparable(baseline, run)
    for key in keys:
        _require_score(run, key, baseline)
        _require_score(baseline, key, run)
    chosen = keys or _shared_keys(baseline, run)
    return Comparison(baseline, run, {key: _change(baseline, run, key) for key in chosen})


def _shared_keys(baseline: Side, run: Side) -> list[str]:
    """The main metric comes first."""
    keys = [key for key in run.scores.metrics if key in baseline.scores.metrics]
    if not keys:
        held = [", ".join(side.scores.metrics) or "none" for side in (baseline, run)]
        raise InputError(f"{baseline.path} and {run.path} share no metric: {held[0]} against {held[1]}.")
    return sorted(keys, key=lambda key: key != run.main_metric)


def _require_score(side: Side, key: str, other: Side) -> None:
    if key in side.scores.metrics:
        return
    causes = " ".join(f"{name}: {cause}" for name, cause in side.scores.missing.items())
    if causes or key in other.scores.metrics:
        raise ToolkitError(f"{side.path} has no score for '{key}'. {causes}".strip())
    raise InputError(f"{side.path} has no score for '{key}'. {did_you_mean(key, side.scores.metrics)}")


def _change(baseline: Side, run: Side, key: str) -> Change:
    paths, scores = [baseline.path, run.path], [baseline.scores, run.scores]
    advice = "Repeat the command that made the older run, or choose other keys with --metric."
    require_same(f"the signature of '{key}'", paths, [each.signatures.get(key) for each in scores], advice)
    require_same(f"higher_is_better of '{key}'", paths, [key not in each.lower_is_better for each in scores])
    advice = "The metric leaves out other rows in each, so the scores say nothing about each other."
    require_same(f"the rows that '{key}' stands on", paths, [each.metrics[key].n for each in scores], advice)
    lower_is_better = key in run.scores.lower_is_better
    before, after = baseline.statistics, run.statistics
    gains = (after.per_example(key) - before.per_example(key)) * (-1 if lower_is_better else 1)
    # The largest changes come first, because only the first few are shown.
    order = np.argsort(-np.abs(gains), kind="stable")
    indices, gains = after.indices[order], gains[order]
    return Change(
        baseline=before.value(key),
        value=after.value(key),
        **asdict(paired_test(before, after, key)),
        lower_is_better=lower_is_better,
        fixed=indices[gains > ROUNDING].tolist(),
        broken=indices[gains < -ROUNDING].tolist(),
        n=run.scores.metrics[key].n,
        baseline_official=baseline.scores.metrics[key].official,
        official=run.scores.metrics[key].official,
    )
