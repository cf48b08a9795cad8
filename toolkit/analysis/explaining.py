"""For each row of a run: where its answer was read, and what is wrong with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from toolkit.analysis.breakdowns import confusion
from toolkit.analysis.sides import Side
from toolkit.answers.interface import Answered, AnswerType, Outlines, Reading, answer_type
from toolkit.answers.marks import Mark, MarkKind, Span
from toolkit.answers.reading import OutputReader
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.core.redaction import public
from toolkit.leaderboard.submission import Provenance
from toolkit.runs.folder import Run
from toolkit.runs.record import RunRecord
from toolkit.runs.signatures import metric_behind, named_metrics
from toolkit.scoring.interface import Inputs, Scorer
from toolkit.scoring.registry import open_metric
from toolkit.scoring.samples import by_sample, read_samples

ANSWER = MarkKind("answer", "The part of the output that was read as its answer.", "answer")
_UNREADABLE = MarkKind("unreadable", "No answer could be read in the output, so it counts as wrong.")
EVENTS = {
    "capped_outputs": MarkKind("capped", "The output reached the length cap, and may be cut.", "missing"),
    "cut_prompts": MarkKind("cut prompt", "The prompt lost text to the length limit.", "missing"),
    "filtered_rows": MarkKind("filtered", "The server filtered the output, or the model declined."),
    "refused_rows": MarkKind("refused", "The server refused the request."),
}
"""By the name of their count, which is of the row and does not tell its samples apart."""

Marked = list[tuple[int, int, str]]
"""Stretches of a text, each with the name of its kind of mark."""


@dataclass(frozen=True)
class Explanation:
    """Of one sample of each row. Rows go by their position in the run."""

    rows: list[Answered]
    steps: list[str]
    outlines: list[Outlines] | None
    marked_rows: dict[MarkKind, list[int]]
    in_outputs: dict[int, Marked]
    in_golds: dict[int, Marked]


class ExplainedRun:
    """A run or a leaderboard entry, with what a report shows of it."""

    def __init__(
        self,
        side: Side,
        made: RunRecord | Provenance,
        scorers: Sequence[Scorer],
        readings: Sequence[Sequence[Reading]],
    ) -> None:
        self.name, self.scores, self.warnings = public(side.name), side.scores, side.warnings
        self.task, self.statistics, self.examples = side.task, side.statistics, side.examples
        self.made, self.is_entry = made, isinstance(made, Provenance)
        self.answers = answer_type(self.task, side.protocol)
        self.samples = [
            _explain_sample(self.answers, scorers, self.examples, *sample)
            for sample in zip(by_sample(side.predictions), readings, strict=True)
        ]
        # A row counts once for each kind of mark, and each step, that any of its samples has.
        marked = [
            (kind, row) for each in self.samples for kind, rows in each.marked_rows.items() for row in rows
        ]
        self.totals = Counter(kind for kind, _ in dict.fromkeys(marked))
        steps = zip(*(sample.steps for sample in self.samples), strict=True)
        self.steps = Counter(step for of_row in steps for step in dict.fromkeys(of_row))
        self.confusion = confusion(self.task.answer.labels, self.samples[0].rows)

    @classmethod
    def of_run(cls, side: Side, run: Run) -> Self:
        whole = replace(side, examples=run.examples(), predictions=run.predictions())
        return cls(whole, run.record, _scorers(run.record), run.all_readings())

    @classmethod
    def of_entry(cls, side: Side, made: Provenance, like: Run) -> Self:
        """Marked by the metrics of the run beside it."""
        readings = read_samples(OutputReader(side.task), side.examples, side.predictions, side.protocol)
        return cls(side, made, _scorers(like.record), readings)


def _explain_sample(
    answers: AnswerType,
    scorers: Sequence[Scorer],
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    readings: Sequence[Reading],
) -> Explanation:
    read = [reading.answer for reading in readings]
    rows = list(map(Answered, examples, predictions, read))
    inputs = Inputs(answers.task, examples, predictions, read, examples, answers.protocol, Runtime())
    by_metric = [found for scorer in scorers if (found := scorer.marks(inputs))]
    outlines = answers.outlines(rows)

    marked_rows: dict[MarkKind, list[int]] = defaultdict(list)
    in_outputs: dict[int, Marked] = defaultdict(list)
    in_golds: dict[int, Marked] = defaultdict(list)
    for position, (row, reading) in enumerate(zip(rows, readings, strict=True)):
        marks = [*_general_marks(row), *answers.marks(row)]
        marks += [mark for each in by_metric for mark in each[position]]
        if outlines:
            marks += [Mark(line.mark) for lines in outlines[position] for line in lines if line.mark]
        output = row.prediction.output
        span = reading.span or _place(answers, reading, output)
        spans = [span] if span else [] if answers.is_short else _places_of_parts(reading, output)
        if spans and output[slice(*spans[0])].strip() != output.strip():
            in_outputs[position] += [(*each, ANSWER.name) for each in spans]
            marked_rows[ANSWER].append(position)
        for kind in dict.fromkeys(mark.kind for mark in marks):
            marked_rows[kind].append(position)
        for kind, in_answer, in_gold in marks:
            if in_answer and span and output[slice(*span)] == row.answer:
                in_outputs[position].append((span[0] + in_answer[0], span[0] + in_answer[1], kind.name))
            if in_gold:
                in_golds[position].append((*in_gold, kind.name))
    steps = [reading.step for reading in readings]
    return Explanation(rows, steps, outlines, dict(marked_rows), in_outputs, in_golds)


def _scorers(record: RunRecord) -> list[Scorer]:
    """Those behind the run's scores, less any that would run a user's code."""
    keys = {signature: key for key, signature in record.scores.signatures.items()}
    metrics = (metric_behind(key, each, record.protocol, named_metrics(record)) for each, key in keys.items())
    return [open_metric(metric) for metric in metrics if metric]


def _general_marks(row: Answered) -> Iterator[Mark]:
    if row.answer is None:
        yield Mark(_UNREADABLE)
    yield from (Mark(EVENTS[name]) for name, n in row.prediction.counts.items() if n and name in EVENTS)


def _place(answers: AnswerType, reading: Reading, output: str) -> Span | None:
    """Of an answer whose reader gave none. A short one that stands in several places is left unmarked."""
    answer = reading.answer
    if not answer or answer not in output:
        return None
    if answers.is_short and (answers.task.answer.calculator or output.count(answer) > 1):
        return None
    start = output.rindex(answer)
    return start, start + len(answer)


def _places_of_parts(reading: Reading, output: str) -> list[Span]:
    """Of an answer that was put together from parts of the output, as steps are from prose. All or none."""
    spans, end = [], len(output)
    for part in filter(None, map(str.strip, reversed(re.split(r"[;\n]", reading.answer or "")))):
        if (end := output.rfind(part, 0, end)) < 0:
            return []
        spans.append((end, end + len(part)))
    return spans[::-1]
