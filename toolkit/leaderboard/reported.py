"""Figures from papers, kept as the tables that they were printed in."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from toolkit.leaderboard.rescoring import builtin_groups, find_builtin_task
from toolkit.leaderboard.standings import OVERALL, Figure, Row, Setting
from toolkit.specs.base import Strict
from toolkit.specs.documents import read_document
from toolkit.specs.validation import Layer, validate


class ReportedTable(Strict):
    table: str
    split: str
    """Name a part of a split differently, such as `test subset`, so that it gets a table of its own."""
    caveat: str = ""
    task_caveats: dict[str, str] = Field(default_factory=dict)
    columns: list[Annotated[str, Field(pattern=r"^[^.]+\.[^.]+$")]]
    """Each is TASK.KEY."""
    rows: dict[str, list[FiniteFloat | None]]

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        for system, values in self.rows.items():
            if len(values) != len(self.columns):
                raise ValueError(f"'{system}' has {len(values)} figures for {len(self.columns)} columns")
        return self


class Publication(Strict):
    format_version: Literal[1]
    label: str
    source: str
    tables: list[ReportedTable]


def reported_rows(roots: Sequence[Path]) -> Iterator[Row]:
    """A later leaderboard's file takes the place of an earlier one's of the same name."""
    files = {path.name: path for root in roots for path in root.glob("reported/*.yaml")}
    return (row for name in sorted(files) for row in _rows(files[name]))


def _rows(path: Path) -> Iterator[Row]:
    document = read_document(path)
    publication = validate(Publication, [Layer(str(path), document.content, document.lines)])
    for table in publication.tables:
        for system, values in table.rows.items():
            for task, metrics in _by_task(table.columns, values).items():
                yield Row(
                    Setting(task, table.split),
                    system,
                    "reported",
                    _main_metric(task) or next(iter(metrics)),
                    metrics,
                    notes=list(filter(None, [table.caveat, table.task_caveats.get(task)])),
                    source=f"{publication.label}, {table.table}",
                    citation=publication.source,
                )


def _by_task(columns: list[str], values: list[float | None]) -> dict[str, dict[str, Figure]]:
    figures: dict[str, dict[str, Figure]] = {}
    for column, value in zip(columns, values, strict=True):
        task, key = column.split(".")
        if value is not None:
            figures.setdefault(task, {})[key] = Figure(value)
    return figures


def _main_metric(name: str) -> str | None:
    if task := find_builtin_task(name):
        return task.main_metric
    return OVERALL if name in builtin_groups() else None
