"""Comparisons as tables."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from toolkit.analysis.comparison import Change, Comparison
from toolkit.analysis.sides import Side
from toolkit.answers.reading import read_answer
from toolkit.core.console import one_line
from toolkit.display import Format
from toolkit.display.tables import SIGNIFICANT, Cell, Table, WarnedCell, score_text
from toolkit.scoring.names import readable_names

CHANGE_COLUMNS = ("difference", "95% interval", "p", "fixed", "broken")
_EXCERPT = 100
_ALPHA = 0.05
_OFFICIAL = "(official)"


def change_cells(change: Change) -> list[Cell]:
    return [
        f"{change.delta:+.2f}",
        f"[{change.low:+.2f}, {change.high:+.2f}]",
        "<0.001" if change.p < 0.001 else f"{change.p:.3f}",
        len(change.fixed),
        len(change.broken),
    ]


def comparison_tables(comparisons: Sequence[Comparison], style: Format, examples: int) -> list[Table]:
    """One for each baseline. On a screen, so many of the fixed and broken `examples` follow."""
    if style == "csv":
        return [_flat_table(comparisons)]
    groups = [list(group) for _, group in groupby(comparisons, lambda each: each.baseline)]
    if style == "latex":
        return list(map(_paper_table, groups))
    changed = (
        example_table(each, next(iter(each.changes)), kind, examples)
        for each in comparisons
        for kind in ("fixed", "broken")
    )
    return [*map(_score_table, groups), *(table for table in changed if table.rows)]


def _paper_table(comparisons: Sequence[Comparison]) -> Table:
    """With the systems down and the metrics across."""
    baseline = comparisons[0].baseline
    columns = {key: change for each in comparisons for key, change in each.changes.items()}
    names = readable_names(columns, baseline.metric_references)
    header = [
        key_with_rows(names[key] + " ↓" * change.lower_is_better, change, baseline.rows.count)
        for key, change in columns.items()
    ]
    rows = _system_rows(baseline, [(each.baseline, each.baseline_official) for each in columns.values()])
    for each in comparisons:
        rows += _system_rows(each.run, [_marked(each.changes.get(key)) for key in columns])
    notes = [
        f"* Differs from {baseline.name} at p < {_ALPHA}, in a two-sided paired test of that score alone."
    ]
    if len(rows) > 1 + len(comparisons):
        notes.append(f"{_OFFICIAL}: by the benchmark's own scoring rules, where they give another figure.")
    return Table(["System", *header], rows, str(baseline.rows), notes)


def _system_rows(side: Side, scores: Sequence[tuple[Cell, float | None]]) -> list[list[Cell]]:
    """Any official figures get a row of their own, so that the digits of a column stay in line."""
    ours, official = zip(*scores, strict=True)
    rows = [[score_cell(side, side.name), *ours], [_OFFICIAL, *official]]
    return rows if any(value is not None for value in official) else rows[:1]


def _marked(change: Change | None) -> tuple[Cell, float | None]:
    if change is None:
        return None, None
    return f"{change.value:.2f}{SIGNIFICANT * (change.p < _ALPHA)}", change.official


def _score_table(comparisons: Sequence[Comparison]) -> Table:
    """Under each metric stand the baseline, then the runs."""
    rows: list[list[Cell]] = []
    baseline = comparisons[0].baseline
    for key in dict.fromkeys(key for comparison in comparisons for key in comparison.changes):
        changes = [(each.run, each.changes[key]) for each in comparisons if key in each.changes]
        name = key_with_rows(key, changes[0][1], baseline.rows.count)
        score = score_cell(baseline, score_text(changes[0][1].baseline, changes[0][1].baseline_official))
        rows.append([name, baseline.name, score, *[None] * len(CHANGE_COLUMNS)])
        rows += [
            [None, run.name, score_cell(run, score_text(each.value, each.official)), *change_cells(each)]
            for run, each in changes
        ]
    header, title = ["metric", "run", "score", *CHANGE_COLUMNS], f"{baseline.rows}, against {baseline.name}"
    return Table(header, rows, title, comparison_notes(comparisons))


def score_cell(side: Side, value: float | str, subject: str = "") -> Cell:
    """With the warnings that concern it. That another metric is missing casts no doubt on this one."""
    warnings = [warning for warning in side.warnings if warning.kind != "missing_metric"]
    return WarnedCell(value, subject or side.name, warnings)


def key_with_rows(key: str, change: Change, rows: int) -> str:
    return key if change.n in (None, rows) else f"{key} (n={change.n:,})"


def comparison_notes(comparisons: Sequence[Comparison]) -> list[str]:
    """What the sides differ in, and the metrics that either lacks."""
    differences = [
        f"{each.run.name} differs from {each.baseline.name} on {each.run.rows.task}: {'; '.join(found)}."
        for each in comparisons
        if (found := each.differences)
    ]
    missing = (
        f"{side.name} has no score for {', '.join(side.scores.missing)} on {side.rows.task}."
        for each in comparisons
        for side in (each.baseline, each.run)
        if side.scores.missing
    )
    return [*differences, *dict.fromkeys(missing)]


def _flat_table(comparisons: Sequence[Comparison]) -> Table:
    """One value in each cell, for a spreadsheet."""
    header = "task split metric baseline run baseline_score score difference low high p fixed broken"
    rows: list[list[Cell]] = [
        [
            *(each.run.rows.task, each.run.rows.split, key, each.baseline.name, each.run.name),
            WarnedCell(change.baseline, each.baseline.name, each.baseline.warnings),
            WarnedCell(change.value, each.run.name, each.run.warnings),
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
        golds = dict.fromkeys(side.examples[position].gold for side in (baseline, run))
        # A perturbed row has a gold of its own.
        gold = ", then ".join(one_line(text, _EXCERPT) for text in golds)
        rows.append([index, gold, _answer(baseline, position), _answer(run, position)])
    count = f"{len(rows):,} of {len(indices):,}" if len(rows) < len(indices) else f"{len(rows):,}"
    title = f"{kind.capitalize()} by {run.name} ({run.rows.task}, {key}): {count}"
    return Table(["row", "gold", "baseline", "run"], rows, title)


def _answer(side: Side, position: int) -> str:
    if side.outputs is None:
        return "(not kept)"
    output = side.outputs[position]
    answer = read_answer(side.task, side.examples[position], output, side.protocol)
    return one_line(f"(no answer) {output}" if answer is None else answer, _EXCERPT)
