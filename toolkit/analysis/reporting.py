"""One HTML file that shows a run, or two side by side: scores, errors, breakdowns and every example."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkit.analysis.breakdowns import UNREADABLE, score_slice
from toolkit.analysis.comparison import Comparison, compare_sides
from toolkit.analysis.explaining import EVENTS, ExplainedRun, Explanation
from toolkit.analysis.sides import Folder, Side, is_run, with_distinct_names
from toolkit.answers.interface import OutlineLine
from toolkit.answers.marks import MarkKind
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.core.redaction import public, public_command
from toolkit.data.templates import render, variables
from toolkit.display.pages import write_page
from toolkit.leaderboard.lookup import find_entry
from toolkit.runs.folder import RECORD, Run, RunLike, complete_run
from toolkit.runs.rescoring import up_to_date
from toolkit.specs.task import Task


def report(
    run: RunLike,
    out: Path | str | None = None,
    *,
    baseline: RunLike | None = None,
    metrics: Sequence[str] = (),
    leaderboard: Folder = None,
    data_dir: Folder = None,
) -> Path:
    """Write the report, and return its path.

    Args:
        run: A complete run, or its folder.
        out: The HTML file to write. By default report.html in the run's folder, or comparison.html there.
        baseline: A run on the same rows, to show beside it. One of the two may be a leaderboard entry.
        metrics: The keys to show, of which the first leads. By default all, led by the main metric.
        leaderboard: Where to look for an entry. By default, ./leaderboard laid over the packaged one.
        data_dir: Where to look first for the outputs that an entry links to.
    """
    if out and Path(out, RECORD).exists():
        raise InputError(f"{out} is a run, not an HTML file to write. A second run is given as the baseline.")
    if baseline is None:
        own, comparison = up_to_date(complete_run(run)), None
        shown = [ExplainedRun.of_run(Side.of_run(own), own)]
    else:
        own, comparison, shown = _pair([baseline, run], metrics, leaderboard, data_dir)
    record = own.record
    keys = list(comparison.changes if comparison else metrics or record.scores.metrics)
    if not metrics:
        keys.sort(key=lambda key: key != record.main_metric)
    statistics = [each.statistics for each in shown]
    row_keys = [key for key in keys if statistics[-1][key].kind == "ratio"]
    groups, changes = _groups(shown[0]), comparison.changes if comparison else {}
    kinds = [kind for kind, _ in sum((each.totals for each in shown), Counter[MarkKind]()).most_common()]

    path = Path(out) if out else own.folder / ("comparison.html" if comparison else "report.html")
    write_page(
        path,
        Path(__file__).parent / "templates" / "report.html",
        public=public,
        public_command=public_command,
        record=record,
        description=shown[-1].task.description,
        runs=shown,
        keys=keys,
        row_keys=row_keys,
        changes=changes,
        differences=comparison.differences if comparison else [],
        kinds=kinds,
        steps=[step for step, _ in sum((each.steps for each in shown), Counter[str]()).most_common()],
        slices=[score_slice(*group, statistics, key) for group in groups.items() for key in row_keys[:1]],
        data={
            **_example_columns(shown, row_keys),
            "groups": groups,
            "keys": row_keys,
            "lowerIsBetter": record.scores.lower_is_better,
            "unreadable": UNREADABLE,
            "kinds": {kind.name: kind._asdict() for kind in kinds},
            "events": [kind.name for kind in EVENTS.values()],
            "changes": {key: {"fixed": each.fixed, "broken": each.broken} for key, each in changes.items()},
        },
    )
    return path


def _pair(
    sources: Sequence[RunLike], metrics: Sequence[str], leaderboard: Folder, data_dir: Folder
) -> tuple[Run, Comparison, list[ExplainedRun]]:
    """The last that is a run, the comparison, and both sides. The other may be a leaderboard entry."""
    places = [place for place, source in enumerate(sources) if is_run(source)] or range(len(sources))
    runs = {place: up_to_date(complete_run(sources[place])) for place in places}
    own, sides = runs[places[-1]], {place: Side.of_run(run) for place, run in runs.items()}
    entries, like = {}, sides[places[-1]]
    for place in set(range(len(sources))) - set(places):
        entry = find_entry(str(sources[place]), like.rows.task, like.rows.split, leaderboard)
        sides[place] = Side.of_entry(entry, like, metrics or list(like.scores.metrics), data_dir)
        entries[place] = entry.record.provenance
    first, second = with_distinct_names([sides[0], sides[1]])
    comparison = compare_sides(first, second, metrics)
    shown = [
        ExplainedRun.of_run(side, runs[place])
        if place in runs
        else ExplainedRun.of_entry(side, entries[place], own)
        for place, side in enumerate([first, second])
    ]
    return own, comparison, shown


def _groups(shown: ExplainedRun) -> dict[str, list[str]]:
    """For each breakdown, the group of each row."""
    groups = {
        name: [render(template, example) or "(none)" for example in shown.examples]
        for name, template in shown.task.slices.items()
    }
    outlines = shown.samples[0].outlines
    return groups | shown.answers.slices(outlines) if outlines else groups


def _example_columns(runs: Sequence[ExplainedRun], keys: Sequence[str]) -> dict[str, Any]:
    """What the page's script draws the examples from."""
    fields = _input_names([each.task for each in runs], runs[0].examples[0])
    # Instructions and demonstrations can be most of every prompt, so a line is stored once.
    lines: dict[str, int] = {}

    def line_numbers(prompt: str) -> list[int]:
        return [lines.setdefault(line, len(lines)) for line in prompt.split("\n")]

    def columns(run: ExplainedRun) -> dict[str, Any]:
        prompts = [row.prediction.prompt for row in run.samples[0].rows]
        return {
            "name": run.name,
            "scores": {key: [*map(_brief, run.statistics.per_example(key).tolist())] for key in keys},
            "prompt": any(prompts) and [*map(line_numbers, prompts)],
            "samples": [_sample_columns(sample, run.answers.is_short) for sample in run.samples],
        }

    def rows(run: ExplainedRun) -> dict[str, Any]:
        inputs = {name: [_input(run.task, each, name) for each in run.examples] for name in fields}
        return {"inputs": inputs, "gold": [example.gold for example in run.examples]}

    first, *others = map(rows, runs)
    return {
        "index": [example.index for example in runs[0].examples],
        # A perturbed run has inputs and gold of its own.
        "rows": [first, *(other for other in others if other != first)],
        "runs": [columns(run) for run in runs],
        "promptLines": list(lines),
    }


