"""Writing a run in the input formats of the official scorers."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from toolkit.answers.interface import Answered, answer_type
from toolkit.core.errors import InputError
from toolkit.core.files import write_text
from toolkit.data.templates import render_fields
from toolkit.runs.folder import RunLike, complete_run
from toolkit.runs.importing.columns import answer_column, answer_field
from toolkit.specs.task import Task


def export(run: RunLike, out: str | Path) -> Path:
    """Write a run's answers in the input format of the task's official scorer, and return the file's path.

    Args:
        run: A run, or its folder.
        out: A new file, whose suffix chooses the format.
    """
    run, out = complete_run(run), Path(out)
    task, protocol = run.task(), run.record.protocol
    exporters = answer_type(task, protocol).exporters() or {
        ".txt": _lines,
        ".json": partial(_filled_rows, task),
    }
    if not (exporter := exporters.get(out.suffix.lower())):
        raise InputError(f"{out}: a run of {task.name} is exported as {' or '.join(exporters)}.")
    text = "".join(f"{line}\n" for line in exporter(run.answered()))
    if out.exists() and out.read_bytes() != text.encode():
        raise InputError(f"{out} exists, with other content. Choose another name.")
    write_text(out, text)
    return out


def _lines(rows: Sequence[Answered]) -> list[str]:
    """A line break would shift every later row."""
    return [" ".join((row.answer or "").splitlines()) for row in rows]


def _filled_rows(task: Task, rows: Sequence[Answered]) -> list[str]:
    """SemEval's layout: each row's identifying columns, with the answer filled in."""
    field, column = answer_field(task), answer_column(task)
    if not (field and column):
        raise InputError(f"The gold of {task.name} is made from several fields. Export it as .txt.")
    codes = {}
    for number in range(len(task.answer.labels)):
        if (label := render_fields(task.answer.gold, {field: str(number)})) in task.answer.labels:
            codes[label] = number
    filled = [
        {task.data.fields.get(name, name): example.fields[name] for name in task.data.identity}
        | {column: codes.get(answer or "", answer or "")}
        for example, _, answer in rows
    ]
    return [json.dumps(filled, ensure_ascii=False, indent=1)]
