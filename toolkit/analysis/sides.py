"""One side of a comparison: a scored set of outputs, from a run folder or a leaderboard entry."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.records import Example, Prediction, Runtime, ScoringProtocol
from toolkit.data.perturbations import PerturbationRecord
from toolkit.leaderboard.rescoring import (
    MODEL_TOLERANCE,
    claimed_metrics,
    find_builtin_task,
    rescore,
    task_as_submitted,
    warnings_of,
)
from toolkit.leaderboard.submission import Submission
from toolkit.runs.folder import EXAMPLES, PREDICTIONS, RECORD, Run, RunLike
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.runs.rescoring import up_to_date
from toolkit.scoring.aggregates import Integers
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics
from toolkit.specs.task import Task

Folder = Path | str | None


@dataclass(frozen=True)
class Coverage:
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
class Side:
    name: str
    path: Path
    rows: Coverage
    main_metric: str
    scores: Scores
    statistics: Statistics
    examples: Sequence[Example]
    outputs: Sequence[str] | None
    """In the order of the examples. None if they were not kept."""
    task: Task
    """As it read the outputs."""
    warnings: Sequence[RunWarning] = ()
    protocol: ScoringProtocol = "default"
    setup: Mapping[str, Any] = field(default_factory=dict)
    """What is known of how the outputs were made: the variant, model, prompt and decoding."""
    perturbation: PerturbationRecord | None = None
    metric_references: Sequence[str] = ()
    """The names or files of its metrics, if they may be other than the built-in ones."""
    predictions: Sequence[Prediction] = ()
    """Of a leaderboard entry. A run's are left in its folder until a report needs them."""

    @classmethod
    def of_run(cls, run: Run, keys: Collection[str] | None = None) -> Self:
        """With these scores, or all, under today's rules."""
        run = up_to_date(run, keys)
        examples = _Lines(run.folder / EXAMPLES, run.record.n, lambda line: Example(**line))
        outputs = _Lines(run.folder / PREDICTIONS, run.record.n, lambda line: line["output"])
        side = cls.of_record(run.record, run.folder, examples, outputs)
        return replace(side, statistics=run.statistics(), warnings=run.warnings())

    @classmethod
    def of_record(
        cls, record: RunRecord, path: Path, examples: Sequence[Example], outputs: Sequence[str] | None
    ) -> Self:
        """As yet without statistics."""
        task = record.parsed_task()
        setup: dict[str, Any] = {"variant": record.variant}
        if record.source == "eval":
            setup |= {"system": record.system, "model": record.model, "seed": record.seed}
            setup |= task.model_dump(mode="json", include={"prompt", "generation"})
        return cls(
            name=f"{record.system} ({record.perturbation.name})" if record.perturbation else record.system,
            path=path,
            rows=Coverage(
                record.task, record.split, record.data.fingerprint, record.n, record.fold, bool(record.limit)
            ),
            main_metric=record.main_metric,
            scores=record.scores,
            statistics=Statistics(np.arange(0), np.arange(0), {}),
            examples=examples,
            outputs=outputs,
            warnings=record.warnings or (),
            protocol=record.protocol,
            task=task,
            setup=setup,
            perturbation=record.perturbation,
            metric_references=record.given("--metric") or task.metrics,
        )

    @classmethod
    def of_entry(cls, submission: Submission, like: Self, keys: Sequence[str], data_dir: Folder) -> Self:
        """Its outputs, scored on these keys against the gold that `like` keeps. No data set is needed."""
        record, made = submission.record, submission.record.provenance
        if like.perturbation:
            raise InputError(f"{like.path} is perturbed, and lacks {record.name}'s gold. Use a plain run.")
        if edits := submission.edits():
            raise InputError(f"{submission.folder}: {' '.join(edits)}")
        rows = Coverage(record.task, record.split, record.data.fingerprint, record.data.rows)
        require_same_rows([submission.folder, like.path], rows, like.rows)
        task, examples = task_as_submitted(record, like.task), list(like.examples)
        metrics = [metric for key, metric in claimed_metrics(record).items() if key in keys]
        runtime = Runtime(data_dir=Path(data_dir) if data_dir else None)
        rescored = rescore(submission, task, examples, metrics, runtime)
        if not find_builtin_task(record.task):
            _require_as_claimed(submission, rescored.scores)
        setup: dict[str, Any] = {"variant": made.variant}
        if made.source == "eval":
            setup |= {"system": made.system, "model": made.model, "seed": made.seed}
            setup |= {"generation": made.settings.get("generation")}
        return cls(
            name=record.name,
            path=submission.folder,
            rows=rows,
            main_metric=record.main_metric,
            scores=rescored.scores,
            statistics=rescored.statistics,
            examples=examples,
            outputs=[prediction.output for prediction in rescored.predictions],
            warnings=warnings_of(record, rescored),
            protocol=record.reading.protocol,
            task=task,
            setup={key: value for key, value in setup.items() if value is not None},
            predictions=rescored.predictions,
        )

    def on_rows(self, positions: Integers) -> Self:
        """Scored on the rows at these positions alone."""
        statistics = self.statistics.subset(positions)
        metrics = {key: statistics.score(key) for key in self.scores.metrics if key in statistics}
        return replace(
            self,
            scores=self.scores.model_copy(update={"metrics": metrics}),
            statistics=statistics,
            examples=[self.examples[position] for position in positions],
            outputs=self.outputs and [self.outputs[position] for position in positions],
        )

    def as_json(self) -> dict[str, Any]:
        warnings = [warning.model_dump() for warning in self.warnings]
        return {"name": self.name, "path": str(self.path), "warnings": warnings}


