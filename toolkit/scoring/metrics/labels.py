"""Metrics for answers that are right or wrong."""

import numpy as np
from numpy.typing import NDArray

from toolkit.numeval.programs import is_complex
from toolkit.scoring.aggregates import NO_LABEL, Statistic
from toolkit.scoring.interface import Inputs, Scorer


def _correct(inputs: Inputs) -> NDArray[np.bool_]:
    pairs = zip(inputs.answers, inputs.golds(), strict=True)
    return np.array([answer is not None and answer.strip() == gold.strip() for answer, gold in pairs])


class Accuracy(Scorer):
    answer_types = ("label", "numeral", "text")

    program_field: str = "program"
    """If the examples have this field, simple and complex calculations are also scored apart."""

    def keys(self) -> tuple[str, ...]:
        return ("accuracy", "accuracy_simple", "accuracy_complex")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        correct = _correct(inputs)
        measured = {"accuracy": Statistic.mean(correct)}
        if inputs.has_field(self.program_field):
            hard = np.array([is_complex(str(program)) for program in inputs.column(self.program_field)])
            measured["accuracy_simple"] = Statistic.mean(correct, ~hard)
            measured["accuracy_complex"] = Statistic.mean(correct, hard)
        return measured


class F1(Scorer):
    answer_types = ("label",)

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
        return {"micro_f1": Statistic.mean(_correct(inputs)), "macro_f1": Statistic.macro_f1(gold, predicted)}


class PaperOptionRules(Scorer):
    """An output of the form `B 300`, judged by its first character and by its last piece."""

    answer_types = ("label",)

    numeral_field: str = "numeral"

    def keys(self) -> tuple[str, ...]:
        return ("option_accuracy_paper", "numeral_accuracy_paper")

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        outputs = [prediction.output.strip() for prediction in inputs.predictions]
        letters = zip(outputs, inputs.golds(), strict=True)
        numerals = zip(outputs, inputs.column(self.numeral_field), strict=True)
        return {
            "option_accuracy_paper": Statistic.mean([output[:1] == letter for output, letter in letters]),
            "numeral_accuracy_paper": Statistic.mean(
                [output.rpartition(" ")[2] == str(numeral).strip() for output, numeral in numerals]
            ),
        }
