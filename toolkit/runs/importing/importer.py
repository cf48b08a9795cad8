"""Reading predictions from the files that people have."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.files import split_part
from toolkit.core.records import Dataset, Example, Prediction
from toolkit.data.tables import BARE, Table, is_sheet, read_table
from toolkit.data.templates import plain_name
from toolkit.data.values import number_value, same_number
from toolkit.entailment.scoring.parsing import proof_line
from toolkit.runs.importing import coding, columns
from toolkit.runs.importing.alignment import align, refuse_other_run, require_count, squeezed
from toolkit.runs.importing.lines import read_lines, refuse_rows
from toolkit.runs.importing.shifts import GoldFit
from toolkit.specs.task import Task

_CONTEXT_COLUMNS = ("worldtree_provenance", "meta.triples", "context", "output")
_NEARLY_ALL = 0.98
_SENTENCE_ID = re.compile(r"(?:^|\s)(sent\d+): ")


@dataclass(frozen=True)
class Importer:
    task: Task
    dataset: Dataset
    data_dir: Path | None = None
    column: str | None = None
    labels: Sequence[str] | None = None
    """What the numbers 0, 1, 2... stand for."""

    def read_file(self, path: Path) -> list[Prediction]:
        file, part = (str(path), None) if path.exists() else split_part(str(path))
        path, kind, names = Path(file), self.task.answer.type, columns.header_names(self.task)
        refuse_other_run(path, self.dataset)
        table = None if self.column else read_lines(path, names, proofs=kind == "proof")
        if table is None:
            is_bare_allowed = not (self.column and is_sheet(path))
            table = read_table(path, {*names, self.column or BARE}, part=part, allow_bare=is_bare_allowed)
        if table.is_bare:
            if kind == "facts":
                raise InputError(f"{path}: retrieved facts come as JSON Lines, each with a list 'context'.")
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
        if self.task.answer.type == "facts":
            present = (name for name in _CONTEXT_COLUMNS if any(table.column(name)))
            column, may_be_gold = columns.named_column(table, column or next(present, "context")), not column
        elif column:
            column, may_be_gold = columns.named_column(table, column), False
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
        if self.task.answer.type == "facts":
            pairs = zip(examples, positions, strict=True)
            return [_retrieved(example, values[at], table.place(at)) for example, at in pairs]
        if not examples[0].gold.startswith("["):
            values = _as_lists(values)
        texts = [
            value if isinstance(value := values[position], str) else _as_text(value, table.place(position))
            for position in positions
        ]
        is_coded = plain_name(column) == plain_name(columns.answer_column(self.task) or "")
        if column == "slots.proof":
            texts = [proof_line(text) for text in texts]
        elif is_coded and not table.is_bare and not self.labels:
            texts = coding.as_gold_is_made(self.task, texts)
        texts = coding.as_labels(self.task, texts, self.labels, str(table.path))
        contexts = self._own_contexts(table)
        return [
            Prediction(example.index, "", text, contexts.get(position))
            for example, text, position in zip(examples, texts, positions, strict=True)
        ]

    def _refuse_gold(self, table: Table, column: str, texts: Sequence[str]) -> None:
        """A copy is still one after a spreadsheet has turned its 09 into 9, and its 9/11 into a date."""
        pairs = list(zip(texts, (example.gold for example in self.dataset.examples), strict=True))
        if self.task.answer.type == "numeral":
            pairs = [(text, gold) for text, gold in pairs if number_value(gold) is not None] or pairs
        equal = sum(squeezed(text) == squeezed(gold) or same_number(text, gold) for text, gold in pairs)
        if equal >= _NEARLY_ALL * len(pairs):
            raise InputError(
                f"{table.path}: '{column}' equals the gold in {'nearly ' * (equal < len(pairs))}every row. "
                f"If it really holds predictions, say so with --column {column}"
            )

    def _own_contexts(self, table: Table) -> dict[int, dict[str, str]]:
        """By position. Only a task whose sentences are retrieved takes other sentences than its own."""
        if "gold_context" not in self.dataset.examples[0].fields:
            return {}
        given = zip(table.column("worldtree_provenance"), table.column("context"), strict=True)
        return {
            position: _context(facts, table.place(position))
            for position, (provenance, context) in enumerate(given)
            if (facts := provenance or context)
        }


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


def _as_text(value: Any, place: str) -> str:
    while isinstance(value, list | tuple) and len(value) < 2:
        value = value[0] if value else None
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, Number):
        return "" if value is None or value != value else str(value)
    inner = next(iter(value), None) if isinstance(value, dict) else 0 if isinstance(value, list) else None
    hint = "" if inner is None else f" A dot reaches inside, as in --column NAME.{inner}"
    raise InputError(f"{place}: a prediction is one text or number, not {value!r:.60}.{hint}")


def _context(facts: Any, place: str) -> dict[str, str]:
    """Facts by sentence id, from a list, a mapping, `sent1: ... sent2: ...` or one fact a line."""
    if isinstance(facts, str):
        start, *pieces = _SENTENCE_ID.split(facts)
        has_ids = pieces and not start
        facts = dict(zip(pieces[::2], pieces[1::2], strict=True)) if has_ids else facts.splitlines()
    if isinstance(facts, list | tuple):
        facts = {f"sent{number}": fact for number, fact in enumerate(facts, 1)}
    if isinstance(facts, dict):
        texts = {
            name: fact.get("original_text") if isinstance(fact, dict) else fact
            for name, fact in facts.items()
        }
        if all(isinstance(text, str) for text in texts.values()):
            return {name: str(text) for name, text in texts.items()}
    raise InputError(f"{place}: expected the texts of the retrieved facts, not {facts!r:.60}.")


def _retrieved(example: Example, facts: Any, place: str) -> Prediction:
    context = _context(facts, place)
    return Prediction(example.index, "", "\n".join(context.values()), context)
