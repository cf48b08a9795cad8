"""A row's several outputs, as that many sets of predictions with one output each."""

from collections.abc import Sequence
from dataclasses import replace

from toolkit.answers.interface import Reading
from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, ScoringProtocol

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
    reader: OutputReader,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    protocol: ScoringProtocol,
) -> Readings:
    return [
        [reader.read(example, each.output, protocol) for example, each in zip(examples, sample, strict=True)]
        for sample in by_sample(predictions)
    ]