def _sample_columns(sample: Explanation, is_short: bool) -> dict[str, Any]:
    return {
        "output": [row.prediction.output for row in sample.rows],
        "answer": is_short and [row.answer for row in sample.rows],
        "step": sample.steps,
        "errors": {kind.name: rows for kind, rows in sample.marked_rows.items() if kind.is_error},
        "inOutput": sample.in_outputs,
        "inGold": sample.in_golds,
        "outlines": sample.outlines and [[*map(_outline, pair)] for pair in sample.outlines],
    }


def _outline(lines: Sequence[OutlineLine]) -> list[tuple[Any, ...]]:
    return [(line.depth, line.name, line.text, line.mark and line.mark.name, line.note) for line in lines]


def _brief(score: float) -> float | None:
    return None if math.isnan(score) else int(score) if score.is_integer() else round(score, 4)


def _input_names(tasks: Sequence[Task], example: Example) -> list[str]:
    """The fields that the prompts show, or else those that tell rows apart."""
    names = {name for task in tasks if task.prompt for name in variables(task.prompt.template)}
    shown = [name for name in example.fields if name in (names or tasks[-1].data.identity)]
    return shown or list(example.fields)


def _input(task: Task, example: Example, name: str) -> str:
    value = example.fields.get(name, "")
    if name == task.answer.options:
        value = dict(zip(task.answer.labels, value, strict=False))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {text}" for key, text in value.items())
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)
