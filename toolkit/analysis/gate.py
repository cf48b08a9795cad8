"""Whether a run, or a model, has regressed from its baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.analysis.baselines import baseline_side, gated_keys, partner, refuse_same_folder, rows_of
from toolkit.analysis.comparison import Comparison, compare_sides
from toolkit.analysis.sides import Folder, Side, is_run, run_folders, with_distinct_names
from toolkit.analysis.verdicts import Rule, Verdict
from toolkit.core.errors import InputError, ToolkitError, listed
from toolkit.leaderboard.lookup import entry_tasks
from toolkit.runs.folder import RunLike, complete_run
from toolkit.scoring.sequential import StoppingRule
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
        return Verdict(rule, _compare_runs(run, baseline, metrics, leaderboard, data_dir))
    if not task or model is None:
        raise InputError("Give a run to check, or --task and --model to evaluate.")
    from toolkit.analysis.early_stopping import evaluate_against

    rule = Rule.stopping_early(tolerance, alpha)
    stopping = StoppingRule(rule.tolerance or 0, rule.alpha or 0)
    request = EvalRequest.of({**options, "metrics": metrics, "data_dir": data_dir})
    tasks = [task] if isinstance(task, str | Path) else task
    return Verdict(rule, evaluate_against(tasks, model, baseline, stopping, seed, request, leaderboard))


def _compare_runs(
    run: RunLike, baseline: RunLike, metrics: Sequence[str], leaderboard: Folder, data_dir: Folder
) -> list[Comparison]:
    runs, sources = [complete_run(source) for source in run_folders(run)], run_folders(baseline)
    # One run that is named answers for its own task. A folder of runs answers for all of the baseline's.
    is_folder = not is_run(run)
    pairs = []
    if is_run(sources[0]):
        baselines = [complete_run(source) for source in sources]
        partners = [partner(baselines, rows_of(each.record), baseline, each.folder.name) for each in runs]
        if is_folder:
            met = {each.folder for each in partners}
            left = [f"{each.record.task} ({each.folder})" for each in baselines if each.folder not in met]
            _require_none_left(run, left)
        for before, after in zip(partners, runs, strict=True):
            refuse_same_folder(after.folder, before.folder)
            keys = metrics or gated_keys(before.record, after.record)
            side = Side.of_run(after, keys)
            pairs.append([baseline_side(before, keys, side), side])
    else:
        if is_folder:
            tasks = entry_tasks(str(baseline), leaderboard) - {each.record.task for each in runs}
            _require_none_left(run, sorted(tasks))
        for after in runs:
            # Rescoring an entry on more than is needed could load a model.
            keys = metrics or [after.record.main_metric, *gated_keys(after.record)]
            side = Side.of_run(after, keys)
            pairs.append([Side.of_entry(str(baseline), side, keys, leaderboard, data_dir), side])
    named = map(with_distinct_names, pairs)
    return [compare_sides(old, new, metrics or gated_keys(old, new)) for old, new in named]


def _require_none_left(run: RunLike, unmatched: Sequence[str]) -> None:
    if unmatched:
        raise ToolkitError(
            f"There is no verdict: {run} has no run for the baseline's {listed(unmatched, 100)}."
        )
