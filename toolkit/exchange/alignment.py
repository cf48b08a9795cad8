"""Pairing a file's rows with a task's examples, so that no row can shift unnoticed."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.records import Dataset
from toolkit.data.tables import Table
from toolkit.data.templates import plain_name, variables
from toolkit.specs.task import Task


def align(table: Table, task: Task, dataset: Dataset) -> Sequence[int]:
    """For each example, the position of its row: by `index`, by `id`, or else in order."""
    columns = {plain_name(column) for column in table.columns()}
    examples = dataset.examples
    if "index" in columns:
        positions = _by_index(table, task, dataset)
    else:
        require_count(len(table.rows), str(table.path), task, dataset)
        by_id = "id" in columns and "id" in examples[0].fields
        positions = _by_id(table, dataset) if by_id else range(len(examples))
    for field in task.data.identity or examples[0].fields:
        if plain_name(column := task.data.fields.get(field, field)) in columns and _is_input(field, task):
            _refuse_moved_rows(table, positions, column, [example.fields[field] for example in examples])
    return positions


def require_count(count: int, origin: str, task: Task, dataset: Dataset) -> None:
    if count != len(dataset.examples):
        raise InputError(_counts(count, origin, task, dataset))


def _counts(count: int, origin: str, task: Task, dataset: Dataset) -> str:
    message = f"{origin} has {count:,} predictions for the {len(dataset.examples):,} rows of {task.name} {dataset.split}."
    if count in Counter(example.fold for example in dataset.whole if example.fold).values():
        return f"{message} If they are for one fold, name it with --fold (from 1)."
    return message


def _is_input(field: str, task: Task) -> bool:
    return field not in map(plain_name, variables(task.answer.gold))


def _by_index(table: Table, task: Task, dataset: Dataset) -> list[int]:
    found: dict[int, int] = {}
    for position, value in enumerate(table.column("index")):
        text = str(value).strip().removesuffix(".0")
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise InputError(f"{table.place(position)}: the index {value!r:.40} is not a row number.")
        if (earlier := found.setdefault(int(text), position)) != position:
            raise InputError(
                f"{table.place(position)}: index {text} is repeated from {table.place(earlier)}."
            )
    wanted = [example.index for example in dataset.examples]
    if found.keys() == set(range(len(wanted))):  # A fold's file may count from its own first row.
        return [found[index] for index in range(len(wanted))]
    missing, unknown = [index for index in wanted if index not in found], sorted(found.keys() - set(wanted))
    if missing or unknown:
        faults = [
            f"{name} indices: {_some(each)}."
            for name, each in (("Missing", missing), ("Unknown", unknown))
            if each
        ]
        raise InputError(
            " ".join([_counts(len(found), str(table.path), task, dataset), *faults, "Rows count from 0."])
        )
    return [found[index] for index in wanted]


def _some(indices: Sequence[int]) -> str:
    return ", ".join(map(str, indices[:5])) + (f" and {len(indices) - 5:,} more" if len(indices) > 5 else "")


def _by_id(table: Table, dataset: Dataset) -> list[int]:
    """Rows that share an id keep their order."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for position, value in enumerate(table.column("id")):
        waiting[str(value).strip()].append(position)
    positions = []
    for example in dataset.examples:
        if not (queue := waiting[str(example.fields["id"]).strip()]):
            raise InputError(
                f"{table.path} has no prediction for the id {example.fields['id']} (row {example.index})."
            )
        positions.append(queue.popleft())
    return positions


def _refuse_moved_rows(table: Table, positions: Sequence[int], column: str, expected: Sequence[Any]) -> None:
    """A file may have tidied its copy of an input. It may not hold another row's."""
    copies, rows = table.column(column), None
    for row, (position, value) in enumerate(zip(positions, expected, strict=True)):
        if copies[position] != value and (text := _squeezed(copies[position])) != _squeezed(value):
            rows = rows or {_squeezed(other): number for number, other in enumerate(expected)}
            if text in rows:
                raise InputError(
                    f"{table.place(position)}: its '{column}' is that of row {rows[text]}, not row {row} (from 0). "
                    "Keep the rows in the data's order, or give each its 'index'."
                )


def _squeezed(value: Any) -> str:
    return "".join(str(value).casefold().split())
