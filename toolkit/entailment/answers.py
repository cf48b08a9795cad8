"""EntailmentBank's two types of answer: a proof, and the facts that a retriever found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from toolkit.answers.interface import Answered, AnswerType, Exporter, Outlines
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.tables import DataTable
from toolkit.entailment.facts import read_context, retrieved_facts
from toolkit.entailment.outlines import fact_outlines, proof_outlines
from toolkit.entailment.proofs.language import find_proof
from toolkit.entailment.scoring.alignment import official_examples, score_proof
from toolkit.entailment.scoring.parsing import MARKER, proof_line, proof_text
from toolkit.entailment.storing import FactStorage, ProofStorage

_SLOT = "slots.proof"
_FACT_COLUMNS = ("worldtree_provenance", "meta.triples", "context", "output")


class ProofAnswer(AnswerType):
    has_accuracy = False
    line_marker = MARKER
    other_columns = ("angle", "worldtree_provenance")
    storage = ProofStorage

    @property
    def is_verbatim(self) -> bool:
        return self.is_official

    def find(self, example: Example, text: str) -> str | None:
        text = self.after_marker(text)
        return find_proof(text) or (text if "->" in text else None)

    def is_right(self, answer: str, gold: str) -> bool:
        """The same steps in the same words. The metrics give partial credit."""
        return proof_text(answer).split() == proof_text(find_proof(gold) or gold).split()

    def usual_column(self, table: DataTable) -> tuple[str, bool] | None:
        return (_SLOT, False) if "slots" in table.columns() else None

    def import_output(self, value: Any, column: str) -> str:
        text = super().import_output(value, column)
        return proof_line(text) if column == _SLOT else text

    def import_contexts(
        self, table: DataTable, column: str, example: Example
    ) -> Mapping[int, Mapping[str, str]]:
        """Only a task whose sentences are retrieved takes other sentences than its own."""
        if "gold_context" not in example.fields:
            return {}
        given = zip(table.column("worldtree_provenance"), table.column("context"), strict=True)
        return _contexts(
            table, {at: facts for at, (first, second) in enumerate(given) if (facts := first or second)}
        )

    def exporters(self) -> Mapping[str, Exporter]:
        return {".tsv": _proof_lines, ".jsonl": _proof_slots}

    def outlines(self, rows: Sequence[Answered]) -> list[Outlines] | None:
        examples = [row.example for row in rows]
        if not {"hypothesis", "context"} <= examples[0].fields.keys():
            return None
        scored = official_examples(examples, examples) if self.is_official else examples
        return [
            proof_outlines(score_proof(example, answer, context=prediction.context, protocol=self.protocol))
            for example, (_, prediction, answer) in zip(scored, rows, strict=True)
        ]

    def slices(self, outlines: Sequence[Outlines]) -> dict[str, list[str]]:
        return {"proof depth": [str(max((line.depth for line in gold), default=0)) for _, gold in outlines]}


class FactsAnswer(AnswerType):
    has_accuracy = False
    storage = FactStorage

    @property
    def is_verbatim(self) -> bool:
        return True

    def find(self, example: Example, text: str) -> str | None:
        return text

    def usual_column(self, table: DataTable) -> tuple[str, bool] | None:
        if table.is_bare:
            raise InputError(f"{table.path}: retrieved facts come as JSON Lines, each with a list 'context'.")
        return next((name for name in _FACT_COLUMNS if any(table.column(name))), "context"), True

    def import_output(self, value: Any, column: str) -> str:
        return "\n".join(read_context(value).values())

    def import_contexts(
        self, table: DataTable, column: str, example: Example
    ) -> Mapping[int, Mapping[str, str]]:
        return _contexts(table, dict(enumerate(table.column(column))))

    def exporters(self) -> Mapping[str, Exporter]:
        return {".jsonl": _fact_lines}

    def outlines(self, rows: Sequence[Answered]) -> list[Outlines] | None:
        return [fact_outlines(retrieved_facts(row.prediction), row.example.gold.splitlines()) for row in rows]


def _contexts(table: DataTable, values: Mapping[int, Any]) -> dict[int, dict[str, str]]:
    contexts = {}
    for position, facts in values.items():
        try:
            contexts[position] = read_context(facts)
        except ValueError as error:
            raise InputError(f"{table.place(position)}: {error}") from None
    return contexts


def _proof_lines(rows: Sequence[Answered]) -> Iterator[str]:
    for _, prediction, answer in rows:
        if prediction.context:
            raise InputError("These proofs have their own sentences, which only .jsonl can hold.")
        yield f"{MARKER} = {' '.join(proof_text(answer or '').splitlines())};"


def _proof_slots(rows: Sequence[Answered]) -> Iterator[str]:
    for example, prediction, answer in rows:
        line = {"id": example.fields.get("id"), "slots": {"proof": proof_text(answer or "")}}
        facts = {
            name: {"uuid": "", "original_text": text} for name, text in (prediction.context or {}).items()
        }
        yield json.dumps(line | ({"worldtree_provenance": facts} if facts else {}))


def _fact_lines(rows: Sequence[Answered]) -> Iterator[str]:
    for example, prediction, _ in rows:
        yield json.dumps(
            {"hypothesis": example.fields.get("hypothesis"), "context": retrieved_facts(prediction)}
        )
