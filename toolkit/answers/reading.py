"""Finding the answer in what a model wrote."""

import re
from functools import cache, partial

from toolkit.answers.interface import AnswerType, Reading, answer_type
from toolkit.core.records import Example, ScoringProtocol
from toolkit.core.thinking import answer_start
from toolkit.data.templates import FILTERS
from toolkit.specs.task import Task

READING_VERSION = 2
"""Raised whenever a change can alter which answer is read, or how it compares, by default."""


class OutputReader:
    """Reads a task's outputs, each only once: a long one is slow to read, and several steps ask for it."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._answer_type = cache(partial(answer_type, task))
        self._calculator = cache(FILTERS.load("calculator")) if task.answer.calculator else None
        self._known: dict[tuple[ScoringProtocol, int | None, str], Reading] = {}

    def read(self, example: Example, output: str, protocol: ScoringProtocol = "default") -> Reading:
        answers = self._answer_type(protocol)
        if (key := (protocol, example.index if answers.reads_by_row else None, output)) not in self._known:
            self._known[key] = self._read(answers, example, output)
        return self._known[key]

    def _read(self, answers: AnswerType, example: Example, output: str) -> Reading:
        """Set the thinking aside, apply the task's own rules, and let its answer type find the answer."""
        if answers.is_verbatim:
            return Reading(output, "whole")
        if (start := 0 if answers.is_official else answer_start(output)) is None:
            return Reading(None, "still thinking")
        text = self._calculator(output[start:]) if self._calculator else output[start:]
        if pattern := self._task.answer.pattern:
            if not (matches := list(re.finditer(pattern, text))):
                return Reading(None, "not found")
            text = matches[-1][matches[-1].lastindex or 0] or ""
        answer, step, span = answers.locate(example, text)
        is_in_place = text == output[start:]
        return Reading(answer, step, (start + span[0], start + span[1]) if span and is_in_place else None)


def read_answer(
    task: Task, example: Example, output: str, protocol: ScoringProtocol = "default"
) -> str | None:
    return OutputReader(task).read(example, output, protocol).answer
