"""What a finished evaluation shows: one run's scores, or several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from toolkit.analysis.tables import Cell, Subject, Table
from toolkit.runs.folder import Run
from toolkit.runs.record import RunWarning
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
        "warnings": [warning.model_dump() for warning in run.warnings()],
        "counts": _counts(run),
        **({"timing": record.timing} if record.source == "eval" else {}),
        "folder": str(run.folder),
    }


def score_table(run: Run) -> Table:
    record = run.record
    header = ["metric", "score", "95% interval", "rows"]
    rows: list[list[Cell]] = [
        [key, score.value, f"[{score.low:.2f}, {score.high:.2f}]", score.n]
        for key, score in run.metrics.items()
    ]
    rows += [[name, "missing", None, None] for name in record.scores.missing]
    width = len(header) if any(_fewer_rows(run, key) for key in run.metrics) else -1
    variant = "" if record.variant == "default" else f" ({record.variant})"
    return Table(
        header[:width],
        [row[:width] for row in rows],
        f"{record.system} on {record.task}{variant}, {_rows(run)}",
        [Subject(row, 1, record.system, run.warnings()) for row in range(len(rows))],
    )


def counts_line(run: Run) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in _counts(run).items())


def warnings(run: Run) -> list[str]:
    return [warning.message for warning in run.warnings()]


def _fewer_rows(run: Run, key: str) -> int | None:
    rows = run.metrics[key].n
    return rows if rows != run.record.n else None


def overall_scores(runs: Sequence[Run], groups: Sequence[Group]) -> list[dict[str, Any]]:
    """The mean of a group's main metrics, for each system and seed that has every one of them."""
    overall, variants = [], _compared_variants(runs)
    for group in groups:
        members: dict[tuple[str, str | None, int | None], list[Run]] = defaultdict(list)
        for run in runs:
            if run.record.task in group.tasks and run.record.main_metric in run.metrics:
                members[run.record.system, variants[run.folder], run.record.seed].append(run)
        overall += [
            {
                "group": group.name,
                "system": system,
                **({"variant": variant} if variant else {}),
                "seed": seed,
                "value": fmean(run.metrics[run.record.main_metric].value for run in found),
                "limited": any(run.record.limit or run.record.fold for run in found),
                "warnings": [
                    {"kind": warning.kind, "message": f"{run.record.task}: {warning.message}"}
                    for run in found
                    for warning in run.warnings()
                ],
            }
            for (system, variant, seed), found in members.items()
            if {run.record.task for run in found} == set(group.tasks)
        ]
    return overall


def overview_table(runs: Sequence[Run], groups: Sequence[Group]) -> Table:
    """A row for each system and a column for each task. Several seeds give a mean and a deviation."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    intervals: dict[tuple[str, str], str] = {}
    warned: dict[tuple[str, str], list[RunWarning]] = defaultdict(list)
    counts: dict[tuple[str, str], list[int]] = defaultdict(list)
    columns: dict[str, str] = {}
    variants = _compared_variants(runs)
    for run in runs:
        record = run.record
        system = _label(record.system, variants[run.folder])
        key = (
            record.main_metric
            if record.main_metric in run.metrics
            else next(iter(run.metrics), record.main_metric)
        )
        column = f"{record.task} {key} ({_rows(run)})"
        columns[column] = record.task
        warned[system, column] += run.warnings()
        scored = cells[system][column]
        if score := run.metrics.get(key):
            scored.append(score.value)
            intervals[system, column] = f" [{score.low:.2f}, {score.high:.2f}]"
            counts[system, column] += filter(None, [_fewer_rows(run, key)])
    for overall in overall_scores(runs, groups):
        column = f"{overall['group']} overall{' (limited)' if overall['limited'] else ''}"
        columns[column] = f"{overall['group']} overall"
        system = _label(overall["system"], overall.get("variant"))
        cells[system][column].append(overall["value"])
        warned[system, column] += (RunWarning(**warning) for warning in overall["warnings"])

    def cell(system: str, column: str) -> Cell:
        rows = f" (n={min(fewer):,})" if (fewer := counts[system, column]) else ""
        if len(values := cells[system][column]) > 1:
            return f"{fmean(values):.2f} ± {stdev(values):.2f}{rows}"
        return f"{values[0]:.2f}{intervals.get((system, column), '')}{rows}" if values else None

    if len(columns) > len(cells):  # The longer side goes down the page.
        header, grid = ["task", *cells], {column: [(each, column) for each in cells] for column in columns}
    else:
        header, grid = (
            ["system", *columns],
            {system: [(system, each) for each in columns] for system in cells},
        )
    subjects = [
        Subject(row, place, f"{system} on {columns[column]}", list(dict.fromkeys(warned[system, column])))
        for row, pairs in enumerate(grid.values())
        for place, (system, column) in enumerate(pairs, 1)
        if (system, column) in warned
    ]
    return Table(
        header, [[name, *(cell(*pair) for pair in pairs)] for name, pairs in grid.items()], "", subjects
    )


def _compared_variants(runs: Sequence[Run]) -> dict[Path, str | None]:
    """Each run's variant, by its folder, if its system ran the task in another variant too."""
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        seen[run.record.system, run.record.task].add(run.record.variant)
    return {
        run.folder: run.record.variant if len(seen[run.record.system, run.record.task]) > 1 else None
        for run in runs
    }


def _label(system: str, variant: str | None) -> str:
    return f"{system} ({variant})" if variant else system


def _rows(run: Run) -> str:
    record = run.record
    fold = f" fold {record.fold}" if record.fold else ""
    rows = f"limited to {record.n:,} of {record.data.rows:,} rows" if record.limit else f"{record.n:,} rows"
    protocol = "" if record.protocol == "default" else f", {record.protocol} protocol"
    return f"{record.split}{fold}, {rows}{protocol}"


def _counts(run: Run) -> dict[str, int]:
    return run.record.counts | {"unreadable_answers": run.record.scores.unreadable_answers}
