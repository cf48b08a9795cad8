"""Which column of a file holds the predictions."""

from collections.abc import Collection

from toolkit.core.errors import InputError, did_you_mean
from toolkit.data.tables import Table
from toolkit.data.templates import plain_name, variables
from toolkit.specs.task import Task

PREDICTION_NAMES = frozenset(
    {"output", "outputs", "prediction", "predictions", "predicted", "pred", "preds"}
    | {"response", "completion", "generation", "generated", "generated_text", "slots"}
)
# The prediction in some files, and a copy of the gold in others.
_DOUBTFUL_NAMES = frozenset({"answer", "ans", "label", "proof", "headline"})
_GOLD_WORDS = frozenset({"gold", "target", "reference", "ref", "truth", "true", "expected", "gt", "correct"})
_ROW_NAMES = frozenset(
    {"", "angle", "index", "id", "prompt", "input", "counts", "context", "worldtree_provenance"}
)


def answer_field(task: Task) -> str | None:
    """The one field that the gold is made from."""
    used = variables(task.answer.gold)
    return used[0] if len(used) == 1 else None


def answer_column(task: Task) -> str | None:
    field = answer_field(task)
    return field and task.data.fields.get(field, field)


def header_names(task: Task) -> set[str]:
    """Names that mark a line as a header."""
    return {*PREDICTION_NAMES, *_DOUBTFUL_NAMES, "index", "id", plain_name(answer_column(task) or "output")}


def named_column(table: Table, column: str) -> str:
    if not any(value is not None for value in table.column(column)):
        raise InputError(f"{table.path} has no column '{column}'. {did_you_mean(column, table.columns())}")
    return column


def only_candidate(table: Table, task: Task, data_columns: Collection[str]) -> str:
    """The one column that can be the prediction. `data_columns` are those of the task's own file."""
    own = plain_name(answer_column(task) or "")
    inputs = {plain_name(column) for column in data_columns} - {own}
    names = {
        name: column
        for column in table.columns()
        if (name := plain_name(column)) not in _ROW_NAMES | inputs
        and (name == own or not _GOLD_WORDS.intersection(name.split("_")))
    }
    likely = [
        name for name in names if name in PREDICTION_NAMES | _DOUBTFUL_NAMES or name == own or "pred" in name
    ]
    # Beside a column that may be a copy of the gold, any other may be the prediction.
    candidates = likely if likely and PREDICTION_NAMES.issuperset(likely) else list(names)
    if len(candidates) != 1:
        listed = ", ".join(names[name] for name in candidates) or ", ".join(table.columns())
        cause = (
            "several columns could hold the predictions" if candidates else "no column looks like predictions"
        )
        raise InputError(f"{table.path}: {cause}: {listed}. Name one with --column.")
    return "slots.proof" if candidates == ["slots"] else names[candidates[0]]
