"""Whether a run, or a model, has regressed from its baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.analysis.baselines import Baselines, baseline_side, gated_keys, refuse_same_folder
from toolkit.analysis.comparison import Comparison, compare_sides
from toolkit.analysis.sides import Folder, Side, is_run, run_folders, with_distinct_names
from toolkit.analysis.verdicts import Rule, Verdict
from toolkit.core.errors import InputError, ToolkitError, listed
from toolkit.runs.folder import Run, RunLike, complete_run
from toolkit.specs.request import EvalRequest

if TYPE_CHECKING:
    from toolkit.evaluation.evaluate import AnyModel


def check(
    run: RunLike | None = None,
    baseline: RunLike | None = None,
    *,
    task: str | Path | Sequence[str | Path] | None = None,
    model: "AnyModel | None" = None,
    metrics: Sequence[str] = (),
    tolerance: float | None = None,
    alpha: float | None = None,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
    seed: int | None = None,
    **options: Any,
) -> Verdict:
    """Whether a run has regressed. Of a folder of runs, each meets the baseline of its task.

    With neither `tolerance` nor `alpha`, they are 1 and 0.05. One that is given decides alone.

    Given `task` and `model` in place of a run, it evaluates rows in a random order until the verdict is
    known. Then the tolerance alone decides, and `alpha` is the chance of a wrong verdict from stopping early.

    Args:
        run: A run, its folder, or a folder of runs.
        baseline: The same, or a leaderboard entry by name or folder.
        task: A task or a group, or a list of them.
        model: As for `evaluate`.
        metrics: The keys to check. By default, the main metric. With `model`, a metric stands for its keys.
        tolerance: It fails if it is worse by more than this many points.
        alpha: It fails if it is worse with a paired p below this.
        leaderboard: Where to look for an entry. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets.
        seed: As for `evaluate`. It also decides the order of the rows.
        **options: With `model`, those of `evaluate`: `split`, `variant`, `fold`, `limit`, `sets`, `protocol`,
            `device`, `dtype`, `train`, `workers`, `ray_address`, `engine`, `samples`, `perturb`,
            `refused_as_wrong` and `out`.
    """
    if baseline is None:
        raise InputError("Name the baseline to check against.")
    if run is not None:
        named = {"task": task, "model": model, "seed": seed, **options}
        if given := [f"--{name.replace('_', '-')}" for name, value in named.items() if value is not None]:
            raise InputError(f"Give either a run, or what to evaluate ({listed(given, 20)}), not both.")
        rule = Rule.of(tolerance, alpha)
        return Verdict(rule, _compare_runs(run, Baselines(baseline, leaderboard), metrics, data_dir))
    if not task or model is None:
        raise InputError("Give a run to check, or --task and --model to evaluate.")
    from toolkit.analysis.early_stopping import evaluate_against

    rule = Rule.of(tolerance, alpha, stops_early=True)
    request = EvalRequest.of({**options, "metrics": metrics, "data_dir": data_dir})
    tasks = [task] if isinstance(task, str | Path) else task
    return Verdict(
        rule, evaluate_against(tasks, model, Baselines(baseline, leaderboard), rule, seed, request)
    )


def _compare_runs(
    given: RunLike, baselines: Baselines, metrics: Sequence[str], data_dir: Folder
) -> list[Comparison]:
    runs = [complete_run(source) for source in run_folders(given)]
    found = [
        baselines.find(run.record.task, run.record.split, run.record.fold, run.folder.name) for run in runs
    ]
    # One run that is named answers for its own task. A folder of runs answers for all of the baseline's.
    if not is_run(given) and (left := baselines.others(found)):
        raise ToolkitError(f"There is no verdict: {given} has no run for the baseline's {listed(left, 100)}.")
    comparisons = []
    for baseline, run in zip(found, runs, strict=True):
        refuse_same_folder(run.folder, baseline.folder)
        if isinstance(baseline, Run):
            keys = metrics or gated_keys(baseline.record, run.record)
        else:  # Rescoring an entry on more than is needed could load a model.
            keys = metrics or [run.record.main_metric, *gated_keys(run.record)]
        side = Side.of_run(run, keys)
        old, new = with_distinct_names([baseline_side(baseline, side, keys, data_dir), side])
        comparisons.append(compare_sides(old, new, metrics or gated_keys(old, new)))
    return comparisons
