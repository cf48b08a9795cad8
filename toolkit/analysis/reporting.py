"""One HTML file that shows a run: its scores, their breakdowns and every example."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.answers.interface import answer_type
from toolkit.core.records import Example
from toolkit.data.templates import render, variables
from toolkit.display.pages import write_page
from toolkit.runs.folder import RunLike, complete_run
from toolkit.runs.rescoring import up_to_date
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics
from toolkit.specs.task import Task

_MOST_GROUPS = 40
_MOST_LABELS = 20
_UNREADABLE = "(unreadable)"


@dataclass(frozen=True)
class Slice:
    name: str
    key: str
    groups: dict[str, Score]
    left_out: int
    """The number of smaller groups."""


@dataclass(frozen=True)
class Confusion:
    answers: list[str]
    counts: dict[str, list[int]]
    """For each gold label, how often each answer was given."""


def report(run: RunLike, out: Path | str | None = None) -> Path:
    """Write the report, by default as report.html in the run folder, and return its path.

    Args:
        run: A complete run, or its folder.
        out: The HTML file to write.
    """
    run = up_to_date(complete_run(run))
    record, task, statistics = run.record, run.task(), run.statistics()
    shown = answer_type(task, record.protocol)
    rows = run.answered()
    examples, predictions = [row.example for row in rows], [row.prediction for row in rows]
    answers, outlines = [row.answer for row in rows], shown.outlines(rows)
    groups = {
        name: [render(template, e) or "(none)" for e in examples] for name, template in task.slices.items()
    }
    groups |= shown.slices(outlines) if outlines else {}
    key = _slice_key(statistics, record.main_metric)
    slices = [_score_slice(name, values, statistics, key) for name, values in groups.items()] if key else []
    scores = statistics.per_example(key).tolist() if key else [math.nan] * len(examples)

    prompts = [p.prompt or _inputs(task, e) for e, p in zip(examples, predictions, strict=True)]
    # The instruction and fixed demonstrations are stored once: they can be most of every prompt.
    opening = os.path.commonprefix(prompts)  # noqa: RUF071 (these are not paths)
    columns: dict[str, Any] = {
        "key": key,
        "index": [example.index for example in examples],
        "score": [None if math.isnan(score) else round(score, 2) for score in scores],
        "opening": opening,
        "prompt": [prompt[len(opening) :] for prompt in prompts],
        "promptTitle": "Prompt" if any(prediction.prompt for prediction in predictions) else "Input",
        "output": [prediction.output for prediction in predictions],
        "answer": answers if shown.is_short else None,
        "gold": [example.gold for example in examples],
        "groups": groups,
        "outlines": outlines,
    }
    path = Path(out) if out else run.folder / "report.html"
    write_page(
        path,
        Path(__file__).parent / "templates" / "report.html",
        record=record,
        warnings=run.warnings(),
        description=task.description,
        slices=slices,
        confusion=_confusion(task.answer.labels, columns["gold"], answers),
        examples=columns,
    )
    return path


def _inputs(task: Task, example: Example) -> str:
    """What stands in for the prompt where predictions were made elsewhere, or need none."""
    names = variables(task.prompt.template) if task.prompt else task.data.identity
    return "\n\n".join(f"{name}: {_plain(value)}" for name, value in example.fields.items() if name in names)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"\n{name}: {text}" for name, text in value.items())
    return "".join(f"\n{text}" for text in value) if isinstance(value, list) else str(value)


def _slice_key(statistics: Statistics, main_metric: str) -> str | None:
    """The main metric or, if that has no meaning on part of the rows, the first that has."""
    keys = sorted(statistics.keys(), key=lambda key: key != main_metric)
    return next((key for key in keys if statistics[key].kind == "ratio"), None)


def _score_slice(name: str, values: Sequence[str], statistics: Statistics, key: str) -> Slice:
    rows: dict[str, list[int]] = defaultdict(list)
    for position, value in enumerate(values):
        rows[value].append(position)
    shown = sorted(rows, key=lambda value: (-len(rows[value]), value))[:_MOST_GROUPS]
    if all(value.isdecimal() for value in shown):
        shown.sort(key=lambda value: (len(value), value))
    # A small group can miss some folds, so its rows are pooled.
    pooled = replace(statistics, folds=np.zeros_like(statistics.folds), by_key={key: statistics[key]})
    parts = {value: pooled.subset(rows[value]) for value in shown}
    scores = {value: part.score(key) for value, part in parts.items() if key in part}
    return Slice(name, key, scores, len(rows) - len(shown))


def _confusion(
    labels: Sequence[str], golds: Sequence[str], answers: Sequence[str | None]
) -> Confusion | None:
    if not 0 < len(labels) <= _MOST_LABELS:
        return None
    given = [answer or _UNREADABLE for answer in answers]
    pairs, in_gold, in_answers = Counter(zip(golds, given, strict=True)), set(golds), set(given)
    columns = [label for label in [*labels, _UNREADABLE] if label in in_gold or label in in_answers]
    return Confusion(
        columns, {gold: [pairs[gold, label] for label in columns] for gold in labels if gold in in_gold}
    )
