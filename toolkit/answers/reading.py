"""Finding the answer in what a model wrote."""

import re

from toolkit.answers.interface import Reading, answer_type
from toolkit.core.records import Example, ScoringProtocol
from toolkit.core.thinking import answer_start
from toolkit.data.templates import FILTERS
from toolkit.specs.task import Task

READING_VERSION = 2
"""Raised whenever a change can alter which answer is read, or how it compares, by default."""


def read_output(task: Task, example: Example, output: str, protocol: ScoringProtocol = "default") -> Reading:
    """Set the thinking aside, apply the task's own rules, and let its answer type find the answer."""
    answers = answer_type(task, protocol)
    if answers.is_verbatim:
        return Reading(output, "whole")
    if (start := 0 if answers.is_official else answer_start(output)) is None:
        return Reading(None, "still thinking")
    text = output[start:]
    if task.answer.calculator:
        text = FILTERS.load("calculator")(text)
    if task.answer.pattern:
        if not (matches := list(re.finditer(task.answer.pattern, text))):
            return Reading(None, "not found")
        text = matches[-1][matches[-1].lastindex or 0] or ""
    answer, step, span = answers.locate(example, text)
    is_in_place = text == output[start:]
    return Reading(answer, step, (start + span[0], start + span[1]) if span and is_in_place else None)


def read_answer(
    task: Task, example: Example, output: str, protocol: ScoringProtocol = "default"
) -> str | None:
    return read_output(task, example, output, protocol).answer
