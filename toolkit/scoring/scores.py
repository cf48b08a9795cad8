"""The outcome of scoring a run."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel, Field


class Score(BaseModel):
    """On the papers' 0 to 100 scale, with a 95% interval."""

    value: float
    low: float
    high: float
    n: int | None = None
    """The rows that it stands on, which can be fewer than the run's. Older records lack it."""
    official: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The value under the official protocol, if that is another."""


class Scores(BaseModel):
    metrics: dict[str, Score] = Field(default_factory=dict)
    """By key, such as `rouge1`."""
    signatures: dict[str, str] = Field(default_factory=dict)
    """By key. Scores are comparable only if these are equal."""
    lower_is_better: list[str] = Field(default_factory=list)
    missing: dict[str, str] = Field(default_factory=dict)
    """The cause, by the name of each metric that could not be computed."""
    notes: list[str] = Field(default_factory=list)
    unreadable_answers: int = 0
    """Among all samples."""
    samples: int = 1
    """The outputs of each row."""
    reading_version: int | None = None
    """Of the rules by which the run's readings.jsonl was written."""


def if_different(official: float, ours: float) -> float | None:
    return official if abs(official - ours) > 1e-9 else None


def official_mean(figures: Sequence[tuple[float, float | None]]) -> float | None:
    """Of pairs of our value and any official one. None if it is the mean of ours."""
    official = fmean(ours if other is None else other for ours, other in figures)
    return if_different(official, fmean(ours for ours, _ in figures))
