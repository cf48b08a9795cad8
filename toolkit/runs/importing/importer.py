"""Reading predictions from the files that people have."""

import ast
import json
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any

from toolkit.answers.interface import AnswerType, answer_type
from toolkit.core.errors import InputError
from toolkit.core.files import split_part
from toolkit.core.records import Dataset, Prediction
from toolkit.data.tables import BARE, Table, is_sheet, read_table
from toolkit.data.templates import plain_name
from toolkit.data.values import number_value, same_number
from toolkit.runs.importing import coding, columns
from toolkit.runs.importing.alignment import align, refuse_other_run, require_count, squeezed
from toolkit.runs.importing.lines import read_lines, refuse_rows
from toolkit.runs.importing.shifts import GoldFit
from toolkit.specs.task import Task

_NEARLY_ALL = 0.98


@dataclass(frozen=True)
class Importer:
    task: Task
    dataset: Dataset
    data_dir: Path | None = None
    column: str | None = None
    labels: Sequence[str] | None = None
    """What the numbers 0, 1, 2... stand for."""

    @property
    def _answers(self) -> AnswerType:
        return answer_type(self.task)

    def read_file(self, path: Path) -> list[Prediction]:
        file, part = (str(path), None) if path.exists() else split_part(str(path))
        path, names = Path(file), columns.header_names(self.task)
        refuse_other_run(path, self.dataset)
        table = None if self.column else read_lines(path, names, self._answers.line_marker)
        if table is None:
            is_bare_allowed = not (self.column and is_sheet(path))
            table = read_table(path, {*names, self.column or BARE}, part=part, allow_bare=is_bare_allowed)
        if table.is_bare:
            self._answers.usual_column(table)  # It refuses bare lines if they cannot hold its answers.
            while len(table.rows) > len(self.dataset.examples) and not table.rows[-1][BARE].strip():
                table.rows.pop()
            refuse_rows(table, self.task, self.dataset.examples)
        table.drop_empty_end(keep=len(self.dataset.examples))
        return self._read(table, BARE if table.is_bare else self.column)

    def read_outputs(self, given: Iterable[Any]) -> list[Prediction]:
        """Outputs in row order, a pandas Series of them, or rows as a file would have them."""
        if isinstance(given, Mapping | Set) or not isinstance(given, Iterable) or hasattr(given, "columns"):
            raise InputError(f"Predictions are a file, or a list in row order, not a {type(given).__name__}.")
        outputs, origin = list(given), Path(f"The {'Series' if hasattr(given, 'iloc') else 'list'}")
        require_count(len(outputs), str(origin), self.task, self.dataset)
        if all(isinstance(row, dict) and "index" in row for row in outputs):
            return self._read(Table(origin, outputs), self.column)
        rows = [{BARE: output} for output in outputs]
        if hasattr(given, "iloc") and (labels := list(given.keys())) != list(range(len(rows))):  # type: ignore[attr-defined]
            name = "row" if all(isinstance(label, Number) for label in labels) else "id"
            rows = [row | {name: label} for row, label in zip(rows, labels, strict=True)]
        return self._read(Table(origin, rows, is_bare=True), BARE)

    def _read(self, table: Table, column: str | None) -> list[Prediction]:
        if column:
            column, may_be_gold = columns.named_column(table, column), False
        elif usual := self._answers.usual_column(table):
            column, may_be_gold = columns.named_column(table, usual[0]), usual[1]
        else:
            column, may_be_gold = columns.only_candidate(table, self.task, self.dataset.columns)
        positions = align(table, column, self.task, self.dataset, self.data_dir)
        predictions = self._predictions(table, column, positions)
        outputs = [prediction.output for prediction in predictions]
        if may_be_gold:
            self._refuse_gold(table, column, outputs)
        if "index" not in map(plain_name, table.columns()):
            fit = GoldFit(self.task, self.dataset, outputs)
            if list(positions) != sorted(positions) and fit.prefers(positions):
                raise InputError(
                    f"{table.path}: its rows fit the gold far better in their order than by their ids. "
                    "Remove the ids, or give each row an 'index', from 0."
                )
            fit.refuse_shift(lambda at: table.place(positions[at]))
        return predictions

    def _predictions(self, table: Table, column: str, positions: Sequence[int]) -> list[Prediction]:
        examples, values = self.dataset.examples, table.column(column, required=True)
        if not examples[0].gold.startswith("["):
            values = _as_lists(values)
        answers, texts = self._answers, []
        for position in positions:
            try:
                texts.append(answers.import_output(values[position], column))
            except ValueError as error:
                raise InputError(f"{table.place(position)}: {error}") from None
        is_coded = plain_name(column) == plain_name(columns.answer_column(self.task) or "")
        if is_coded and not table.is_bare and not self.labels:
            texts = coding.as_gold_is_made(self.task, texts)
        texts = coding.as_labels(self.task, texts, self.labels, str(table.path))
        contexts = answers.import_contexts(table, column, examples[0])
        return [
            Prediction(example.index, "", text, contexts.get(position))
            for example, text, position in zip(examples, texts, positions, strict=True)
        ]

    def _refuse_gold(self, table: Table, column: str, texts: Sequence[str]) -> None:
        """A copy is still one after a spreadsheet has turned its 09 into 9, and its 9/11 into a date."""
        pairs = list(zip(texts, (example.gold for example in self.dataset.examples), strict=True))
        if self._answers.is_short:
            pairs = [(text, gold) for text, gold in pairs if number_value(gold) is not None] or pairs
        equal = sum(squeezed(text) == squeezed(gold) or same_number(text, gold) for text, gold in pairs)
        if equal >= _NEARLY_ALL * len(pairs):
            raise InputError(
                f"{table.path}: '{column}' equals the gold in {'nearly ' * (equal < len(pairs))}every row. "
                f"If it really holds predictions, say so with --column {column}"
            )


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
