"""Pairing a file's rows with a task's examples, so that no row can shift unnoticed."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, listed
from toolkit.core.records import Dataset
from toolkit.data.loading import read_split
from toolkit.data.tables import Table
from toolkit.data.templates import plain_name, variables
from toolkit.exchange.columns import ROW_NUMBER_NAMES
from toolkit.specs.task import Task


def align(table: Table, task: Task, dataset: Dataset, data_dir: Path | None) -> Sequence[int]:
    """For each example, the position of its row: by `index`, by `id`, or else in order."""
    columns = {plain_name(column) for column in table.columns()}
    inputs = _copied_inputs(task, dataset, columns)
    shared = columns.intersection(map(plain_name, dataset.columns))

    def in_data(column: str) -> list[str]:
        if all(column in example.fields for example in dataset.examples):
            return _ids([example.fields[column] for example in dataset.examples])
        values = read_split(task, dataset.split, data_dir).column(column)
        return _ids([values[example.index] for example in dataset.examples])

    positions: Sequence[int] = range(len(dataset.examples))
    # A copy of the data's own column `index` need not count rows.
    if "index" in columns and not ("index" in shared and _ids(table.column("index")) == in_data("index")):
        positions = _by_index(table, task, dataset)
    else:
        require_count(len(table.rows), str(table.path), task, dataset)
        if "id" in shared and ("id" in dataset.examples[0].fields or not inputs):
            positions = _by_id(table, in_data("id"))
        elif not inputs:
            _refuse_shuffled_numbers(table, columns - shared)
    for field, column in inputs.items():
        _refuse_moved_rows(table, positions, column, [example.fields[field] for example in dataset.examples])
    return positions


def require_count(count: int, origin: str, task: Task, dataset: Dataset) -> None:
    if count != len(dataset.examples):
        hint = " If its first line is a header, call it 'prediction'."
        raise InputError(_counts(count, origin, task, dataset) + hint * (count == len(dataset.examples) + 1))


def _counts(count: int, origin: str, task: Task, dataset: Dataset) -> str:
    rows = f"{len(dataset.examples):,} rows of {task.name} {dataset.split}"
    message = f"{origin} has {count:,} predictions for the {rows}."
    if count in Counter(example.fold for example in dataset.whole if example.fold).values():
        return f"{message} If they are for one fold, name it with --fold (from 1)."
    return message


def _copied_inputs(task: Task, dataset: Dataset, columns: set[str]) -> dict[str, str]:
    """The fields that tell rows apart and that the file has a copy of, with their columns."""
    fields = dataset.examples[0].fields
    shown = map(plain_name, variables(task.prompt.template)) if task.prompt else ()
    telling = {*(task.data.identity or fields), *shown} - {*map(plain_name, variables(task.answer.gold))}
    named = {field: task.data.fields.get(field, field) for field in fields if field in telling}
    return {field: column for field, column in named.items() if plain_name(column) in columns - {"index"}}


def _ids(values: Sequence[Any]) -> list[str]:
    """A spreadsheet may have turned 7 into 7.0."""
    return [str(value).strip().removesuffix(".0") for value in values]


def _is_row_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 19


def _by_index(table: Table, task: Task, dataset: Dataset) -> list[int]:
    found: dict[int, int] = {}
    for position, text in enumerate(_ids(table.column("index", required=True))):
        if not _is_row_number(text):
            raise InputError(f"{table.place(position)}: the index {text!r:.40} is not a row number.")
        if (earlier := found.setdefault(int(text), position)) != position:
            raise InputError(
                f"{table.place(position)}: index {text} is repeated from {table.place(earlier)}."
            )
    wanted = [example.index for example in dataset.examples]
    if len(found) == len(wanted) == max(found) + 1:  # A fold's file may count from its own first row.
        return [found[index] for index in range(len(wanted))]
    if found.keys() != set(wanted):
        faults = {"Missing": set(wanted) - found.keys(), "Unknown": found.keys() - set(wanted)}
        details = "".join(
            f" {name} indices: {listed(sorted(each))}." for name, each in faults.items() if each
        )
        raise InputError(f"{_counts(len(found), str(table.path), task, dataset)}{details} Rows count from 0.")
    return [found[index] for index in wanted]


def _by_id(table: Table, ids: Sequence[str]) -> list[int]:
    """Rows that share an id keep their order."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for position, value in enumerate(_ids(table.column("id"))):
        waiting[value].append(position)
    positions = []
    for row, wanted in enumerate(ids):
        if not waiting[wanted]:
            raise InputError(
                f"{table.path} has no prediction for the id {wanted} (row {row}). "
                "If its column 'id' only counts rows from 0, name it 'index'."
            )
        positions.append(waiting[wanted].popleft())
    return positions


def _refuse_shuffled_numbers(table: Table, names: set[str]) -> None:
    """Row numbers out of order, such as pandas writes after a sort, may or may not be the data's."""
    for column in table.columns():
        if plain_name(column) not in names & ROW_NUMBER_NAMES:
            continue
        texts = _ids(table.column(column))
        if all(map(_is_row_number, texts)) and (numbers := list(map(int, texts))) != sorted(numbers):
            name = f"column '{column}'" if column else "first column"
            raise InputError(
                f"{table.path}: the numbers in its {name} are out of order. If they are the data's rows, "
                "from 0, name it 'index'. If the file is in the data's order, remove it."
            )


def _refuse_moved_rows(table: Table, positions: Sequence[int], column: str, expected: Sequence[Any]) -> None:
    """A file may have tidied its copy of an input. It may not hold another row's."""
    copies, rows = table.column(column), None
    for row, (position, value) in enumerate(zip(positions, expected, strict=True)):
        if copies[position] != value and (text := squeezed(copies[position])) != squeezed(value):
            rows = rows or {squeezed(other): number for number, other in enumerate(expected)}
            if text in rows:
                raise InputError(
                    f"{table.place(position)}: its '{column}' is that of row {rows[text]}, not row {row} "
                    "(from 0). Keep the rows in the data's order, or give each its 'index'."
                )


def squeezed(value: Any) -> str:
    return "".join(str(value).casefold().split())
