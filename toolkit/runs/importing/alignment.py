"""Pairing a file's rows with a task's examples, so that no row can shift unnoticed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, listed
from toolkit.core.records import Dataset, Example
from toolkit.data.examples import read_split
from toolkit.data.tables import DataTable
from toolkit.data.templates import plain_name, variables
from toolkit.data.values import as_id, comparable
from toolkit.runs.importing.columns import LOG_PROMPT, ROW_NUMBER_NAMES, is_gold, is_id
from toolkit.specs.task import Task

_NUMBERED = re.compile(r"(\D*)([0-9]{1,18})")
_FEWEST_NUMBERED = 8
"""In fewer rows, a column of any name could count them by chance."""
_PROBES = 20
_KEEP_ORDER = "Keep the rows in the data's order, or give each its 'index'."


def align(table: DataTable, column: str, task: Task, dataset: Dataset, data_dir: Path | None) -> list[int]:
    """For each example, the position of its row: by `index`, by an id, or else in order.

    `column` holds the predictions.
    """
    others = {plain_name(name): name for name in table.columns() if name != column}
    inputs = _copied_inputs(task, dataset, set(others))
    shared = others.keys() & map(plain_name, dataset.columns)

    @cache
    def in_data(name: str) -> list[str]:
        if all(name in example.fields for example in dataset.examples):
            return [as_id(example.fields[name]) for example in dataset.examples]
        values = read_split(task, dataset.split, data_dir).column(name)
        return [as_id(values[example.index]) for example in dataset.examples]

    def is_key(name: str) -> bool:
        if name == "id":
            return "id" in dataset.examples[0].fields or not inputs
        return name != "" and is_id(name) and sorted(in_data(name)) == sorted(set(_ids(table, name)))

    # A copy of the data's own column `index` need not count rows.
    if "index" in others and not ("index" in shared and _ids(table, "index") == in_data("index")):
        positions = _by_index(table, task, dataset, is_checked=bool(inputs))
    else:
        require_count(len(table.rows), str(table.path), task, dataset)
        if key := next(filter(is_key, sorted(shared, key=lambda name: (name != "id", name))), None):
            positions = _by_id(table, key, in_data(key))
        else:
            own_columns = [others[name] for name in others if not name or name not in shared]
            positions = _by_row_numbers(table, [] if inputs else own_columns)
    aligned = table.reordered(positions)
    for field, copy in inputs.items():
        _refuse_moved_inputs(aligned, copy, field, dataset)
    for copy in others.values():
        if "index" not in others and is_gold(copy, task):
            _refuse_moved_gold(aligned, copy, dataset)
    return positions


def refuse_other_prompts(aligned: DataTable, examples: Sequence[Example]) -> None:
    """A harness may have shuffled or filtered the rows before it numbered them."""
    prompts = [comparable(prompt) for prompt in aligned.column(LOG_PROMPT)]
    in_place, moved = 0, []
    for at in range(0, len(examples), -(-len(examples) // _PROBES)):
        texts = [value for value in examples[at].fields.values() if isinstance(value, str)]
        # The longest that any prompt shows is the likeliest to tell the row from others.
        for text in sorted(map(comparable, texts), key=len, reverse=True)[:2]:
            if showing := [position for position, prompt in enumerate(prompts) if text in prompt]:
                if at in showing:
                    in_place += 1
                else:
                    moved.append((showing[0], examples[at].index))
                break
    # A single text may be cut from its own prompt, and be a demonstration in another.
    if 4 * len(moved) > in_place:
        position, index = moved[0]
        raise InputError(
            f"{aligned.place(position)}: its prompt is that of row {index}, not row "
            f"{examples[position].index} (from 0). Run the evaluation in the data's order."
        )


def require_count(count: int, origin: str, task: Task, dataset: Dataset) -> None:
    if count != len(dataset.examples):
        hint = " If its first line is a header, call it 'prediction'."
        raise InputError(
            _count_mismatch(count, origin, task, dataset) + hint * (count == len(dataset.examples) + 1)
        )


def _count_mismatch(count: int, origin: str, task: Task, dataset: Dataset) -> str:
    rows = f"{len(dataset.examples):,} rows of {task.name} {dataset.split}"
    message = f"{origin} has {count:,} predictions for the {rows}."
    if count in Counter(example.fold for example in dataset.whole if example.fold).values():
        return f"{message} If they are for one fold, name it with --fold (from 1)."
    return message


def _copied_inputs(task: Task, dataset: Dataset, columns: set[str]) -> dict[str, str]:
    """The fields that tell rows apart and that the file has a copy of, with their columns."""
    fields = dataset.examples[0].fields
    shown = map(plain_name, variables(task.prompt.template)) if task.prompt else ()
    identifying = {*(task.data.identity or fields), *shown} - {*map(plain_name, variables(task.answer.gold))}
    named = {field: task.data.fields.get(field, field) for field in fields if field in identifying}
    return {field: column for field, column in named.items() if plain_name(column) in columns - {"index"}}


def _ids(table: DataTable, column: str, *, required: bool = False) -> list[str]:
    return list(map(as_id, table.column(column, required=required)))


def _by_index(table: DataTable, task: Task, dataset: Dataset, *, is_checked: bool) -> list[int]:
    """`is_checked` says that the file has a copy of an input, which shows whose rows it holds."""
    found: dict[int, int] = {}
    for position, text in enumerate(_ids(table, "index", required=True)):
        if not (text.isascii() and text.isdigit() and len(text) < 19):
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
        raise InputError(
            f"{_count_mismatch(len(found), str(table.path), task, dataset)}{details} Rows count from 0."
        )
    return [found[index] for index in wanted]


def _by_id(table: DataTable, column: str, ids: Sequence[str]) -> list[int]:
    """Rows that share an id keep their order."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for position, value in enumerate(_ids(table, column)):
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


