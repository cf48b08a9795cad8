"""Comparisons as tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from toolkit.analysis.comparison import Change, Comparison
from toolkit.analysis.tables import Cell, Table, one_line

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
    baseline = comparisons[0].baseline
    for key in dict.fromkeys(key for comparison in comparisons for key in comparison.changes):
        rows.append([key, baseline.name, baseline.statistics.value(key), *[None] * len(CHANGE_COLUMNS)])
        rows += [
            [None, comparison.run.name, change.value, *change_cells(change)]
            for comparison in comparisons
            if (change := comparison.changes.get(key))
        ]
    return Table(
        ["metric", "run", "score", *CHANGE_COLUMNS], rows, f"{baseline.rows}, against {baseline.name}"
    )


def flat_table(comparisons: Sequence[Comparison]) -> Table:
    """One value in each cell, for a spreadsheet."""
    header = "task split metric baseline run baseline_score score difference low high p fixed broken"
    rows: list[list[Cell]] = [
        [
            *(each.run.rows.task, each.run.rows.split, key, each.baseline.name, each.run.name),
            *(change.baseline, change.value, change.delta, change.low, change.high, change.p),
            *(len(change.fixed), len(change.broken)),
        ]
        for each in comparisons
        for key, change in each.changes.items()
    ]
    return Table(header.split(), rows)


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
