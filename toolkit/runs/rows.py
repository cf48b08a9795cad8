"""A run as a table, with a row for each example."""

import csv
import io
import json
import math
from typing import TYPE_CHECKING, Any

from toolkit.data.values import spreadsheet_text
from toolkit.runs.folder import Run, complete_run
from toolkit.runs.rescoring import up_to_date

if TYPE_CHECKING:
    import pyarrow

Columns = dict[str, tuple[str, list[Any]]]
"""By name: the type, as Arrow calls it, and the values."""


def row_columns(run: Run) -> Columns:
    """Under today's rules. Every row holds the warnings, so no filter loses them."""
    run = up_to_date(complete_run(run))
    record, statistics = run.record, run.statistics()
    examples, predictions, readings = run.examples(), run.predictions(), run.readings()
    warnings = " ".join(f"[{warning.kind}] {warning.message}" for warning in run.warnings())

    first: Columns = {
        "index": ("int64", [example.index for example in examples]),
        "gold": _texts([example.gold for example in examples]),
        "answer": _texts([reading.answer for reading in readings]),
        "output": _texts([each.output for each in predictions]),
    }
    last: Columns = {
        "reading": _texts([reading.step for reading in readings]),
        "capped": ("bool", ["capped_outputs" in each.counts for each in predictions]),
        "error": _texts([each.error for each in predictions]),
        "prompt": _texts([each.prompt or None for each in predictions]),
        "fold": ("int64", [example.fold for example in examples]),
        "task": _texts([record.task] * record.n),
        "system": _texts([record.system] * record.n),
        "warnings": _texts([warnings or None] * record.n),
    }
    if record.scores.samples > 1:
        answers = [[reading.answer for reading in row] for row in zip(*run.all_readings(), strict=True)]
        outputs: list[list[str | None]] = [[*each.outputs] for each in predictions]
        for name, lists in {"answers": answers, "outputs": outputs}.items():
            last[name] = _texts([json.dumps(texts, ensure_ascii=False) for texts in lists])
    if any(each.context for each in predictions):
        last["context"] = _texts([json.dumps(each.context, ensure_ascii=False) for each in predictions])
    scores: Columns = {}
    for key in run.metrics:
        values = [None if math.isnan(value) else value for value in statistics.per_example(key).tolist()]
        scores[f"{key}_score" if key in first | last else key] = ("float64", values)
    return first | scores | last


def _texts(values: list[Any]) -> tuple[str, list[Any]]:
    """A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    encodable = {text: text and text.encode(errors="backslashreplace").decode() for text in set(values)}
    return "string", [encodable[text] for text in values]


def arrow_table(run: Run) -> "pyarrow.Table":
    import pyarrow

    return pyarrow.table(
        {name: pyarrow.array(values, kind) for name, (kind, values) in row_columns(run).items()}
    )


def as_parquet(run: Run) -> bytes:
    import pyarrow.parquet

    pyarrow.parquet.write_table(arrow_table(run), file := io.BytesIO())
    return file.getvalue()


def as_csv(run: Run) -> bytes:
    columns, file = row_columns(run), io.StringIO()
    rows = [list(columns), *zip(*(values for _, values in columns.values()), strict=True)]
    # Quotes keep a cell whole in a spreadsheet that splits at semicolons or tabs too.
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return file.getvalue().encode()
