"""Scores of all of a row's samples together."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import PositiveInt

from toolkit.answers.interface import AnswerType, answer_type
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.specs.metric import Metric


class Votes(Scorer):
    """Whether the most frequent answer is right, and whether any is."""

    is_bounded = True
    compares_samples = True

    k: PositiveInt = 1
    """The samples of each row."""

    def keys(self) -> tuple[str, ...]:
        return (f"maj_at_{self.k}", f"pass_at_{self.k}")

    def measure_samples(self, samples: Sequence[Inputs]) -> dict[str, Statistic]:
        if len(samples) != self.k:
            raise MetricUnavailableError(f"It needs {self.k} samples of each row, not {len(samples)}.")
        answers = answer_type(samples[0].task, samples[0].protocol)
        correct = np.transpose([sample.correct() for sample in samples])
        winners = [majority(row, answers) for row in zip(*(each.answers for each in samples), strict=True)]
        # Where nothing votes, every sample is wrong.
        by_majority = correct[np.arange(len(correct)), [winner or 0 for winner in winners]]
        return dict(zip(self.keys(), map(Statistic.mean, (by_majority, correct.any(axis=1))), strict=True))


def majority(samples: Iterable[str | None], answers: AnswerType) -> int | None:
    """The position of the first sample with the most frequent answer. A tie goes to the earlier answer."""
    firsts: dict[str, int] = {}
    votes: Counter[int] = Counter()
    for position, answer in enumerate(samples):
        if not answer:
            continue
        # Both ways round, since 007 is right for a gold of 7, but 7 is not for 007.
        equal = (
            first
            for other, first in firsts.items()
            if answers.is_right(answer, other) and answers.is_right(other, answer)
        )
        votes[firsts.setdefault(answer, next(equal, position))] += 1
    return votes.most_common(1)[0][0] if votes else None


def votes_metric(k: int) -> Metric:
    return Metric(name="votes", implementation="votes", parameters={"k": k})


def votes_behind(key: str) -> list[Metric]:
    """The metric that gives a key such as maj_at_5, which no YAML file names."""
    found = re.fullmatch(r"(?:maj|pass)_at_([1-9][0-9]{0,3})", key)
    return [votes_metric(int(found[1]))] if found else []
