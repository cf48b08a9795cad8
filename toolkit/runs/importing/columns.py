"""Which column of a file holds the predictions."""

import re
from collections.abc import Collection

from toolkit.answers.interface import answer_type
from toolkit.core.errors import InputError, listed
from toolkit.data.tables import DataTable
from toolkit.data.templates import plain_name, variables
from toolkit.specs.task import Task

LOG_OUTPUT, LOG_PROMPT, LOG_TARGET = "log_output", "log_prompt", "log_target"
"""The columns of the table that another harness's log becomes, named apart from any of the data's."""
_CERTAIN_NAMES = frozenset(
    {"prediction", "predictions", "predicted", "pred", "preds", "generation", "generated", "generated_text"}
)
# A model's output, except in files for fine-tuning, where they hold the gold.
_OUTPUT_NAMES = frozenset({"output", "outputs", "response", "completion"})
_PREDICTION_NAMES = _CERTAIN_NAMES | _OUTPUT_NAMES
# The prediction in some files, and a copy of the gold in others.
_AMBIGUOUS_NAMES = frozenset({"answer", "ans", "label", "proof", "headline"})
_GOLD_WORDS = frozenset({"gold", "target", "reference", "ref", "truth", "true", "expected", "gt", "correct"})
ROW_NUMBER_NAMES = frozenset({"", "unnamed_0", "index", "idx", "id", "row", "row_id", "doc_id", "example_id"})
_ID_NAME = re.compile(
    r"(?:\w+_)?(?:id|idx|index)|[qu]id|(?:question|sample|example|doc|row|item)_?(?:id|no|number)"
)
_OTHER_NAMES = ROW_NUMBER_NAMES | {"prompt", "input", "counts", "context"}


def is_id(column: str) -> bool:
    """Whether a column's name says that it numbers or names the rows."""
    return plain_name(column) in ROW_NUMBER_NAMES or bool(_ID_NAME.fullmatch(plain_name(column)))


def is_gold(column: str, task: Task) -> bool:
    name = plain_name(column)
    return name == plain_name(answer_column(task) or "gold") or not _GOLD_WORDS.isdisjoint(name.split("_"))


def answer_field(task: Task) -> str | None:
    """The one field that the gold is made from."""
    used = variables(task.answer.gold)
    return used[0] if len(used) == 1 else None


def answer_column(task: Task) -> str | None:
    field = answer_field(task)
    return field and task.data.fields.get(field, field)


def header_names(task: Task) -> set[str]:
    """Names that mark a line as a header."""
    return {*_PREDICTION_NAMES, *_AMBIGUOUS_NAMES, "index", "id", plain_name(answer_column(task) or "output")}


def guess_column(table: DataTable, task: Task, data_columns: Collection[str]) -> tuple[str, bool]:
    """The one column that can be the prediction, and whether it could as well be a copy of the gold.

    `data_columns` are those of the task's own file.
    """
    own = plain_name(answer_column(task) or "")
    inputs = {plain_name(column) for column in data_columns} - _PREDICTION_NAMES
    excluded = {*_OTHER_NAMES, *answer_type(task).other_columns, *inputs}
    names = {
        name: column
        for column in table.columns()
        if (name := plain_name(column)) == own != ""
        or not (name in excluded or is_gold(name, task) or is_id(name))
    }
    likely = [
        name for name in names if name in {*_PREDICTION_NAMES, *_AMBIGUOUS_NAMES, own} or "pred" in name
    ]
    # Beside a column that may be a copy of the gold, any other may be the prediction.
    is_clear = likely and own not in likely and _PREDICTION_NAMES.issuperset(likely)
    candidates = likely if is_clear else list(names)
    if len(candidates) != 1:
        cause = (
            "several columns could hold the predictions" if candidates else "no column looks like predictions"
        )
        shown = [names[name] for name in candidates] or table.columns()
        raise InputError(f"{table.path}: {cause}: {listed(shown)}. Name one with --column.")
    name = candidates[0]
    is_certain = name != own and (name in _CERTAIN_NAMES or (name in _OUTPUT_NAMES and len(names) == 1))
    return names[name], not is_certain
