"""Finding the answer in what a model wrote."""

import re
from collections.abc import Sequence

from toolkit.answers.interface import Answered, answer_type
from toolkit.core.records import Example, Prediction, ScoringProtocol
from toolkit.data.templates import FILTERS
from toolkit.specs.task import Task

READING_VERSION = 1
"""Raised whenever a change can alter what `read_answer` finds. The official protocol never changes."""


def read_answer(
    task: Task, example: Example, output: str, protocol: ScoringProtocol = "default"
) -> str | None:
    """The answer in an output, or None if it has none. The official protocol reads no prose."""
    answers = answer_type(task, protocol)
    if answers.is_verbatim:
        return output
    text = output if answers.is_official else _past_thinking(output)
    if text is not None and task.answer.calculator:
        text = FILTERS.load("calculator")(text)
    if text is not None and task.answer.pattern:
        text = _last_match(task.answer.pattern, text)
    return None if text is None else answers.find(example, text)


def read_answers(
    task: Task, examples: Sequence[Example], predictions: Sequence[Prediction], protocol: ScoringProtocol
) -> list[Answered]:
    pairs = zip(examples, predictions, strict=True)
    return [Answered(row, each, read_answer(task, row, each.output, protocol)) for row, each in pairs]


def _past_thinking(output: str) -> str | None:
    text = output.rpartition("</think>")[2]
    return None if "<think>" in text else text


def _last_match(pattern: str, text: str) -> str | None:
    matches = list(re.finditer(pattern, text))
    return matches[-1][matches[-1].lastindex or 0] if matches else None
