"""One HTML file that shows a run: its scores, their breakdowns and every example."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkit.analysis.breakdowns import confusion, score_slice, slice_key
from toolkit.analysis.pages import TEMPLATES, write_page
from toolkit.analysis.results import RunLike, complete_run
from toolkit.answers.reading import read_answer
from toolkit.core.records import Example, Prediction, Protocol
from toolkit.data.templates import render, variables
from toolkit.entailment.outlines import Outlines, depth, fact_outlines, proof_outlines
from toolkit.entailment.scoring.diagnosis import diagnose, official_examples
from toolkit.runs.rescoring import up_to_date
from toolkit.specs.task import Task


def report(run: RunLike, out: Path | str | None = None) -> Path:
    """Write the report, by default as report.html in the run folder, and return its path."""
    run = up_to_date(complete_run(run))
    record, task, statistics = run.record, run.task(), run.statistics()
    examples, predictions = run.examples(), run.predictions()
    answers = [
        read_answer(task, e, p.output, record.protocol) for e, p in zip(examples, predictions, strict=True)
    ]
    outlines = _outlines(task, examples, predictions, answers, record.protocol)
    groups = {
        name: [render(template, e) or "(none)" for e in examples] for name, template in task.slices.items()
    }
    if outlines and task.answer.type == "proof":
        groups["proof depth"] = [str(depth(gold)) for _, gold in outlines]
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
        "answer": answers if task.answer.type in ("label", "numeral") else None,
        "gold": [example.gold for example in examples],
        "groups": groups,
        "outlines": outlines,
    }
    path = Path(out) if out else run.folder / "report.html"
    write_page(
        path,
        TEMPLATES / "report.html",
        record=record,
        warnings=run.warnings(),
        description=task.description,
        slices=slices,
        confusion=confusion(task.answer.labels, columns["gold"], answers),
        examples=columns,
    )
    return path


def _outlines(
    task: Task,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    answers: Sequence[str | None],
    protocol: Protocol,
) -> list[Outlines] | None:
    if task.answer.type == "facts":
        pairs = zip(examples, predictions, strict=True)
        return [fact_outlines(prediction.facts(), example.gold.splitlines()) for example, prediction in pairs]
    if task.answer.type != "proof" or not {"hypothesis", "context"} <= examples[0].fields.keys():
        return None
    scored = official_examples(examples, examples) if protocol == "official" else examples
    rows = zip(scored, predictions, answers, strict=True)
    return [
        proof_outlines(diagnose(example, answer, context=each.context, protocol=protocol))
        for example, each, answer in rows
    ]


def _inputs(task: Task, example: Example) -> str:
    """What stands in for the prompt where predictions were made elsewhere, or need none."""
    names = variables(task.prompt.template) if task.prompt else task.data.identity
    return "\n\n".join(f"{name}: {_plain(value)}" for name, value in example.fields.items() if name in names)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"\n{name}: {text}" for name, text in value.items())
    return "".join(f"\n{text}" for text in value) if isinstance(value, list) else str(value)
