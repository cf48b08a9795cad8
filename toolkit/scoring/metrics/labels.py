"""Metrics for answers that are right or wrong."""

from toolkit.scoring.aggregates import NO_LABEL, Statistic
from toolkit.scoring.interface import Inputs, Scorer
from toolkit.specs.task import ANSWER_TYPES


class Accuracy(Scorer):
    is_bounded = True

    @classmethod
    def suits(cls, answer_type: str) -> bool:
        return ANSWER_TYPES[answer_type].has_accuracy

    def keys(self) -> tuple[str, ...]:
        return ("accuracy",)

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        return {"accuracy": Statistic.mean(inputs.correct())}


class F1(Scorer):
    answer_types = ("label",)
    is_bounded = True

    def keys(self) -> tuple[str, ...]:
        return ("micro_f1", "macro_f1")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        # Gold labels are numbered first, so that two runs on the same rows number them alike.
        numbers: dict[str, int] = {}
        gold = [numbers.setdefault(label.strip(), len(numbers)) for label in inputs.golds()]
        for label in inputs.task.answer.labels:
            numbers.setdefault(label.strip(), len(numbers))
        predicted = [
            NO_LABEL if answer is None else numbers.setdefault(answer.strip(), len(numbers))
            for answer in inputs.answers
        ]
        return {"micro_f1": Statistic.mean(inputs.correct()), "macro_f1": Statistic.macro_f1(gold, predicted)}
