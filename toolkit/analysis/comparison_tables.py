"""Comparisons as tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from toolkit.analysis.comparison import Change, Comparison
from toolkit.analysis.sides import Side
from toolkit.answers.reading import read_answer
from toolkit.display.tables import SIGNIFICANT, Cell, Table, WarnedCell, official_beside, one_line
from toolkit.scoring.names import readable_names

CHANGE_COLUMNS = ("difference", "95% interval", "p", "fixed", "broken")
_EXCERPT = 100
_ALPHA = 0.05


def change_cells(change: Change) -> list[Cell]:
    return [
        f"{change.delta:+.2f}",
        f"[{change.low:+.2f}, {change.high:+.2f}]",
        "<0.001" if change.p < 0.001 else f"{change.p:.3f}",
        len(change.fixed),
        len(change.broken),
    ]


def score_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    """One for each baseline. Under each metric stand the baseline, then the runs."""
    return [_score_table(group) for group in _by_baseline(comparisons)]


def paper_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    """One for each baseline, with the systems down and the metrics across."""
    return [_paper_table(group) for group in _by_baseline(comparisons)]


def _by_baseline(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    return [list(group) for _, group in groupby(comparisons, lambda each: each.baseline)]


def _paper_table(comparisons: Sequence[Comparison]) -> Table:
    baseline = comparisons[0].baseline
    columns = {key: change for each in comparisons for key, change in each.changes.items()}
    names = readable_names(columns, baseline.metric_references)
    header = [
        key_with_rows(names[key] + " ↓" * change.lower_is_better, change, baseline.rows.count)
        for key, change in columns.items()
    ]
    rows: list[list[Cell]] = [
        [
            _system_cell(baseline),
            *(_figure(each.baseline, each.baseline_official) for each in columns.values()),
        ]
    ]
    rows += [
        [_system_cell(each.run), *(_marked(each.changes.get(key)) for key in columns)] for each in comparisons
    ]
    legend = (
        f"* Differs from {baseline.name} at p < {_ALPHA}, in a two-sided paired test of that score alone."
    )
    return Table(["System", *header], rows, str(baseline.rows), [legend])


def _system_cell(side: Side) -> Cell:
    return WarnedCell(side.name, side.name, side.warnings)


def _marked(change: Change | None) -> Cell:
    return _figure(change.value, change.official, SIGNIFICANT * (change.p < _ALPHA)) if change else None


def _figure(value: float, official: float | None, mark: str = "") -> str:
    return f"{value:.2f}{mark}{official_beside(official)}"


def _score_table(comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Cell]] = []
    baseline = comparisons[0].baseline
    for key in dict.fromkeys(key for comparison in comparisons for key in comparison.changes):
        changes = [(each.run, each.changes[key]) for each in comparisons if key in each.changes]
        name = key_with_rows(key, changes[0][1], baseline.rows.count)
        score = _score_cell(baseline, _figure(changes[0][1].baseline, changes[0][1].baseline_official))
        rows.append([name, baseline.name, score, *[None] * len(CHANGE_COLUMNS)])
        rows += [
            [None, run.name, _score_cell(run, _figure(each.value, each.official)), *change_cells(each)]
            for run, each in changes
        ]
    header, title = ["metric", "run", "score", *CHANGE_COLUMNS], f"{baseline.rows}, against {baseline.name}"
    return Table(header, rows, title, difference_notes(comparisons))


def _score_cell(side: Side, value: float | str) -> Cell:
    return WarnedCell(value, side.name, side.warnings)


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
    rows: list[list[Cell]] = [
        [
            *(each.run.rows.task, each.run.rows.split, key, each.baseline.name, each.run.name),
            *(_score_cell(each.baseline, change.baseline), _score_cell(each.run, change.value)),
            *(change.delta, change.low, change.high, change.p),
            *(len(change.fixed), len(change.broken), change.n, "; ".join(each.differences)),
            *(change.baseline_official, change.official),
        ]
        for each in comparisons
        for key, change in each.changes.items()
    ]
    return Table([*header.split(), "n", "differences", "baseline_official", "official"], rows)


def example_table(comparison: Comparison, key: str, kind: Literal["fixed", "broken"], most: int) -> Table:
    """The rows that changed most, with the gold and the answer that was read from each output."""
    baseline, run = comparison.baseline, comparison.run
    change = comparison.changes[key]
    indices = change.fixed if kind == "fixed" else change.broken
    rows: list[list[Cell]] = []
    for index in indices[:most]:
        position = int(run.statistics.indices.searchsorted(index))
        golds = dict.fromkeys(side.example(position).gold for side in (baseline, run))
        # A perturbed row has a gold of its own.
        gold = ", then ".join(one_line(text, _EXCERPT) for text in golds)
        rows.append([index, gold, _answer(baseline, position), _answer(run, position)])
    count = f"{len(rows):,} of {len(indices):,}" if len(rows) < len(indices) else f"{len(rows):,}"
    title = f"{kind.capitalize()} by {run.name} ({run.rows.task}, {key}): {count}"
    return Table(["row", "gold", "baseline", "run"], rows, title)


def _answer(side: Side, position: int) -> str:
    output = side.output(position)
    answer = read_answer(side.task, side.example(position), output, side.protocol)
    return one_line(f"(no answer) {output}" if answer is None else answer, _EXCERPT)
