"""What a finished evaluation shows: one run's scores, or several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from toolkit.display.tables import Cell, Table, WarnedCell, score_text
from toolkit.runs.folder import Run
from toolkit.runs.record import RunWarning
from toolkit.scoring.metrics.votes import votes_behind
from toolkit.scoring.scores import Score, official_mean
from toolkit.specs.task import Group


def run_document(run: Run) -> dict[str, Any]:
    record, scores = run.record, run.record.scores
    named = "task variant split fold limit n system seed protocol overlap data"
    return {
        **record.model_dump(mode="json", include=set(named.split())),
        **scores.model_dump(mode="json", include={"metrics", "missing", "notes", "samples"}),
        "warnings": [warning.model_dump() for warning in run.warnings()],
        "counts": _counts(run),
        **({"timing": record.timing} if record.source == "eval" else {}),
        "folder": str(run.folder),
    }


def score_table(run: Run) -> Table:
    record = run.record
    cell = partial(WarnedCell, subject=record.system, warnings=run.warnings())
    header = ["metric", "score", "95% interval", "rows", "official"]
    rows: list[list[Cell]] = [
        [key, cell(score.value), _interval(score), score.n, score.official]
        for key, score in run.metrics.items()
    ]
    rows += [[name, cell("missing"), None, None, None] for name in record.scores.missing]
    has_fewer_rows = any(_fewer_rows(run, key) for key in run.metrics)
    shown = [True, True, True, has_fewer_rows, any(row[-1] is not None for row in rows)]
    variant = "" if record.variant == "default" else f" ({record.variant})"
    title = f"{record.system} on {record.task}{variant}, {_rows(run)}"
    return Table([*compress(header, shown)], [[*compress(row, shown)] for row in rows], title)


def counts_line(run: Run) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in _counts(run).items())


def _interval(score: Score) -> str:
    return f"[{score.low:.2f}, {score.high:.2f}]"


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
        for (system, variant, seed), found in members.items():
            if {run.record.task for run in found} == set(group.tasks):
                named = {"group": group.name, "system": system} | ({"variant": variant} if variant else {})
                overall.append({**named, "seed": seed, **_mean_of(found)})
    return overall


def _mean_of(runs: Sequence[Run]) -> dict[str, Any]:
    scores = [run.metrics[run.record.main_metric] for run in runs]
    official = official_mean([(score.value, score.official) for score in scores])
    return {
        "value": fmean(score.value for score in scores),
        **({} if official is None else {"official": official}),
        "limited": any(run.record.limit or run.record.fold for run in runs),
        "warnings": [each.in_group(run.record.task).model_dump() for run in runs for each in run.warnings()],
    }


@dataclass
class _Repeats:
    """A system's scores on one task or group: for each seed, ours and any official one."""

    subject: str
    figures: list[tuple[float, float | None]] = field(default_factory=list)
    interval: str = ""
    fewer_rows: list[int] = field(default_factory=list)
    warnings: list[RunWarning] = field(default_factory=list)

    def cell(self) -> Cell:
        values = [value for value, _ in self.figures]
        spread = f" ± {stdev(values):.2f}" if len(values) > 1 else self.interval
        rows = f" (n={min(self.fewer_rows):,})" if self.fewer_rows else ""
        text = score_text(fmean(values), official_mean(self.figures), spread + rows) if values else None
        return WarnedCell(text, self.subject, list(dict.fromkeys(self.warnings)))


def overview_table(runs: Sequence[Run], groups: Sequence[Group]) -> Table:
    """A row for each system and a column for each task. Several seeds give a mean and a deviation."""
    found: dict[tuple[str, str], _Repeats] = {}
    variants = _compared_variants(runs)
    for run in runs:
        record, main = run.record, run.record.main_metric
        system = _label(record.system, variants[run.folder])
        leading = main if main in run.metrics else next(iter(run.metrics), main)
        for key in [leading, *filter(votes_behind, run.metrics)]:
            column = f"{record.task} {key} ({_rows(run)})"
            repeats = found.setdefault((system, column), _Repeats(f"{system} on {record.task}"))
            repeats.warnings += run.warnings()
            if score := run.metrics.get(key):
                repeats.figures.append((score.value, score.official))
                repeats.interval = f" {_interval(score)}"
                repeats.fewer_rows += filter(None, [_fewer_rows(run, key)])
    for overall in overall_scores(runs, groups):
        system, name = _label(overall["system"], overall.get("variant")), f"{overall['group']} overall"
        column = f"{name} (limited)" if overall["limited"] else name
        repeats = found.setdefault((system, column), _Repeats(f"{system} on {name}"))
        repeats.figures.append((overall["value"], overall.get("official")))
        repeats.warnings += (RunWarning(**warning) for warning in overall["warnings"])

    cells = {pair: repeats.cell() for pair, repeats in found.items()}
    systems, columns = (dict.fromkeys(pair[side] for pair in cells) for side in (0, 1))
    if len(columns) > len(systems):  # The longer side goes down the page.
        rows = [[column, *(cells.get((system, column)) for system in systems)] for column in columns]
        return Table(["task", *systems], rows)
    rows = [[system, *(cells.get((system, column)) for column in columns)] for system in systems]
    return Table(["system", *columns], rows)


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
    samples = f", {record.scores.samples} samples each" if record.scores.samples > 1 else ""
    return f"{record.split}{fold}, {rows}{samples}{protocol}"


def _counts(run: Run) -> dict[str, int]:
    return run.record.counts | {"unreadable_answers": run.record.scores.unreadable_answers}
