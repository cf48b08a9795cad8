"""Writing a run in the input formats of the official scorers."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkit.answers.reading import read_answer
from toolkit.core.errors import InputError
from toolkit.core.files import write_text
from toolkit.core.records import Example, Prediction
from toolkit.data.templates import render_fields
from toolkit.entailment.scoring.parsing import proof_text
from toolkit.runs.folder import Run, load_run
from toolkit.runs.importing.columns import answer_column, answer_field
from toolkit.specs.task import Task

_SUFFIXES = {"proof": (".tsv", ".jsonl"), "facts": (".jsonl",)}


def export(run: Run | str | Path, out: str | Path) -> Path:
    """Write a run's answers to a new file, whose suffix chooses the format."""
    run, out = run if isinstance(run, Run) else load_run(run), Path(out)
    task, suffix = run.task(), out.suffix.lower()
    if suffix not in (suffixes := _SUFFIXES.get(task.answer.type, (".txt", ".json"))):
        raise InputError(f"{out}: a run of {task.name} is exported as {' or '.join(suffixes)}.")
    if not run.record.complete:
        raise InputError(f"{run.folder} is incomplete. To go on: {run.record.command}")
    examples, predictions = run.examples(), run.predictions()
    pairs = list(zip(examples, predictions, strict=True))
    answers = [read_answer(task, example, each.output, run.record.protocol) or "" for example, each in pairs]

    if suffix == ".json":
        lines = [json.dumps(_filled_rows(task, examples, answers), ensure_ascii=False, indent=1)]
    elif suffix == ".jsonl":
        lines = [
            json.dumps(_json_line(task, *pair, answer)) for pair, answer in zip(pairs, answers, strict=True)
        ]
    elif suffix == ".tsv":
        if any(prediction.context for prediction in predictions):
            raise InputError(f"{out}: these proofs have their own sentences, which only .jsonl can hold.")
        lines = [f"$proof$ = {_one_line(proof_text(answer))};" for answer in answers]
    else:
        lines = [_one_line(answer) for answer in answers]

    text = "".join(f"{line}\n" for line in lines)
    if out.exists() and out.read_bytes() != text.encode():
        raise InputError(f"{out} exists, with other content. Choose another name.")
    write_text(out, text)
    return out


def _one_line(text: str) -> str:
    """A line break would shift every later row."""
    return " ".join(text.splitlines())


def _filled_rows(task: Task, examples: Sequence[Example], answers: Sequence[str]) -> list[dict[str, Any]]:
    """SemEval's layout: each row's identifying columns, with the answer filled in."""
    field, column = answer_field(task), answer_column(task)
    if not (field and column):
        raise InputError(f"The gold of {task.name} is made from several fields. Export it as .txt.")
    codes = {}
    for number in range(len(task.answer.labels)):
        if (label := render_fields(task.answer.gold, {field: str(number)})) in task.answer.labels:
            codes[label] = number
    return [
        {task.data.fields.get(name, name): example.fields[name] for name in task.data.identity}
        | {column: codes.get(answer, answer)}
        for example, answer in zip(examples, answers, strict=True)
    ]


def _json_line(task: Task, example: Example, prediction: Prediction, answer: str) -> dict[str, Any]:
    context = prediction.context or {}
    if task.answer.type == "facts":
        return {"hypothesis": example.fields.get("hypothesis"), "context": list(context.values())}
    line = {"id": example.fields.get("id"), "slots": {"proof": proof_text(answer)}}
    provenance = {name: {"uuid": "", "original_text": text} for name, text in context.items()}
    return line | ({"worldtree_provenance": provenance} if provenance else {})
