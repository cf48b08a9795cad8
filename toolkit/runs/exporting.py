"""Writing a run as a table of its rows, or in the input format of an official scorer."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from toolkit.answers.interface import Answered, answer_type
from toolkit.core.errors import InputError
from toolkit.core.files import replacing
from toolkit.data.templates import render_fields
from toolkit.runs.folder import Run, RunLike, complete_run
from toolkit.runs.importing.columns import answer_column, answer_field
from toolkit.runs.rows import as_csv, as_parquet
from toolkit.specs.task import Task

_TABLES = {".csv": as_csv, ".parquet": as_parquet}


def export(run: RunLike, out: str | Path) -> Path:
    """Write a run to one file, and return its path.

    Args:
        run: A run, or its folder.
        out: A new file. A .csv or .parquet file gets a row for each example, with its answer and scores. Any
            other gets the answers, in the input format of the task's official scorer.
    """
    run, out = complete_run(run), Path(out)
    table = _TABLES.get(out.suffix.lower())
    write_new(out, table(run) if table else _for_official_scorer(run, out))
    return out


def write_new(path: Path, content: bytes) -> None:
    """Never in place of other content."""
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists, with other content. Choose another name.")
    with replacing(path) as file:
        file.write_bytes(content)


def _for_official_scorer(run: Run, out: Path) -> bytes:
    if run.record.perturbation:
        raise InputError(
            f"{run.folder} is perturbed, and the official scorer has other gold. Export it as .csv."
        )
    task, protocol = run.task(), run.record.protocol
    exporters = answer_type(task, protocol).exporters() or {
        ".txt": _lines,
        ".json": partial(_filled_rows, task),
    }
    if not (exporter := exporters.get(out.suffix.lower())):
        raise InputError(
            f"{out}: a run of {task.name} is exported as {' or '.join(exporters)}, "
            f"or with its scores as {' or '.join(_TABLES)}."
        )
    return "".join(f"{line}\n" for line in exporter(run.answered())).encode(errors="backslashreplace")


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
