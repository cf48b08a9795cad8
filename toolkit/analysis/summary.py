"""What a finished evaluation shows: one run's scores, or several side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

from toolkit.analysis.tables import Cell, Table
from toolkit.runs.folder import Run
from toolkit.specs.task import Group


def run_document(run: Run) -> dict[str, Any]:
    record, scores = run.record, run.record.scores
    named = {
        "task",
        "variant",
        "split",
        "fold",
        "limit",
        "n",
        "system",
        "seed",
        "protocol",
        "overlap",
        "data",
    }
    return {
        **record.model_dump(mode="json", include=named),
        **scores.model_dump(mode="json", include={"metrics", "missing", "notes"}),
        "counts": _counts(run),
        **({"timing": record.timing} if record.source == "eval" else {}),
        "folder": str(run.folder),
    }


def score_table(run: Run) -> Table:
    record = run.record
    rows: list[list[Cell]] = [
        [key, score.value, f"[{score.low:.2f}, {score.high:.2f}]"] for key, score in run.metrics.items()
    ]
    rows += [[name, "missing", None] for name in record.scores.missing]
    variant = "" if record.variant == "default" else f" ({record.variant})"
    return Table(
        ["metric", "score", "95% interval"], rows, f"{record.system} on {record.task}{variant}, {_rows(run)}"
    )


def counts_line(run: Run) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in _counts(run).items())


def warnings(run: Run) -> Iterator[str]:
    record = run.record
    yield from (f"{name} is missing: {cause}" for name, cause in record.scores.missing.items())
    if record.data.official is False:
        yield f"The data is not the official {record.split} split: do not compare with published scores."
    if record.overlap.contaminated:
        yield f"Contaminated: the model was trained on {record.overlap.rows:,} of the scored rows."
    elif record.overlap.rows:
        yield f"The task's own training rows repeat {record.overlap.rows:,} of the scored rows."
    if 2 * record.scores.unreadable_answers > record.n:
        yield f"Most outputs have no readable answer. `toolkit report {run.folder}` shows them."
    yield from record.scores.notes


def overall_scores(runs: Sequence[Run], groups: Sequence[Group]) -> list[dict[str, Any]]:
    """The mean of a group's main metrics, for each system and seed that has every one of them."""
    overall = []
    for group in groups:
        members: dict[tuple[str, int | None], list[Run]] = defaultdict(list)
        for run in runs:
            if run.record.task in group.tasks and run.record.main_metric in run.metrics:
                members[run.record.system, run.record.seed].append(run)
        overall += [
            {
                "group": group.name,
                "system": system,
                "seed": seed,
                "value": fmean(run.metrics[run.record.main_metric].value for run in found),
                "limited": any(run.record.limit or run.record.fold for run in found),
            }
            for (system, seed), found in members.items()
            if {run.record.task for run in found} == set(group.tasks)
        ]
    return overall


def overview_table(runs: Sequence[Run], groups: Sequence[Group]) -> Table:
    """A row for each system and a column for each task. Several seeds give a mean and a deviation."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    intervals: dict[tuple[str, str], str] = {}
    columns: dict[str, None] = {}
    for run in runs:
        record = run.record
        key = (
            record.main_metric
            if record.main_metric in run.metrics
            else next(iter(run.metrics), record.main_metric)
        )
        column = f"{record.task} {key} ({_rows(run)})"
        columns[column] = None
        scored = cells[record.system][column]
        if score := run.metrics.get(key):
            scored.append(score.value)
            intervals[record.system, column] = f" [{score.low:.2f}, {score.high:.2f}]"
    for overall in overall_scores(runs, groups):
        column = f"{overall['group']} overall{' (limited)' if overall['limited'] else ''}"
        columns[column] = None
        cells[overall["system"]][column].append(overall["value"])

    def cell(system: str, column: str) -> Cell:
        if len(values := cells[system][column]) > 1:
            return f"{fmean(values):.2f} ± {stdev(values):.2f}"
        return f"{values[0]:.2f}{intervals.get((system, column), '')}" if values else None

    if len(columns) > len(cells):  # The longer side goes down the page.
        return Table(
            ["task", *cells], [[column, *(cell(system, column) for system in cells)] for column in columns]
        )
    return Table(
        ["system", *columns], [[system, *(cell(system, column) for column in columns)] for system in cells]
    )


def _rows(run: Run) -> str:
    record = run.record
    fold = f" fold {record.fold}" if record.fold else ""
    rows = f"limited to {record.n:,} of {record.data.rows:,} rows" if record.limit else f"{record.n:,} rows"
    return f"{record.split}{fold}, {rows}"


def _counts(run: Run) -> dict[str, int]:
    return run.record.counts | {"unreadable_answers": run.record.scores.unreadable_answers}
