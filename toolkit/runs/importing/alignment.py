"""Pairing a file's rows with a task's examples, so that no row can shift unnoticed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, listed
from toolkit.core.records import Dataset
from toolkit.data.examples import read_split
from toolkit.data.tables import Table
from toolkit.data.templates import plain_name, variables
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, RECORD, load_run
from toolkit.runs.importing.columns import ROW_NUMBER_NAMES, is_gold, is_id
from toolkit.specs.task import Task

_NUMBERED = re.compile(r"(\D*)([0-9]{1,18})")
_FEWEST_NUMBERED = 8
"""In fewer rows, a column of any name could count them by chance."""


def align(table: Table, column: str, task: Task, dataset: Dataset, data_dir: Path | None) -> Sequence[int]:
    """For each example, the position of its row: by `index`, by an id, or else in order.

    `column` holds the predictions.
    """
    others = {plain_name(name): name for name in table.columns() if name != column}
    inputs = _copied_inputs(task, dataset, set(others))
    shared = others.keys() & map(plain_name, dataset.columns)

    @cache
    def in_data(name: str) -> list[str]:
        if all(name in example.fields for example in dataset.examples):
            return _ids([example.fields[name] for example in dataset.examples])
        values = read_split(task, dataset.split, data_dir).column(name)
        return _ids([values[example.index] for example in dataset.examples])

    def is_key(name: str) -> bool:
        if name == "id":
            return "id" in dataset.examples[0].fields or not inputs
        return name != "" and is_id(name) and sorted(in_data(name)) == sorted({*_ids(table.column(name))})

    # A copy of the data's own column `index` need not count rows.
    if "index" in others and not ("index" in shared and _ids(table.column("index")) == in_data("index")):
        positions: Sequence[int] = _by_index(table, task, dataset, is_checked=bool(inputs))
    else:
        require_count(len(table.rows), str(table.path), task, dataset)
        if key := next(filter(is_key, sorted(shared, key=lambda name: (name != "id", name))), None):
            positions = _by_id(table, key, in_data(key))
        elif inputs:
            positions = range(len(table.rows))
        else:
            positions = _by_numbers(
                table, [others[name] for name in others if not name or name not in shared]
            )
    for field, copy in inputs.items():
        _refuse_moved_rows(table, positions, copy, field, dataset)
    if "index" not in others:
        for copy in filter(lambda name: is_gold(name, task), others.values()):
            _refuse_moved_gold(table, positions, copy, dataset)
    return positions


def refuse_other_run(path: Path, dataset: Dataset) -> None:
    """A run's indices suit any data of its length. Its folder tells which rows they stand for."""
    if path.name != PREDICTIONS or not all(path.with_name(name).is_file() for name in (RECORD, EXAMPLES)):
        return
    if (run := load_run(path.parent)).record.data.fingerprint == dataset.fingerprint:
        return
    # The gold may have been corrected since, and fields renamed.
    same = [
        max(map(str, then.fields.values()), key=len) in map(str, now.fields.values()) or then.key == now.key
        for then, now in zip(run.examples(), dataset.examples, strict=False)
    ]
    if 2 * sum(same) < len(same):
        raise InputError(
            f"{path} answers other rows, those of {run.record.task} {run.record.split} as it was then. "
            "If it is meant for these, copy it out of its run folder."
        )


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


def _by_index(table: Table, task: Task, dataset: Dataset, *, is_checked: bool) -> list[int]:
    """`is_checked` says that the file has a copy of an input, which shows whose rows it holds."""
    found: dict[int, int] = {}
    for position, text in enumerate(_ids(table.column("index", required=True))):
        if not _is_row_number(text):
            raise InputError(f"{table.place(position)}: the index {text!r:.40} is not a row number.")
        if (earlier := found.setdefault(int(text), position)) != position:
            raise InputError(
                f"{table.place(position)}: index {text} is repeated from {table.place(earlier)}."
            )
    wanted = [example.index for example in dataset.examples]
    if is_checked and len(found) == len(wanted) == max(found) + 1:  # A fold may count from its own first row.
        return [found[index] for index in range(len(wanted))]
    if found.keys() != set(wanted):
        for fold, examples in groupby(dataset.whole, lambda example: example.fold):
            if fold and found.keys() == {example.index for example in examples}:
                raise InputError(
                    f"{table.path}: its indices are those of fold {fold}. Score it with --fold {fold}. "
                    "An index counts the rows of the whole split, from 0."
                )
        faults = {"Missing": set(wanted) - found.keys(), "Unknown": found.keys() - set(wanted)}
        details = "".join(
            f" {name} indices: {listed(sorted(each))}." for name, each in faults.items() if each
        )
        raise InputError(f"{_counts(len(found), str(table.path), task, dataset)}{details} Rows count from 0.")
    return [found[index] for index in wanted]


