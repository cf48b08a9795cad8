"""A task's examples: fields, gold answers, folds and the fingerprint."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.hashing import digest_all
from toolkit.core.records import Dataset, Example
from toolkit.data.identity import content_key
from toolkit.data.sources import find_file, obtain_file
from toolkit.data.tables import DataTable, Row, is_sheet, read_json, read_table
from toolkit.data.templates import optional_variables, plain_name, render_fields, variables
from toolkit.specs.lookup import builtin_task, load_task
from toolkit.specs.task import Join, Source, Task

SAMPLE = "sample"


def load_dataset(
    task: Task,
    split: str | None = None,
    *,
    data_dir: Path | None = None,
    limit: int | None = None,
    fold: int | None = None,
    download: bool = True,
) -> Dataset:
    split = split or task.data.default_split
    whole, columns = _read_examples(task, split, data_dir, download)
    chosen = whole
    if fold is not None:
        if not (folds := fold_count(task, split)):
            raise InputError(f"--fold: the {split} split of {task.name} is not cross-validated.")
        if not 1 <= fold <= folds:
            raise InputError(f"--fold {fold}: the folds of {task.name} are numbered 1 to {folds}.")
        chosen = [example for example in whole if example.fold == fold]
    if limit is not None and limit < 1:
        raise InputError(f"--limit {limit}: at least one row is needed.")
    return Dataset(split, chosen[:limit], fingerprint(whole), whole, columns)


def fold_count(task: Task, split: str) -> int | None:
    return task.data.folds if split == task.data.default_split else None


def training_split(scored: str) -> str:
    return "sample_train" if scored == SAMPLE else "train"


def training_examples(
    task: Task, split: str, *, data_dir: Path | None = None, fold: int | None = None, download: bool = True
) -> list[Example]:
    """The rows that one may learn from, or show as demonstrations, when `split` is scored."""
    if fold_count(task, split):
        if fold is None:
            raise InputError(f"{task.name} is cross-validated: its training rows depend on the fold.")
        whole, _ = _read_examples(task, split, data_dir, download)
        return [example for example in whole if example.fold != fold]
    if (name := training_split(split)) not in task.data.splits:
        raise task.mistake("data.splits", f"there is no split '{name}', for training and demonstrations.")
    return _read_examples(task, name, data_dir, download)[0]


def load_corpus(task: Task, split: str, data_dir: Path | None, *, download: bool = True) -> list[str]:
    if not (source := corpus_source(task, split)):
        raise InputError(f"{task.name} has no corpus to retrieve from.")
    facts = read_json(path := obtain_file(task, source, data_dir, download=download))
    if not isinstance(facts, dict) or not all(isinstance(text, str) for text in facts.values()):
        raise InputError(f"{path}: expected one JSON object, from each fact's id to its text.")
    return list(facts.values())


def files_at_hand(task: Task, split: str, data_dir: Path | None) -> list[Path]:
    """Those of a split's own file, its partner in a join and its corpus that need no download."""
    owners = [task, joined_task(task, task.data.join)] if task.data.join else [task]
    found = [find_file(owner, split_source(owner, split), data_dir) for owner in owners]
    if corpus := corpus_source(task, split):
        found.append(find_file(task, corpus, data_dir))
    return [path for path in found if path]


def real_sources(task: Task) -> dict[str, Source]:
    """The splits and the corpus, without the packaged samples."""
    splits = {
        name: source
        for name, source in task.data.splits.items()
        if name not in (SAMPLE, training_split(SAMPLE))
    }
    return splits | ({"corpus": task.data.corpus} if task.data.corpus else {})


def fingerprint(examples: Sequence[Example]) -> str:
    return digest_all((example.fields, example.gold) for example in examples)


def split_source(task: Task, split: str) -> Source:
    if split not in task.data.splits:
        raise InputError(f"{task.name} has no split '{split}'. {did_you_mean(split, task.data.splits)}")
    return task.data.splits[split]


def corpus_source(task: Task, split: str) -> Source | None:
    return task.data.sample_corpus if split == SAMPLE else task.data.corpus


def read_split(task: Task, split: str, data_dir: Path | None, download: bool = True) -> DataTable:
    """A split's rows as its file has them."""
    source = split_source(task, split)
    path = obtain_file(task, source, data_dir, download=download)
    table = read_table(path, _expected_columns(task), part=source.part)
    table.drop_empty_end(keep=1)
    if not any(table.rows[0].values()):
        raise InputError(f"{table.place(0)}: there are no values.")
    return table


def written_example(task: Task, fields: Mapping[str, Any]) -> Example:
    """An example that stands in the spec itself."""
    return Example(-1, fields, _gold(task, fields), content_key(task, fields))


def joined_task(task: Task, join: Join) -> Task:
    beside = task.locate(f"{join.task}.yaml") or task.locate(join.task)
    with task.blaming("data.join.task"):
        return load_task(beside) if beside and beside.is_file() else builtin_task(join.task)


def _expected_columns(task: Task) -> list[str]:
    """A mistake in one of the task's main templates shows here first."""
    with task.blaming("answer.gold"):
        used = variables(task.answer.gold)
    for key in ("template", "instruction") if task.prompt else ():
        with task.blaming(f"prompt.{key}"):
            used += variables(getattr(task.prompt, key))
    return list(task.data.fields.values() or used)


