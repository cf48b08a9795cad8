"""Importing predictions: read the rows, choose their column, pair them with examples, check the pairing."""

import ast
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from pathlib import Path
from typing import Any

from toolkit.answers.interface import AnswerType, answer_type
from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import split_part
from toolkit.core.records import MAX_SAMPLES, Dataset, Prediction
from toolkit.data.perturbations import PerturbationRecord
from toolkit.data.tables import BARE, DataTable, is_sheet, read_table
from toolkit.data.templates import plain_name
from toolkit.data.values import comparable, number_value, same_number
from toolkit.runs.importing import coding, columns, own_runs
from toolkit.runs.importing.alignment import align, refuse_other_prompts, require_count
from toolkit.runs.importing.inspect_ai import read_inspect_log
from toolkit.runs.importing.lines import read_lines, refuse_several_values
from toolkit.runs.importing.lm_eval import is_lm_eval_log, read_lm_eval_log
from toolkit.runs.importing.shifts import GoldFit
from toolkit.runs.record import RunWarning
from toolkit.specs.task import Task

_NEARLY_ALL = 0.98
_HARDLY_ANY = 0.05


@dataclass(frozen=True)
class Importer:
    task: Task
    dataset: Dataset
    data_dir: Path | None = None
    column: str | None = None
    labels: Sequence[str] | None = None
    """What the numbers 0, 1, 2... stand for."""
    perturbation: PerturbationRecord | None = None
    """What changed the rows of `dataset`."""
    inherited_warnings: list[RunWarning] = field(default_factory=list)
    """Filled by reading outputs that come from a run."""

    @cached_property
    def reader(self) -> OutputReader:
        """It has read the outputs whose order was checked."""
        return OutputReader(self.task)

    @cached_property
    def _answers(self) -> AnswerType:
        return answer_type(self.task)

    def read_file(self, path: Path) -> list[Prediction]:
        file, part = (str(path), None) if path.exists() else split_part(str(path))
        path, names = Path(file), columns.header_names(self.task)
        self.inherited_warnings.extend(own_runs.check_run_folder(path, self.dataset, self.perturbation))
        ids = (example.fields["id"] for example in self.dataset.examples if "id" in example.fields)
        if log := read_inspect_log(path, self.column, ids):
            return self._read(log, columns.LOG_OUTPUT)
        table = None if self.column else read_lines(path, names, self._answers.line_marker)
        if table is None:
            is_bare_allowed = not (self.column and is_sheet(path))
            table = read_table(path, {*names, self.column or BARE}, part=part, allow_bare=is_bare_allowed)
        if is_lm_eval_log(table):
            log = read_lm_eval_log(table, self.column, self.dataset.columns, as_numbers=bool(self.labels))
            return self._read(log, columns.LOG_OUTPUT)
        if table.is_bare:
            self._answers.usual_column(table)  # It refuses bare lines if they cannot hold its answers.
            while len(table.rows) > len(self.dataset.examples) and not table.rows[-1][BARE].strip():
                table.rows.pop()
            refuse_several_values(table, self.task, self.dataset.examples)
        table.drop_empty_end(keep=len(self.dataset.examples))
        table = self._without_export_layout(table)
        predictions = self._read(table, BARE if table.is_bare else self.column)
        if predictions[0].samples and not (self.column or _is_sampled_run(table)):
            self._refuse_other_numbers(path, predictions)
        return predictions

    def read_outputs(self, given: Iterable[Any]) -> list[Prediction]:
        """Outputs in row order, a pandas Series of them, or rows as a file would have them."""
        if isinstance(given, Mapping | Set) or not isinstance(given, Iterable) or hasattr(given, "columns"):
            raise InputError(f"Predictions are a file, or a list in row order, not a {type(given).__name__}.")
        outputs, origin = list(given), Path(f"The {'Series' if hasattr(given, 'iloc') else 'list'}")
        require_count(len(outputs), str(origin), self.task, self.dataset)
        if all(isinstance(row, dict) and "index" in row for row in outputs):
            return self._read(self._without_export_layout(DataTable(origin, outputs)), self.column)
        rows = [{BARE: output} for output in outputs]
        if hasattr(given, "iloc") and (labels := list(given.keys())) != list(range(len(rows))):  # type: ignore[attr-defined]
            name = "row" if all(isinstance(label, Number) for label in labels) else "id"
            rows = [row | {name: label} for row, label in zip(rows, labels, strict=True)]
        return self._read(DataTable(origin, rows, is_bare=True), BARE)

    def _without_export_layout(self, table: DataTable) -> DataTable:
        if own_runs.is_export(table):
            table, kept = own_runs.read_export(
                table, self.dataset, self.perturbation, all_columns=bool(self.column)
            )
            self.inherited_warnings.extend(kept)
        return table

    def _read(self, table: DataTable, named: str | None) -> list[Prediction]:
        column, may_be_gold = self._choose_column(table, named)
        positions = align(table, column, self.task, self.dataset, self.data_dir)
        has_index = "index" in map(plain_name, table.columns())
        table = table.reordered(positions)
        if column == columns.LOG_OUTPUT:
            refuse_other_prompts(table, self.dataset.examples)
        outputs, *more = samples = self._samples(table, column)
        contexts = self._answers.import_contexts(table, column, self.dataset.examples[0])
        if may_be_gold and not more:
            self._refuse_gold(table, column, outputs)
        if not has_index:
            GoldFit(self.task, self.dataset, outputs, self.reader).refuse_misalignment(table, positions)
        return [
            Prediction(example.index, "", row[0], contexts.get(at), samples=row if more else None)
            for at, (example, *row) in enumerate(zip(self.dataset.examples, *samples, strict=True))
        ]

    def _choose_column(self, table: DataTable, named: str | None) -> tuple[str, bool]:
        """The column of predictions, and whether it could as well be a copy of the gold."""
        if not named and _is_sampled_run(table):
            return "samples", False
        if not (chosen := (named, False) if named else self._answers.usual_column(table)):
            return columns.guess_column(table, self.task, self.dataset.columns)
        if (name := chosen[0]) not in table.columns() and all(value is None for value in table.column(name)):
            raise InputError(f"{table.path} has no column '{name}'. {did_you_mean(name, table.columns())}")
        return chosen

    def _samples(self, table: DataTable, column: str) -> list[list[str]]:
        """The outputs by sample, and then by row."""
        values, rows = table.column(column, required=True), []
        for position, value in enumerate(values if self._has_list_gold else _as_lists(values)):
            try:
                rows.append(self._in_cell(value, column))
            except ValueError as error:
                raise InputError(f"{table.place(position)}: {error}") from None
        count = max(map(len, rows))
        if uneven := [at for at, row in enumerate(rows) if len(row) < count and row != [""]]:
            raise InputError(
                f"{table.place(uneven[0])}: every row needs as many outputs. "
                f"This has {len(rows[uneven[0]])}, and another has {count}."
            )
        texts = self._decoded(table, column, [text for row in rows for text in row * (count // len(row))])
        return [texts[sample::count] for sample in range(count)]

    @cached_property
    def _has_list_gold(self) -> bool:
        return self.dataset.examples[0].gold.startswith("[")

    def _in_cell(self, value: Any, column: str) -> list[str]:
        """A list of texts that is no single answer holds samples."""
        try:
            return [self._answers.import_output(value, column)]
        except ValueError:
            is_list = isinstance(value, list | tuple) and not self._has_list_gold
            if not (is_list and all(isinstance(each, str | None) for each in value)):
                raise
        if len(value) > MAX_SAMPLES:
            raise ValueError(f"{len(value):,} outputs are over the limit of {MAX_SAMPLES:,} for a row.")
        return [self._answers.import_output(each, column) for each in value]

    def _decoded(self, table: DataTable, column: str, texts: list[str]) -> list[str]:
        is_coded = plain_name(column) == plain_name(columns.answer_column(self.task) or "")
        if is_coded and not table.is_bare and not self.labels:
            texts = coding.decode_answers(self.task, texts)
        return coding.decode_labels(self.task, texts, self.labels, str(table.path))

    def _refuse_other_numbers(self, path: Path, predictions: Sequence[Prediction]) -> None:
        """A list of numbers may as well hold logits, token ids, or a row's number and its prediction."""
        if any(number_value(text) is None for each in predictions for text in each.outputs):
            return
        rows = list(zip(self.dataset.examples, predictions, strict=True))
        right = sum(self._answers.is_right(text, row.gold) for row, each in rows for text in each.outputs)
        is_counting = len(rows) > 2 and any(
            all(each.output == str(number) for number, each in enumerate(predictions, first))
            for first in (0, 1)
        )
        if is_counting or right < _HARDLY_ANY * len(rows) * len(predictions[0].outputs):
            raise InputError(
                f"{path}: its lists of numbers look like logits, token ids or numbered rows, not answers. "
                "If they are samples, keep them in a column and name it with --column."
            )

    def _refuse_gold(self, table: DataTable, column: str, texts: Sequence[str]) -> None:
        """A copy is still one after a spreadsheet has turned its 09 into 9, and its 9/11 into a date."""
        pairs = list(zip(texts, (example.gold for example in self.dataset.examples), strict=True))
        if self._answers.is_short:
            pairs = [
                (text, gold) for text, gold in pairs if "/" not in gold and number_value(gold) is not None
            ] or pairs
        equal = sum(comparable(text) == comparable(gold) or same_number(text, gold) for text, gold in pairs)
        if equal >= _NEARLY_ALL * len(pairs):
            raise InputError(
                f"{table.path}: '{column}' equals the gold in {'nearly ' * (equal < len(pairs))}every row. "
                f"If it really holds predictions, say so with --column {column}"
            )


def _is_sampled_run(table: DataTable) -> bool:
    return table.rows[0].keys() >= {"index", "prompt", "output", "samples"}


def _as_lists(values: list[Any]) -> list[Any]:
    """pandas writes a list of outputs into a cell as Python prints it. Any other column stays as it is."""
    if not all(isinstance(value, str) and (not value or value[:2] in ("['", '["', "[]")) for value in values):
        return values
    for parse in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return [value and parse(value) for value in values]
    return values
