"""What is known about trained weights."""

from typing import Any, Literal

from pydantic import BaseModel, Field


class TrainedRecord(BaseModel):
    format_version: Literal[1] = 1
    task: str
    model: str
    variant: str
    fold: int | None = None
    base: str
    precision: str
    data_fingerprint: str
    rows: int
    budget: str
    """In words, for the leaderboard: rows, epochs, steps, minutes and hardware."""
    recipe: dict[str, Any]
    example_keys: list[str] = Field(default_factory=list)
    """`Example.key` of each row that was trained or selected on."""