def _by_id(table: Table, column: str, ids: Sequence[str]) -> list[int]:
    """Rows that share an id keep their order."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for position, value in enumerate(_ids(table.column(column))):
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


def _by_numbers(table: Table, columns: Sequence[str]) -> Sequence[int]:
    """By a column such as `question_id` that counts the rows, or else in order."""
    in_order = list(range(len(table.rows)))
    orders, doubtful = {}, []
    for column in columns:
        if not (numbers := _row_numbers(table.column(column))):
            continue
        order = sorted(in_order, key=numbers.__getitem__)
        spans_rows = numbers[order[-1]] - numbers[order[0]] == len(order) - 1
        repeats = len(order) - len(set(numbers))
        # pandas' own row numbers may as well be those of a table that was sorted into the data's order.
        is_named = is_id(column) and plain_name(column) not in ("", "unnamed_0")
        name = f"column '{column}'" if column else "first column"
        if spans_rows and is_id(column) and 0 < repeats <= len(order) / 4:
            number = Counter(numbers).most_common(1)[0][0]
            raise InputError(f"{table.path}: its {name} has {number} more than once, and lacks another row.")
        counts_rows = spans_rows and not repeats
        if counts_rows and is_named:
            orders[name] = order
        elif order != in_order and (
            plain_name(column) in ROW_NUMBER_NAMES or (counts_rows and len(order) >= _FEWEST_NUMBERED)
        ):
            doubtful.append(name)
    # Numbers that are in order may have been given after a sort.
    moved = {name: order for name, order in orders.items() if order != in_order}
    chosen = next(iter(moved.values()), in_order)
    if doubtful := [name for name in moved if moved[name] != chosen] or ([] if moved else doubtful):
        raise InputError(
            f"{table.path}: the numbers in its {doubtful[0]} are out of order. If they are the data's rows, "
            "from 0, name it 'index'. If the file is in the data's order, remove it."
        )
    return chosen


def _row_numbers(values: Sequence[Any]) -> list[int] | None:
    """The numbers of values such as 17 or `test-17`, if all are alike."""
    numbers, first = [], None
    for value in values:
        match = _NUMBERED.fullmatch(_ids([value])[0])
        first = first or match
        if not (match and first and match[1] == first[1]):
            return None
        numbers.append(int(match[2]))
    return numbers


def _refuse_moved_rows(
    table: Table, positions: Sequence[int], column: str, field: str, dataset: Dataset
) -> None:
    """A file may have tidied its copy of an input. It may not hold another row's."""
    copies, rows = table.column(column), None
    for example, position in zip(dataset.examples, positions, strict=True):
        value = example.fields[field]
        if copies[position] != value and (text := squeezed(copies[position])) != squeezed(value):
            rows = rows or {squeezed(other.fields[field]): other.index for other in dataset.whole}
            if text in rows:
                raise InputError(
                    f"{table.place(position)}: its '{column}' is that of row {rows[text]}, not row "
                    f"{example.index} (from 0). Keep the rows in the data's order, or give each its 'index'."
                )


def _refuse_moved_gold(table: Table, positions: Sequence[int], column: str, dataset: Dataset) -> None:
    values = _ids(table.column(column))
    copies = [squeezed(values[position]) for position in positions]
    golds = [*map(squeezed, _ids([example.gold for example in dataset.examples]))]
    if copies != golds and Counter(copies) == Counter(golds):
        moved = next(at for at, copy, gold in zip(positions, copies, golds, strict=True) if copy != gold)
        raise InputError(
            f"{table.place(moved)}: '{column}' holds the gold answers in another order than the data. "
            "Keep the rows in the data's order, or give each its 'index'."
        )


def squeezed(value: Any) -> str:
    return "".join(str(value).casefold().split())
