"""A system whose answer is the facts that it retrieves."""

from collections.abc import Iterator, Sequence
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.entailment.facts import numbered
from toolkit.entailment.retrieval.retriever import open_retriever
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.specs.task import Task
from toolkit.systems.interface import System


def hypothesis_of(example: Example) -> str:
    if not isinstance(hypothesis := example.fields.get("hypothesis"), str):
        raise InputError(f"Row {example.index}: a retriever needs a text field named 'hypothesis'.")
    return hypothesis


class RetrievingSystem(System[Retriever]):
    def __init__(
        self, task: Task, model: Retriever, split: str, runtime: Runtime, fold: int | None = None
    ) -> None:
        super().__init__(task, model, split, runtime, fold)
        if task.answer.type != "facts":
            raise InputError(f"{model.name} retrieves facts, which is not what {task.name} asks for.")
        self._retriever = open_retriever(model, split, runtime, task)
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
