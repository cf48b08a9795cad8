"""Reading predictions from the files that people have."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.records import Dataset, Example, Prediction
from toolkit.data.tables import Table, read_table
from toolkit.data.templates import plain_name
from toolkit.data.values import number_value, same_number
from toolkit.exchange import coding, columns
from toolkit.exchange.alignment import align, require_count, squeezed
from toolkit.exchange.lines import read_lines
from toolkit.scoring.trees.parsing import proof_line
from toolkit.specs.task import Task

_CONTEXT_COLUMNS = ("worldtree_provenance", "meta.triples", "context", "output")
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
        kind, rows = self.task.answer.type, len(self.dataset.examples)
        header_names = columns.header_names(self.task)
        if not self.column and (lines := read_lines(path, header_names, proofs=kind == "proof")) is not None:
            if kind == "facts":
                raise InputError(f"{path}: retrieved facts come as JSON Lines, each with a list 'context'.")
            while len(lines) > rows and not lines[-1].strip():
                lines.pop()
            return self.read_outputs(lines, str(path))
        table = read_table(path, {*header_names, self.column or "output"}, scalar_column="output")
        table.drop_empty_end(keep=rows)
        if len(table.rows) == 1 < rows and path.suffix.lower() == ".json":
            raise InputError(
                f"{path} has one object for {rows:,} rows. Save a list of rows (in pandas, orient='records')."
            )
        return self._read_retrieved(table) if kind == "facts" else self._read_column(table)

    def read_outputs(self, given: Iterable[Any], origin: str = "The list") -> list[Prediction]:
        if isinstance(given, Mapping | Set) or not isinstance(given, Iterable):
            raise InputError(f"Predictions are a file, or a list in row order, not a {type(given).__name__}.")
        outputs = list(given)
        require_count(len(outputs), origin, self.task, self.dataset)
        if self.task.answer.type == "facts":
            pairs = zip(self.dataset.examples, outputs, strict=True)
            return [_retrieved(example, facts, f"{origin}, row {example.index}") for example, facts in pairs]
        texts = [
            output if isinstance(output, str) else _as_text(output, f"{origin}, row {row}")
            for row, output in enumerate(outputs)
        ]
        texts = coding.as_labels(self.task, texts, self.labels, origin)
        return [
            Prediction(example.index, "", text)
            for example, text in zip(self.dataset.examples, texts, strict=True)
        ]

    def _read_column(self, table: Table) -> list[Prediction]:
        if self.column:
            column, may_be_gold = columns.named_column(table, self.column), False
        else:
            column, may_be_gold = columns.only_candidate(table, self.task, self.dataset.columns)
        positions = align(table, self.task, self.dataset, self.data_dir)
        values = table.column(column, required=True)
        texts = [
            value if isinstance(value := values[position], str) else _as_text(value, table.place(position))
            for position in positions
        ]
        if column == "slots.proof":
            texts = [proof_line(text) for text in texts]
        elif plain_name(column) == plain_name(columns.answer_column(self.task) or "") and not self.labels:
            texts = coding.as_gold_is_made(self.task, texts)
        texts = coding.as_labels(self.task, texts, self.labels, str(table.path))
        if may_be_gold:
            self._refuse_gold(table, column, texts)
        contexts = self._own_contexts(table)
        return [
            Prediction(example.index, "", text, contexts.get(position))
            for example, text, position in zip(self.dataset.examples, texts, positions, strict=True)
        ]

    def _refuse_gold(self, table: Table, column: str, texts: Sequence[str]) -> None:
        """A copy is still one after a spreadsheet has turned its 09 into 9, and its 9/11 into a date."""
        pairs = list(zip(texts, (example.gold for example in self.dataset.examples), strict=True))
        if self.task.answer.type == "numeral":
            pairs = [(text, gold) for text, gold in pairs if number_value(gold) is not None] or pairs
        if all(squeezed(text) == squeezed(gold) or same_number(text, gold) for text, gold in pairs):
            raise InputError(
                f"{table.path}: '{column}' equals the gold in every row. "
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

    def _read_retrieved(self, table: Table) -> list[Prediction]:
        present = (name for name in _CONTEXT_COLUMNS if any(table.column(name)))
        column = columns.named_column(table, self.column or next(present, "context"))
        values = table.column(column, required=True)
        pairs = zip(self.dataset.examples, align(table, self.task, self.dataset, self.data_dir), strict=True)
        predictions = [_retrieved(example, values[at], table.place(at)) for example, at in pairs]
        if not self.column:
            self._refuse_gold(table, column, [prediction.output for prediction in predictions])
        return predictions


def _as_text(value: Any, place: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, Number):
        return "" if value is None or value != value else str(value)
    raise InputError(f"{place}: a prediction is one text or number, not {value!r:.60}.")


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
