"""A run's score by group of rows, and its confusion matrix."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolkit.answers.interface import Answered
from toolkit.scoring.scores import Score
from toolkit.scoring.statistics import Statistics

_MOST_GROUPS = 40
_MOST_LABELS = 20
UNREADABLE = "(unreadable)"


@dataclass(frozen=True)
class Slice:
    name: str
    key: str
    groups: dict[str, list[Score]]
    """With a score for each run."""
    left_out: int
    """The number of smaller groups."""


@dataclass(frozen=True)
class Confusion:
    answers: list[str]
    counts: dict[str, list[int]]
    """For each gold label, how often each answer was given."""


def score_slice(name: str, values: Sequence[str], runs: Sequence[Statistics], key: str) -> Slice:
    rows: dict[str, list[int]] = defaultdict(list)
    for position, value in enumerate(values):
        rows[value].append(position)
    shown = sorted(rows, key=lambda value: (-len(rows[value]), value))[:_MOST_GROUPS]
    if all(value.isdecimal() for value in shown):
        shown.sort(key=lambda value: (len(value), value))
    # A small group can miss some folds, so its rows are pooled.
    pooled = [replace(run, folds=np.zeros_like(run.folds), by_key={key: run[key]}) for run in runs]
    scores = {}
    for value in shown:
        parts = [run.subset(rows[value]) for run in pooled]
        if all(key in part for part in parts):
            scores[value] = [part.score(key) for part in parts]
    return Slice(name, key, scores, len(rows) - len(shown))


def confusion(labels: Sequence[str], rows: Sequence[Answered]) -> Confusion | None:
    if not 0 < len(labels) <= _MOST_LABELS:
        return None
    pairs = Counter((row.example.gold, row.answer or UNREADABLE) for row in rows)
    in_gold, in_answers = map(set, zip(*pairs, strict=True))
    columns = [label for label in [*labels, UNREADABLE] if label in in_gold or label in in_answers]
    return Confusion(
        columns, {gold: [pairs[gold, label] for label in columns] for gold in labels if gold in in_gold}
    )
