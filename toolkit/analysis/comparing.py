"""`compare` and `check` over run folders, folders of runs and leaderboard entries alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolkit.analysis.comparison import Comparison, compare_results
from toolkit.analysis.entries import entry_result, entry_tasks, find_entry
from toolkit.analysis.gate import Rule, Verdict, compare_for_gate, gated_keys
from toolkit.analysis.results import Result, with_distinct_names
from toolkit.core.errors import InputError, ToolkitError, listed
from toolkit.leaderboard.submission import RECORD_FILE, Submission
from toolkit.runs.folder import EXAMPLES, Run, RunLike, complete_run
from toolkit.runs.folder import RECORD as RUN_FILE


def compare(
    *runs: RunLike,
    metrics: Sequence[str] = (),
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> list[Comparison]:
    """Compare each run with the first. Runs from a folder of runs are compared task by task."""
    sources = [_sources(run) for run in runs]
    flat = [source for found in sources for source in found]
    opened = {
        place: Result.of_run(complete_run(source), metrics or None)
        for place, source in enumerate(flat)
        if _is_run(source)
    }
    if not opened:
        raise InputError(f"Give at least one run folder: {', '.join(map(str, runs))} holds no {RUN_FILE}.")
    like = next(iter(opened.values()))
    keys = metrics or list(like.scores.metrics)
    results = [
        opened.get(place) or _open_entry(str(source), like, keys, leaderboard, data_dir)
        for place, source in enumerate(flat)
    ]
    by_task = any(len(found) > 1 for found in sources)
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        groups[(result.rows.task, result.rows.split, result.rows.fold) if by_task else None].append(result)
    if lone := next((group[0] for group in groups.values() if len(group) == 1), None):
        raise InputError(
            f"There is nothing to compare {lone.path} with: give two or more runs on {lone.rows}."
        )
    return [comparison for group in groups.values() for comparison in _against_first(group, metrics)]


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
    """Whether a run has regressed. Of a folder of runs, each meets the baseline of its task."""
    rule = Rule.of(tolerance, alpha)
    runs, sources = [complete_run(source) for source in _sources(run)], _sources(baseline)
    # One run that is named answers for its own task. A folder of runs answers for all of the baseline's.
    is_folder = not _is_run(run)
    pairs = []
    if _is_run(sources[0]):
        baselines = [complete_run(source) for source in sources]
        partners = _partners(runs, baselines, str(baseline))
        if is_folder:
            met = {partner.folder for partner in partners}
            _require_none_left(
                run, [f"{b.record.task} ({b.folder})" for b in baselines if b.folder not in met]
            )
        for before, after in zip(partners, runs, strict=True):
            keys = metrics or gated_keys(before.record, after.record)
            pairs.append([Result.of_run(before, keys), Result.of_run(after, keys)])
    else:
        if is_folder:
            left = entry_tasks(str(baseline), leaderboard) - {each.record.task for each in runs}
            _require_none_left(run, sorted(left))
        for after in runs:
            # Rescoring an entry on more than is needed could load a model.
            keys = metrics or [after.record.main_metric, *gated_keys(after.record)]
            result = Result.of_run(after, keys)
            pairs.append([_open_entry(str(baseline), result, keys, leaderboard, data_dir), result])
    return Verdict(
        rule, [compare_for_gate(old, new, metrics) for old, new in map(with_distinct_names, pairs)]
    )


def _require_none_left(run: RunLike, unmatched: Sequence[str]) -> None:
    if unmatched:
        raise ToolkitError(
            f"There is no verdict: {run} has no run for the baseline's {listed(unmatched, 100)}."
        )


def _against_first(results: Sequence[Result], metrics: Sequence[str]) -> Iterator[Comparison]:
    baseline, *others = with_distinct_names(results)
    return (compare_results(baseline, other, metrics) for other in others)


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


def _sources(reference: RunLike) -> list[RunLike]:
    """A run that has lost its record counts too, so that it is not passed over."""
    if _is_run(reference):
        return [reference]
    files = [file for name in (RUN_FILE, EXAMPLES) for file in Path(str(reference)).glob(f"*/{name}")]
    return [*sorted({file.parent for file in files})] or [reference]


def _is_run(reference: RunLike) -> bool:
    if isinstance(reference, Run) or Path(reference).name == RUN_FILE:
        return True
    return Path(reference, RUN_FILE).exists() or Path(reference, EXAMPLES).exists()


def _open_entry(
    reference: str,
    like: Result,
    keys: Sequence[str],
    leaderboard: Path | str | None,
    data_dir: Path | str | None,
) -> Result:
    is_folder = (Path(reference) / RECORD_FILE).exists()
    submission = Submission.read(Path(reference)) if is_folder else find_entry(reference, like, leaderboard)
    return entry_result(submission, like, keys, Path(data_dir) if data_dir else None)