def _require_as_claimed(submission: Submission, scores: Scores) -> None:
    """An entry does not keep the rules of a user's task. Misread by new ones, it would let any run pass."""
    for key, score in scores.metrics.items():
        claim = submission.record.scores.get(key)
        is_same_metric = claim and claim.signature == scores.signatures[key]
        if claim and is_same_metric and abs(claim.value - score.value) > MODEL_TOLERANCE:
            raise InputError(
                f"{submission.folder} had {key} {claim.value:.2f}, and has {score.value:.2f} as the task now "
                "reads answers. Undo that change to the task, or renew the baseline."
            )


def run_folders(reference: RunLike) -> list[RunLike]:
    """Those in a folder of runs, or else itself. A run that has lost its record must not be passed over."""
    if is_run(reference):
        return [reference]
    files = [file for name in (RECORD, EXAMPLES) for file in Path(str(reference)).glob(f"*/{name}")]
    return [*sorted({file.parent for file in files})] or [reference]


def is_run(reference: RunLike) -> bool:
    if isinstance(reference, Run) or Path(reference).name == RECORD:
        return True
    return Path(reference, RECORD).exists() or Path(reference, EXAMPLES).exists()


def with_distinct_names(sides: Sequence[Side]) -> list[Side]:
    """Sides of one system go by their folders' names or, if those repeat too, by their paths."""
    names = Counter(side.name for side in sides)
    folders = Counter(side.path.name for side in sides)

    def name(side: Side) -> str:
        if names[side.name] == 1:
            return side.name
        return side.path.name if folders[side.path.name] == 1 else str(side.path)

    return [replace(side, name=name(side)) for side in sides]


def require_same(aspect: str, paths: Sequence[Path], values: Sequence[object], advice: str = "") -> None:
    if values[0] != values[1]:
        sides = ", ".join(f"{path} has {value}" for path, value in zip(paths, values, strict=True))
        raise InputError(f"Cannot compare runs that differ in {aspect}: {sides}. {advice}".strip())


def require_same_rows(paths: Sequence[Path], first: Coverage, second: Coverage) -> None:
    require_same("task", paths, [first.task, second.task])
    require_same("split", paths, [first.split, second.split])
    require_same("data (by fingerprint)", paths, [first.fingerprint, second.fingerprint])
    require_same("fold", paths, [first.fold or "all", second.fold or "all"])
    require_same("number of rows", paths, [first.count, second.count])


@dataclass
class _Lines(Sequence[Any]):
    """Parses only the lines that are asked for. Parsing 60,000 would take longer than the rest of `check`."""

    path: Path
    length: int
    parse: Callable[[Any], Any]

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.path.read_bytes().split(b"\n")

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, position: Any) -> Any:
        line = range(self.length)[position]
        try:
            return self.parse(json.loads(self._lines[line]))
        except (IndexError, KeyError, TypeError, ValueError):
            raise ToolkitError(f"{self.path}, line {line + 1} is damaged. Score the run again.") from None
