"""Predictions that are written in a code: numbers for labels, or the data's own coding of its answers."""

from collections.abc import Sequence

from toolkit.core.errors import InputError, did_you_mean
from toolkit.data.templates import render_fields
from toolkit.data.values import as_id
from toolkit.runs.importing.columns import answer_field
from toolkit.specs.task import Task


def decode_answers(task: Task, texts: Sequence[str]) -> list[str]:
    """SemEval's layout gives an answer in the data's own coding, such as NQuAD's 0 for A."""

    def decode(text: str) -> str:
        value = as_id(text) if task.answer.labels and as_id(text).isdigit() else text
        try:
            return render_fields(task.answer.gold, {str(answer_field(task)): value})
        except InputError:
            return text

    decoded = {text: decode(text) for text in set(texts)}
    return [decoded[text] for text in texts]


def decode_labels(task: Task, texts: list[str], meanings: Sequence[str] | None, origin: str) -> list[str]:
    """`meanings` are the labels that 0, 1, 2... stand for."""
    labels = task.answer.labels
    if not (labels or meanings):
        return texts
    codes = {as_id(text) for text in set(texts)} - {""}
    if meanings:
        by_code = {str(number): _label(task, meaning) for number, meaning in enumerate(meanings)}
        if unknown := sorted(code for code in codes - by_code.keys() if code.isdigit()):
            raise InputError(f"{origin}: --labels gives no meaning for {unknown[0]}. It counts from 0.")
    else:
        by_code = {label: label for label in labels if label.isdigit() and f"{label}.0" not in labels}
        usual = {str(number) for number in range(-1, len(labels) + 1)}
        if codes and codes <= usual and usual.isdisjoint(labels):
            raise InputError(
                f"{origin}: the predictions are numbers, and the labels are not. "
                f"Say what 0, 1... stand for, as in --labels '{','.join(labels)}'"
            )
    return [by_code.get(as_id(text), text) for text in texts]


def _label(task: Task, name: str) -> str:
    for label in task.answer.labels:
        if label.casefold() == name.strip().casefold():
            return label
    raise InputError(f"--labels: {task.name} has no label '{name}'. {did_you_mean(name, task.answer.labels)}")
