"""`compare` and `check` over run folders, folders of runs and leaderboard entries alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolkit.analysis.comparison import Comparison, compare_results
from toolkit.analysis.gate import Rule, Verdict, compare_for_gate
from toolkit.analysis.results import Result, RunLike, complete_run, with_distinct_names
from toolkit.core.errors import InputError
from toolkit.leaderboard.entries import entry_result, find_entry
from toolkit.leaderboard.submission import RECORD_FILE, Submission
from toolkit.runs.folder import RECORD as RUN_FILE
from toolkit.runs.folder import Run


def compare(
    *runs: RunLike,
    metrics: Sequence[str] = (),
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> list[Comparison]:
    """Compare each run with the first. Runs from a folder of runs are compared task by task."""
    sources = [_sources(run) for run in runs]
    flat = [source for found in sources for source in found]
    opened = {place: _open_run(source) for place, source in enumerate(flat) if _is_run(source)}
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
        groups[_rows_of(result) if by_task else None].append(result)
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
    results = [_open_run(source) for source in _sources(run)]
    sources = _sources(baseline)
    if _is_run(sources[0]):
        baselines = _partners(results, [*map(_open_run, sources)], str(baseline))
    else:
        baselines = [
            _open_entry(str(baseline), result, metrics or _gated_keys(result), leaderboard, data_dir)
            for result in results
        ]
    pairs = (with_distinct_names(pair) for pair in zip(baselines, results, strict=True))
    return Verdict(rule, [compare_for_gate(before, after, metrics) for before, after in pairs])


def _against_first(results: Sequence[Result], metrics: Sequence[str]) -> Iterator[Comparison]:
    baseline, *others = with_distinct_names(results)
    return (compare_results(baseline, other, metrics) for other in others)


def _partners(results: Sequence[Result], baselines: Sequence[Result], place: str) -> list[Result]:
    if len(baselines) == 1:
        return [baselines[0]] * len(results)
    partners = []
    for result in results:
        found = [baseline for baseline in baselines if _rows_of(baseline) == _rows_of(result)]
        namesakes = [baseline for baseline in found if baseline.path.name == result.path.name]
        if len(namesakes or found) != 1:
            raise InputError(f"{place} holds {len(found)} runs on {result.rows}, where one is needed.")
        partners += namesakes or found
    return partners


def _gated_keys(result: Result) -> list[str]:
    """Rescoring an entry on more than is needed could load a model."""
    return [
        result.main_metric,
        *(() if result.main_metric in result.scores.metrics else result.scores.metrics),
    ]


def _rows_of(result: Result) -> object:
    return result.rows.task, result.rows.split, result.rows.fold


def _sources(reference: RunLike) -> list[RunLike]:
    if _is_run(reference):
        return [reference]
    inside = sorted(Path(str(reference)).glob(f"*/{RUN_FILE}"))
    return [file.parent for file in inside] if inside else [reference]


def _is_run(reference: RunLike) -> bool:
    return (
        isinstance(reference, Run) or Path(reference).name == RUN_FILE or Path(reference, RUN_FILE).exists()
    )


def _open_run(source: RunLike) -> Result:
    return Result.of_run(complete_run(source))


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