def _by_row_numbers(table: DataTable, columns: Sequence[str]) -> list[int]:
    """By a column such as `question_id` that counts the rows, or else in order."""
    in_order = list(range(len(table.rows)))
    orders, ambiguous = {}, []
    for column in columns:
        if not (numbers := _row_numbers(table.column(column))):
            continue
        name = f"column '{column}'" if column else "first column"
        spans_rows = max(numbers) - min(numbers) == len(numbers) - 1
        repeats = len(numbers) - len(set(numbers))
        if spans_rows and is_id(column) and 0 < repeats <= len(numbers) / 4:
            number = Counter(numbers).most_common(1)[0][0]
            raise InputError(f"{table.path}: its {name} has {number} more than once, and lacks another row.")
        if (order := sorted(in_order, key=numbers.__getitem__)) == in_order:
            continue  # Numbers that are in order may have been given after a sort.
        counts_rows = spans_rows and not repeats
        # pandas' own row numbers may as well be those of a table that was sorted into the data's order.
        if counts_rows and is_id(column) and plain_name(column) not in ("", "unnamed_0"):
            orders[name] = order
        elif plain_name(column) in ROW_NUMBER_NAMES or (counts_rows and len(order) >= _FEWEST_NUMBERED):
            ambiguous.append(name)
    chosen = next(iter(orders.values()), in_order)
    if conflicts := [name for name in orders if orders[name] != chosen] if orders else ambiguous:
        raise InputError(
            f"{table.path}: the numbers in its {conflicts[0]} are out of order. If they are the data's rows, "
            "from 0, name it 'index'. If the file is in the data's order, remove it."
        )
    return chosen


def _row_numbers(values: Sequence[Any]) -> list[int]:
    """The numbers of values such as 17 or `test-17`, if all are alike."""
    numbers, prefixes = [], set()
    for value in values:
        if not (match := _NUMBERED.fullmatch(as_id(value))):
            return []
        prefixes.add(match[1])
        numbers.append(int(match[2]))
    return numbers if len(prefixes) == 1 else []


def _refuse_moved_inputs(aligned: DataTable, column: str, field: str, dataset: Dataset) -> None:
    """A file may have tidied its copy of an input. It may not hold another row's."""
    rows = cache(lambda: {comparable(other.fields[field]): other.index for other in dataset.whole})
    for at, (example, copy) in enumerate(zip(dataset.examples, aligned.column(column), strict=True)):
        value = example.fields[field]
        if copy != value and (text := comparable(copy)) != comparable(value) and text in rows():
            raise InputError(
                f"{aligned.place(at)}: its '{column}' is that of row {rows()[text]}, "
                f"not row {example.index}. {_KEEP_ORDER}"
            )


def _refuse_moved_gold(aligned: DataTable, column: str, dataset: Dataset) -> None:
    copies = list(map(comparable, _ids(aligned, column)))
    golds = [comparable(as_id(example.gold)) for example in dataset.examples]
    if copies != golds and Counter(copies) == Counter(golds):
        place = aligned.place(next(at for at, gold in enumerate(golds) if copies[at] != gold))
        raise InputError(
            f"{place}: '{column}' holds the gold answers in another order than the data. {_KEEP_ORDER}"
        )
