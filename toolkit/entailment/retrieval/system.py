"""A system whose answer is the facts that it retrieves."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction
from toolkit.entailment.facts import numbered
from toolkit.entailment.retrieval.retriever import FactRetriever
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.systems.interface import System


def hypothesis_of(example: Example) -> str:
    if not isinstance(hypothesis := example.fields.get("hypothesis"), str):
        raise InputError(f"Row {example.index}: a retriever needs a text field named 'hypothesis'.")
    return hypothesis


class RetrievingSystem(System[Retriever]):
    def __post_init__(self) -> None:
        if self.task.answer.type != "facts":
            raise InputError(
                f"{self.model.name} retrieves facts, which is not what {self.task.name} asks for."
            )
        self._retriever = FactRetriever(self.model, self.split, self.runtime, self.task)
        self.trained = self._retriever.trained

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
