"""One HTML file that shows a run: its scores, their breakdowns and every example."""

import math
import os
from pathlib import Path
from typing import Any

from toolkit.analysis.breakdowns import confusion, score_slice, slice_key
from toolkit.answers.interface import answer_type
from toolkit.answers.reading import read_answers
from toolkit.core.records import Example
from toolkit.data.templates import render, variables
from toolkit.display.pages import write_page
from toolkit.runs.folder import RunLike, complete_run
from toolkit.runs.rescoring import up_to_date
from toolkit.specs.task import Task


def report(run: RunLike, out: Path | str | None = None) -> Path:
    """Write the report, by default as report.html in the run folder, and return its path."""
    run = up_to_date(complete_run(run))
    record, task, statistics = run.record, run.task(), run.statistics()
    examples, predictions = run.examples(), run.predictions()
    shown, rows = (
        answer_type(task, record.protocol),
        read_answers(task, examples, predictions, record.protocol),
    )
    answers, outlines = [row.answer for row in rows], shown.outlines(rows)
    groups = {
        name: [render(template, e) or "(none)" for e in examples] for name, template in task.slices.items()
    }
    groups |= shown.slices(outlines) if outlines else {}
    key = slice_key(statistics, record.main_metric)
    slices = [score_slice(name, values, statistics, key) for name, values in groups.items()] if key else []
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
        confusion=confusion(task.answer.labels, columns["gold"], answers),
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
