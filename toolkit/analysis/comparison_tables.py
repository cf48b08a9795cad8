"""Comparisons as tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from toolkit.analysis.comparison import Change, Comparison
from toolkit.analysis.tables import Cell, Subject, Table, one_line

CHANGE_COLUMNS = ("difference", "95% interval", "p", "fixed", "broken")
_EXCERPT = 100


def change_cells(change: Change) -> list[Cell]:
    return [
        f"{change.delta:+.2f}",
        f"[{change.low:+.2f}, {change.high:+.2f}]",
        p_text(change.p),
        len(change.fixed),
        len(change.broken),
    ]


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def score_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    """One for each baseline. Under each metric stand the baseline, then the runs."""
    return [_score_table(list(group)) for _, group in groupby(comparisons, lambda each: each.baseline)]


def _score_table(comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = []
    subjects = []
    baseline = comparisons[0].baseline
    for key in dict.fromkeys(key for comparison in comparisons for key in comparison.changes):
        changes = [(each.run, each.changes[key]) for each in comparisons if key in each.changes]
        for row, result in enumerate([baseline, *(run for run, _ in changes)], len(rows)):
            subjects.append(Subject(row, 2, result.name, result.warnings))
        name = key_with_rows(key, changes[0][1], baseline.rows.count)
        rows.append([name, baseline.name, baseline.statistics.value(key), *[None] * len(CHANGE_COLUMNS)])
        rows += [[None, run.name, change.value, *change_cells(change)] for run, change in changes]
    header, title = ["metric", "run", "score", *CHANGE_COLUMNS], f"{baseline.rows}, against {baseline.name}"
    return Table(header, rows, title, subjects, difference_notes(comparisons))


def key_with_rows(key: str, change: Change, rows: int) -> str:
    return key if change.n in (None, rows) else f"{key} (n={change.n:,})"


def difference_notes(comparisons: Sequence[Comparison]) -> list[str]:
    return [
        f"{each.run.name} differs from {each.baseline.name} on {each.run.rows.task}: {'; '.join(found)}."
        for each in comparisons
        if (found := each.differences)
    ]


def flat_table(comparisons: Sequence[Comparison]) -> Table:
    """One value in each cell, for a spreadsheet."""
    header = "task split metric baseline run baseline_score score difference low high p fixed broken"
    lines = [(each, key, change) for each in comparisons for key, change in each.changes.items()]
    rows: list[list[Cell]] = [
        [
            *(each.run.rows.task, each.run.rows.split, key, each.baseline.name, each.run.name),
            *(change.baseline, change.value, change.delta, change.low, change.high, change.p),
            *(len(change.fixed), len(change.broken), change.n, "; ".join(each.differences)),
        ]
        for each, key, change in lines
    ]
    subjects = [
        Subject(row, column, result.name, result.warnings)
        for row, (each, _, _) in enumerate(lines)
        for column, result in ((5, each.baseline), (6, each.run))
    ]
    return Table([*header.split(), "n", "differences"], rows, subjects=subjects)


def example_table(comparison: Comparison, key: str, kind: Literal["fixed", "broken"], most: int) -> Table:
    """The rows that changed most, with the gold and both outputs."""
    change = comparison.changes[key]
    indices = change.fixed if kind == "fixed" else change.broken
    rows: list[list[Cell]] = []
    for index in indices[:most]:
        position = int(comparison.run.statistics.indices.searchsorted(index))
        texts = (
            comparison.run.gold(position),
            comparison.baseline.output(position),
            comparison.run.output(position),
        )
        rows.append([index, *(one_line(text, _EXCERPT) for text in texts)])
    count = f"{len(rows):,} of {len(indices):,}" if len(rows) < len(indices) else f"{len(rows):,}"
    title = f"{kind.capitalize()} by {comparison.run.name} ({comparison.run.rows.task}, {key}): {count}"
    return Table(["row", "gold", "baseline", "run"], rows, title)
