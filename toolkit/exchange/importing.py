"""Reading predictions from the files that people have."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.files import read_text
from toolkit.core.records import Dataset, Example, Prediction
from toolkit.data.loading import read_split
from toolkit.data.tables import MAX_BYTES, Table, read_table
from toolkit.data.templates import plain_name, render_fields
from toolkit.exchange import columns
from toolkit.exchange.alignment import align, require_count
from toolkit.scoring.trees.parsing import proof_line
from toolkit.specs.task import Task

_TABLES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".xlsx", ".xls")
_CONTEXT_COLUMNS = ("worldtree_provenance", "meta.triples", "context")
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
        header_names = columns.header_names(self.task) | {plain_name(self.column or "output")}
        if path.suffix.lower() not in _TABLES or self._is_headerless(path, header_names):
            return self._read_lines(path, header_names)
        table = read_table(path, header_names, scalar_column="output")
        while len(table.rows) > len(self.dataset.examples) and not any(table.rows[-1].values()):
            table.rows.pop()
        if self.task.answer.type == "facts":
            return self._read_retrieved(table)
        return self._read_column(table)

    def read_outputs(self, outputs: Sequence[Any], origin: str = "The list") -> list[Prediction]:
        require_count(len(outputs), origin, self.task, self.dataset)
        pairs = zip(self.dataset.examples, outputs, strict=True)
        if self.task.answer.type == "facts":
            return [
                _retrieved(example, _context(facts, f"{origin}, row {example.index}"))
                for example, facts in pairs
            ]
        texts = self._with_labels(
            [_text(output, f"{origin}, row {example.index}") for example, output in pairs], origin
        )
        return [
            Prediction(example.index, "", text)
            for example, text in zip(self.dataset.examples, texts, strict=True)
        ]

    def _is_headerless(self, path: Path, header_names: set[str]) -> bool:
        """EntailmentBank's TSV is one proof a line, and so is many a one-column CSV."""
        if path.suffix.lower() not in (".csv", ".tsv") or self.column:
            return False
        lines = read_text(path, limit=MAX_BYTES).split("\n", 20)[:20]
        cells = (cell for line in lines for cell in re.split(r"[,;\t|]", line))
        is_proofs = any(line.lstrip().startswith("$") for line in lines)
        if not is_proofs and header_names.intersection(map(plain_name, cells)):
            return False
        separators = "\t" if path.suffix.lower() == ".tsv" else ',;\t"'
        if any(separator in line.strip() for line in lines for separator in separators) and not is_proofs:
            raise InputError(
                f"{path}: no header names a column of predictions. Name it with --column or, "
                "if each whole line is a prediction, save the file as .txt."
            )
        return True

    def _read_lines(self, path: Path, header_names: set[str]) -> list[Prediction]:
        if self.column:
            raise InputError(f"{path} is read as one output a line, so --column does not apply.")
        if self.task.answer.type == "facts":
            raise InputError(f"{path}: retrieved facts come as JSON Lines, each row with a list 'context'.")
        lines = read_text(path, limit=MAX_BYTES).removesuffix("\n").split("\n")
        rows = len(self.dataset.examples)
        if plain_name(lines[0]) in header_names:
            del lines[0]
        while len(lines) > rows and not lines[-1].strip():
            lines.pop()
        return self.read_outputs(lines, str(path))

    def _read_column(self, table: Table) -> list[Prediction]:
        if self.column:
            column = columns.named_column(table, self.column)
        elif len(table.columns()) == 1 and plain_name(table.columns()[0]) in columns.PREDICTION_NAMES - {
            "slots"
        }:
            column = table.columns()[0]
        else:
            data_columns = read_split(self.task, self.dataset.split, self.data_dir).columns()
            column = columns.only_candidate(table, self.task, data_columns)
        positions = align(table, self.task, self.dataset)
        values = table.column(column, required=True)
        texts = [_text(values[position], table.place(position)) for position in positions]
        if not self.column and plain_name(column.partition(".")[0]) not in columns.PREDICTION_NAMES:
            self._refuse_gold(table, column, texts)
        if column == "slots.proof":
            texts = [proof_line(text) for text in texts]
        elif self._is_answer_column(column) and not self.labels:
            texts = [self._as_gold_is_made(text) for text in texts]
        texts = self._with_labels(texts, str(table.path))
        contexts = self._own_contexts(table)
        return [
            Prediction(example.index, "", text, contexts[position] if contexts else None)
            for example, text, position in zip(self.dataset.examples, texts, positions, strict=True)
        ]

    def _is_answer_column(self, column: str) -> bool:
        return plain_name(column) == plain_name(columns.answer_column(self.task) or "")

    def _as_gold_is_made(self, value: str) -> str:
        """SemEval's layout gives an answer in the data's own coding, such as NQuAD's 0 for A."""
        with suppress(InputError):
            return render_fields(self.task.answer.gold, {str(columns.answer_field(self.task)): value})
        return value

    def _refuse_gold(self, table: Table, column: str, texts: Sequence[str]) -> None:
        pairs = zip(texts, self.dataset.examples, strict=True)
        if all(
            self._as_gold_is_made(text).strip().casefold() == example.gold.casefold()
            for text, example in pairs
        ):
            raise InputError(
                f"{table.path}: '{column}' equals the gold in every row. "
                f"If it really holds predictions, say so with --column {column}"
            )

    def _with_labels(self, texts: list[str], origin: str) -> list[str]:
        known = {label.casefold(): label for label in self.task.answer.labels}
        numbers = [text.strip().removesuffix(".0") for text in texts]
        if not self.labels:
            codes = {str(number) for number in range(len(known) + 1)}
            if (
                known
                and not codes.intersection(known)
                and any(numbers)
                and codes.issuperset(filter(None, numbers))
            ):
                raise InputError(
                    f"{origin}: the predictions are numbers, and the labels are not. Say what 0, 1... stand for, "
                    f"as in --labels '{','.join(known.values())}'"
                )
            return texts
        meanings = {}
        for number, label in enumerate(self.labels):
            if (name := label.strip().casefold()) not in known:
                raise InputError(
                    f"--labels: {self.task.name} has no label '{label}'. {did_you_mean(label, known.values())}"
                )
            meanings[str(number)] = known[name]
        if unknown := next(
            (number for number in numbers if number.isdigit() and number not in meanings), None
        ):
            raise InputError(
                f"{origin}, row {numbers.index(unknown)}: --labels gives no meaning for {unknown}."
            )
        return [meanings.get(number, text) for number, text in zip(numbers, texts, strict=True)]

    def _own_contexts(self, table: Table) -> list[dict[str, str] | None] | None:
        """Only a task whose sentences are retrieved takes other sentences than its own."""
        if "gold_context" not in self.dataset.examples[0].fields:
            return None
        given = zip(table.column("worldtree_provenance"), table.column("context"), strict=True)
        return [
            _context(facts, table.place(position)) if (facts := provenance or context) else None
            for position, (provenance, context) in enumerate(given)
        ]

    def _read_retrieved(self, table: Table) -> list[Prediction]:
        if self.column:
            column = columns.named_column(table, self.column)
        else:
            present = (name for name in (*_CONTEXT_COLUMNS, "output") if any(table.column(name)))
            column = columns.named_column(table, next(present, "context"))
        values = table.column(column, required=True)
        pairs = zip(self.dataset.examples, align(table, self.task, self.dataset), strict=True)
        predictions = [_retrieved(example, _context(values[at], table.place(at))) for example, at in pairs]
        if not self.column and [each.output for each in predictions] == [
            e.gold for e in self.dataset.examples
        ]:
            raise InputError(
                f"{table.path}: '{column}' holds the gold facts. To score them, pass --column {column}"
            )
        return predictions


def _text(value: Any, place: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{place}: a prediction is one text or number, not {value!r:.60}.")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _context(facts: Any, place: str) -> dict[str, str]:
    """Facts by sentence id, from a list, a mapping, `sent1: ... sent2: ...` or one fact a line."""
    if isinstance(facts, str):
        start, *pieces = _SENTENCE_ID.split(facts)
        facts = (
            dict(zip(pieces[::2], pieces[1::2], strict=True)) if pieces and not start else facts.splitlines()
        )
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


def _retrieved(example: Example, context: dict[str, str]) -> Prediction:
    return Prediction(example.index, "", "\n".join(context.values()), context)
