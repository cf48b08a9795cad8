"""The outcome of scoring a run."""

from pydantic import BaseModel, Field


class Score(BaseModel):
    """On the papers' 0 to 100 scale, with a 95% interval."""

    value: float
    low: float
    high: float
    n: int | None = None
    """The rows that it stands on, which can be fewer than the run's. Older records lack it."""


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
