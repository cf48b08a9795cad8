"""A row's several outputs, as that many sets of predictions with one output each."""

from collections.abc import Sequence
from dataclasses import replace

from toolkit.answers.interface import Reading, answer_type
from toolkit.answers.reading import read_output
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, ScoringProtocol
from toolkit.specs.task import Task

Readings = list[list[Reading]]
"""By sample, and then by row."""


def by_sample(predictions: Sequence[Prediction]) -> list[Sequence[Prediction]]:
    counts = {len(prediction.outputs) for prediction in predictions}
    if len(counts) > 1:
        raise InputError(f"Every row needs as many samples, and they have {min(counts)} to {max(counts)}.")
    if (count := max(counts, default=1)) == 1:
        return [predictions]
    return [
        [replace(each, output=each.outputs[sample], samples=None) for each in predictions]
        for sample in range(count)
    ]


def read_samples(
    task: Task, examples: Sequence[Example], predictions: Sequence[Prediction], protocol: ScoringProtocol
) -> Readings:
    known: dict[object, Reading] = {}
    by_row = answer_type(task, protocol).reads_by_row

    def read(example: Example, output: str) -> Reading:
        if (key := (example.index, output) if by_row else output) not in known:
            known[key] = read_output(task, example, output, protocol)
        return known[key]

    return [
        [read(example, each.output) for example, each in zip(examples, sample, strict=True)]
        for sample in by_sample(predictions)
    ]
