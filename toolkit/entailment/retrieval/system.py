"""A system whose answer is the facts that it retrieves."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.entailment.facts import numbered
from toolkit.entailment.retrieval.retriever import open_retriever
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.specs.task import Task
from toolkit.training.record import TrainedRecord


def hypothesis_of(example: Example) -> str:
    if not isinstance(hypothesis := example.fields.get("hypothesis"), str):
        raise InputError(f"Row {example.index}: a retriever needs a text field named 'hypothesis'.")
    return hypothesis


class RetrievingSystem:
    block_size = 64
    batch_invariant = True

    def __init__(self, task: Task, model: Retriever, split: str, runtime: Runtime) -> None:
        self._retriever = open_retriever(model, split, runtime, task)

    @property
    def trained(self) -> Sequence[TrainedRecord]:
        return self._retriever.trained

    def identity(self) -> dict[str, Any]:
        return self._retriever.identity()

    def load(self, examples: Sequence[Example]) -> None:
        self._retriever.load()

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        for example in examples:
            hypothesis = hypothesis_of(example)
            [facts] = self._retriever.retrieve([hypothesis])
            context = numbered(facts)
            yield Prediction(example.index, hypothesis, "\n".join(facts), context)
