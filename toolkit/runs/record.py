"""The content of run.json."""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from toolkit.core.records import ScoringProtocol
from toolkit.data.perturbations import PerturbationRecord
from toolkit.scoring.scores import Scores
from toolkit.specs.task import Task


class DataRecord(BaseModel):
    fingerprint: str
    rows: int
    """In the whole split."""
    official: bool | None = None
    """Whether the content is the pinned one, if a fingerprint is pinned."""


class Overlap(BaseModel):
    """Scored rows that the model was trained on."""

    rows: int = 0
    contaminated: bool = False
    """Whether any go beyond what the task's own splits or folds share."""


class RunWarning(BaseModel, frozen=True):
    """What a reader of a score should know."""

    kind: str
    message: str

    def in_group(self, task: str) -> "RunWarning":
        """As it stands under the mean of several tasks."""
        return RunWarning(kind=self.kind, message=f"{task}: {self.message}")


class RunRecord(BaseModel):
    format_version: Literal[1] = 1
    identity: str
    """A hash of all that decides the predictions."""
    task: str
    variant: str
    split: str
    fold: int | None = None
    limit: int | None = None
    """Set only if it left rows out."""
    n: int
    system: str
    source: Literal["eval", "score"]
    seed: int | None = None
    protocol: ScoringProtocol = "default"
    main_metric: str
    command: str
    """One that makes this run again. It may hold local paths."""
    created: str
    task_spec: dict[str, Any]
    model_spec: dict[str, Any] | None = None
    model: dict[str, Any] = Field(default_factory=dict)
    """The system's identity: revisions, content hashes, precision."""
    training: list[dict[str, Any]] = Field(default_factory=list)
    """A record for each trained part or fold, without its example keys."""
    overlap: Overlap = Overlap()
    data: DataRecord
    """Of the rows before any perturbation."""
    perturbation: PerturbationRecord | None = Field(default=None, exclude_if=lambda record: record is None)
    plan: dict[str, int] = Field(default_factory=dict)
    versions: dict[str, str]
    hardware: dict[str, Any]
    timing: dict[str, float] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    complete: bool = False
    """Whether all predictions are there, even if a metric is missing."""
    partial: bool = False
    """Whether `check` stopped it on purpose, after a random sample of its rows. It is then not complete."""
    scored_predictions: str | None = None
    """The SHA-256 of predictions.jsonl when it was scored."""
    hashes: dict[str, str] | None = None
    """The same of the other files, by name. None in a record of release 0.1.0."""
    scores: Scores = Field(default_factory=Scores)
    warnings: list[RunWarning] | None = None
    """None in a record of release 0.1.0, for which `Run.warnings` finds them."""
    origin: "RunRecord | None" = Field(default=None, exclude_if=lambda record: record is None)
    """The record of the `eval` run whose outputs this one scores again."""

    def parsed_task(self) -> Task:
        return Task.model_validate(self.task_spec)

    def given(self, option: str) -> list[str]:
        """The values that its command gives this option."""
        return option_values(shlex.split(self.command), option)


def option_values(words: Sequence[str], option: str) -> list[str]:
    return [word for previous, word in pairwise(words) if previous == option]


def first_fault(invalid: ValidationError) -> str:
    """The key and the cause, in a record that the toolkit wrote."""
    error = invalid.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, error["loc"])), error["msg"]]))
