"""A scored set of outputs, as comparisons need it, whether a run folder or a submission holds it."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from toolkit.core.errors import ToolkitError
from toolkit.core.records import Example, ScoringProtocol
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, Run
from toolkit.runs.record import RunWarning
from toolkit.runs.rescoring import up_to_date
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics
from toolkit.specs.task import Task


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
    gold: Callable[[int], str]
    """Of the row at this position."""
    output: Callable[[int], str]
    warnings: Sequence[RunWarning] = ()
    protocol: ScoringProtocol = "default"
    task: Task | None = None
    """As it read the outputs."""
    setup: Mapping[str, Any] = field(default_factory=dict)
    """What is known of how the outputs were made: the variant, model, prompt and decoding."""

    @classmethod
    def of_run(cls, run: Run, keys: Collection[str] | None = None) -> Self:
        """With these scores, or all, under today's rules."""
        run = up_to_date(run, keys)
        record, task = run.record, run.task()
        setup: dict[str, Any] = {"variant": record.variant}
        if record.source == "eval":
            setup |= {"system": record.system, "model": record.model, "seed": record.seed}
            setup |= task.model_dump(mode="json", include={"prompt", "generation"})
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
            gold=_reader(run.folder / EXAMPLES, "gold"),
            output=_reader(run.folder / PREDICTIONS, "output"),
            warnings=run.warnings(),
            protocol=record.protocol,
            task=task,
            setup=setup,
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "path": str(self.path),
            "warnings": [w.model_dump() for w in self.warnings],
        }


def with_distinct_names(results: Sequence[Result]) -> list[Result]:
    """Results of one system go by their folders' names or, if those repeat too, by their paths."""
    names = Counter(result.name for result in results)
    folders = Counter(result.path.name for result in results)

    def name(result: Result) -> str:
        if names[result.name] == 1:
            return result.name
        return result.path.name if folders[result.path.name] == 1 else str(result.path)

    return [replace(result, name=name(result)) for result in results]


def _reader(path: Path, key: str) -> Callable[[int], str]:
    """Parses only the lines that are asked for. Parsing 60,000 would take longer than the rest of `check`."""

    @cache
    def lines() -> list[bytes]:
        return path.read_bytes().split(b"\n")

    def read(position: int) -> str:
        try:
            return json.loads(lines()[position])[key]
        except (IndexError, KeyError, TypeError, ValueError):
            raise ToolkitError(f"{path}, line {position + 1} is damaged. Score the run again.") from None

    return read