def _read_examples(
    task: Task, split: str, data_dir: Path | None, download: bool
) -> tuple[list[Example], list[str]]:
    """The examples, and the columns of their file."""
    table = read_split(task, split, data_dir, download)
    rows = _named_fields(task, table)
    if join := task.data.join:
        other = joined_task(task, join)
        partner = read_split(other, split, data_dir, download)
        with task.blaming("data.join"):
            _join(rows, _named_fields(other, partner), join, table, partner)
    folds = _fold_numbers(len(rows), fold_count(task, split), table)
    columns = table.columns()
    table.rows.clear()  # The columns that are no field can be most of the memory.
    examples = []
    for index, fields in enumerate(rows):
        try:
            gold, key = _gold(task, fields), content_key(task, fields)
        except InputError as error:
            raise InputError(f"{table.place(index)}: {error}") from None
        examples.append(Example(index, fields, gold, key, folds[index]))
    return examples, columns


def _named_fields(task: Task, table: DataTable) -> list[Row]:
    """Each row by field name: those of `data.fields`, or else the columns' plain names."""
    columns = task.data.fields or _by_plain_name(table.columns())
    if not columns:
        raise InputError(f"{table.path}: no column has a name.")
    needed = _needed_fields(task)
    values = {
        name: table.column(column, required=bool(task.data.fields) or name in needed)
        for name, column in columns.items()
    }
    shown = [values[name] for name in values if plain_name(name) in needed]
    for position, cells in enumerate(zip(*shown, strict=True)):
        if not task.data.fields and cells.count(None) == len(cells):
            raise InputError(f"{table.place(position)}: all that the prompt shows of this row is null.")
    if shown and is_sheet(table.path):
        _refuse_units_and_totals(table, shown)
    filled = (["" if value is None else value for value in column] for column in values.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*filled, strict=True)]


def _by_plain_name(columns: Sequence[str]) -> dict[str, str]:
    """Of `Answer` and `answer`, the second keeps its name."""
    named = {plain_name(column): column for column in columns}
    return {name: name if name in columns else column for name, column in named.items() if name}


def _refuse_units_and_totals(table: DataTable, shown: Sequence[Sequence[str]]) -> None:
    """People put a row of units under a sheet's header, and one of totals at its end."""
    for position, names in ((0, {""}), (len(table.rows) - 1, {"", "total", "totals", "grand_total", "sum"})):
        if all(
            not (cell := column[position].strip()) or (plain_name(cell) or cell) in names for column in shown
        ):
            raise InputError(
                f"{table.place(position)}: this looks like a row of units or totals, since the prompt would "
                "show no text of it. Remove it or, if it is an example, save the file as JSON Lines."
            )


def _needed_fields(task: Task) -> set[str]:
    templates = (task.prompt.template, task.prompt.instruction) if task.prompt else ()
    return {plain_name(name) for each in templates for name in {*variables(each)} - optional_variables(each)}


def _join(rows: list[Row], others: list[Row], join: Join, table: DataTable, partner: DataTable) -> None:
    for name in [*join.fields.values(), *filter(None, [join.key])]:
        if name not in others[0]:
            raise InputError(f"{join.task} has no field '{name}'. {did_you_mean(name, others[0])}")
    if join.key:
        if join.key not in rows[0]:
            raise InputError(f"there is no field '{join.key}' to join by. {did_you_mean(join.key, rows[0])}")
        matches = defaultdict(list)
        for other in others:
            matches[str(other[join.key])].append(other)
        for row in rows:
            found = matches.get(str(row[join.key]), [])
            row |= {name: [other[field] for other in found] for name, field in join.fields.items()}
        return
    if len(rows) != len(others):
        raise InputError(
            f"{table.path} has {len(rows):,} rows, but its partner {partner.path} has {len(others):,}."
        )
    for position, (row, other) in enumerate(zip(rows, others, strict=True)):
        if row.get("id") != other.get("id"):
            raise InputError(f"{table.place(position)}: its id is not that of {partner.place(position)}.")
        row |= {name: other[field] for name, field in join.fields.items()}


def _fold_numbers(rows: int, folds: int | None, table: DataTable) -> Sequence[int | None]:
    if not folds:
        return [None] * rows
    if rows < folds:
        raise InputError(f"{table.path}: {rows} rows are too few for {folds} folds.")
    size, larger = divmod(rows, folds)
    return [fold for fold in range(1, folds + 1) for _ in range(size + (fold <= larger))]


def _gold(task: Task, fields: Mapping[str, Any]) -> str:
    answer = task.answer
    used = tuple([(name, fields.get(name)) for name in variables(answer.gold)])
    try:
        if answer.labels and all(isinstance(value, str) for _, value in used):
            gold = _render_label(answer.gold, used)
        else:
            gold = render_fields(answer.gold, fields)
    except InputError as error:
        raise task.mistake("answer.gold", error) from None
    if not gold:
        raise InputError(f"the gold answer ({answer.gold}) is empty.")
    if not answer.labels or gold in answer.labels:
        return gold
    for label in answer.labels:
        if gold.casefold() in (label.casefold(), f"{label}.0"):
            return label
    raise InputError(f"the gold answer {gold!r:.60} is not a label. {did_you_mean(gold, answer.labels)}")


@lru_cache(maxsize=256)
def _render_label(template: str, values: tuple[tuple[str, Any], ...]) -> str:
    """Labels have few values, and rendering would be most of the time to load 600,000 rows."""
    return render_fields(template, dict(values))
