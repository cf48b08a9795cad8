"""A scored set of outputs, as comparisons need it, whether a run folder or a submission holds it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from toolkit.core.errors import ToolkitError
from toolkit.core.records import Example, Prediction
from toolkit.runs.folder import Run, load_run
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics

RunLike = Run | Path | str


@dataclass(frozen=True)
class Rows:
    """Which examples were scored."""

    task: str
    split: str
    fingerprint: str
    count: int
    fold: int | None = None
    limited: bool = False

    def __str__(self) -> str:
        fold = f", fold {self.fold}" if self.fold else ""
        return f"{self.task}, {self.split}{fold} ({'limited to ' if self.limited else ''}{self.count:,} rows)"


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    path: Path
    rows: Rows
    main_metric: str
    scores: Scores
    statistics: Statistics
    examples: Callable[[], Sequence[Example]]
    """Called only if examples are shown."""
    predictions: Callable[[], Sequence[Prediction]]

    @classmethod
    def of_run(cls, run: Run) -> Self:
        record = run.record
        return cls(
            name=record.system,
            path=run.folder,
            rows=Rows(
                record.task, record.split, record.data.fingerprint, record.n, record.fold, bool(record.limit)
            ),
            main_metric=record.main_metric,
            scores=record.scores,
            statistics=run.statistics(),
            examples=run.examples,
            predictions=run.predictions,
        )

    @cached_property
    def golds(self) -> dict[int, str]:
        return {example.index: example.gold for example in self.examples()}

    @cached_property
    def outputs(self) -> dict[int, str]:
        return {prediction.index: prediction.output for prediction in self.predictions()}


def complete_run(reference: RunLike) -> Run:
    run = reference if isinstance(reference, Run) else load_run(reference)
    if not run.record.complete:
        raise ToolkitError(
            f"{run.folder} is incomplete, so it has no scores. To finish it: {run.record.command}"
        )
    return run


def with_distinct_names(results: Sequence[Result]) -> list[Result]:
    """Results of one system go by their folders' names or, if those repeat too, by their paths."""
    names = Counter(result.name for result in results)
    folders = Counter(result.path.name for result in results)

    def name(result: Result) -> str:
        if names[result.name] == 1:
            return result.name
        return result.path.name if folders[result.path.name] == 1 else str(result.path)

    return [replace(result, name=name(result)) for result in results]
