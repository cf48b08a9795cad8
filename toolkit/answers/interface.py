"""What the toolkit needs to know about a type of answer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any, ClassVar, NamedTuple

from toolkit.answers.marks import WRONG_ANSWER, Mark, MarkKind
from toolkit.answers.storing import Storage
from toolkit.core.records import Example, Prediction, ScoringProtocol
from toolkit.data.tables import DataTable
from toolkit.data.values import same_number
from toolkit.specs.task import ANSWER_TYPES, Task

_LEADING_ZERO = re.compile(r"\s*0\d")


class Reading(NamedTuple):
    answer: str | None
    step: str
    """The name of the step that found it, or of the reason that there is none."""
    span: tuple[int, int] | None = None
    """Where it stands in the output, if that is known."""


class Answered(NamedTuple):
    example: Example
    prediction: Prediction
    answer: str | None


class OutlineLine(NamedTuple):
    """Its children follow it, one level deeper."""

    depth: int
    name: str
    text: str
    mark: MarkKind | None = None
    note: str = ""


Outlines = tuple[list[OutlineLine], list[OutlineLine]]
"""An answer with parts as a report draws it: the predicted one, then the gold."""
Exporter = Callable[[Sequence[Answered]], Iterable[str]]
"""Gives the lines of a file."""


@dataclass(frozen=True)
class AnswerType(ABC):
    """How one task's answers are read, compared, imported, exported, stored and shown.

    An answer is always held as text. A new type needs only `find`.
    """

    task: Task
    protocol: ScoringProtocol = "default"

    is_short: ClassVar[bool] = False
    """Whether an answer is a single value, which is told apart from the output around it."""
    has_accuracy: ClassVar[bool] = True
    """False if `is_right` would fail good answers too often to be a score."""
    format_request: ClassVar[str] = ""
    """What a chat model is told of the answer's form, if the task has no labels, marker or pattern."""
    line_marker: ClassVar[str | None] = None
    """What starts each line of a predictions file whose lines are whole, though they hold separators."""
    other_columns: ClassVar[tuple[str, ...]] = ()
    """Those of its own file formats that hold no prediction."""
    storage: ClassVar[type[Storage]] = Storage

    @abstractmethod
    def find(self, example: Example, text: str) -> str | None:
        """The answer in an output whose thinking has been set aside, or None if it has none."""

    def locate(self, example: Example, text: str) -> Reading:
        """The same, with how it was found."""
        if (answer := self.find(example, text)) is None:
            return Reading(None, "not found")
        return Reading(answer, "whole" if answer == text.strip() else "part")

    @property
    def is_official(self) -> bool:
        return self.protocol == "official"

    @property
    def is_verbatim(self) -> bool:
        """Whether the output is the answer as it stands."""
        return False

    @property
    def reads_by_row(self) -> bool:
        """Whether one output can hold different answers in different rows. If not, it is read only once."""
        return True

    def after_marker(self, text: str) -> str:
        marker = self.task.answer.marker
        return re.split(re.escape(marker), text, flags=re.IGNORECASE)[-1] if marker else text

    def is_right(self, answer: str, gold: str) -> bool:
        """Numbers compare by value, but a gold with a leading zero, such as 007, is a name."""
        if answer.strip() == gold.strip():
            return True
        return not (self.is_official or _LEADING_ZERO.match(gold)) and same_number(answer, gold)

    def usual_column(self, table: DataTable) -> tuple[str, bool] | None:
        """Where the type's own file format has the predictions, and whether it could be the gold."""
        return None

    def import_output(self, value: Any, column: str) -> str:
        """The output in a cell of a predictions file. Raises ValueError with the cause."""
        while isinstance(value, list | tuple) and len(value) < 2:
            value = value[0] if value else None
        if isinstance(value, str | bool):
            return value if isinstance(value, str) else str(value).lower()
        if value is None or isinstance(value, Number):
            return "" if value is None or value != value else str(value)
        inner = next(iter(value), None) if isinstance(value, dict) else 0 if isinstance(value, list) else None
        hint = "" if inner is None else f" A dot reaches inside, as in --column NAME.{inner}"
        raise ValueError(f"a prediction is one text or number, not {value!r:.60}.{hint}")

    def import_contexts(
        self, table: DataTable, column: str, example: Example
    ) -> Mapping[int, Mapping[str, str]]:
        """The texts that were retrieved for a file's rows, by position. `example` shows the task's fields."""
        return {}

    def exporters(self) -> Mapping[str, Exporter]:
        """The official scorer's formats, by suffix. Without any, answers are exported as .txt or .json."""
        return {}

    def marks(self, row: Answered) -> list[Mark]:
        """What a report points out in a row, besides the marks in its outlines."""
        is_wrong = row.answer is not None and not self.is_right(row.answer, row.example.gold)
        return [Mark(WRONG_ANSWER)] if self.is_short and is_wrong else []

    def outlines(self, rows: Sequence[Answered]) -> list[Outlines] | None:
        return None

    def slices(self, outlines: Sequence[Outlines]) -> dict[str, list[str]]:
        """Each row's group, in breakdowns that every task of this type has."""
        return {}


def answer_type(task: Task, protocol: ScoringProtocol = "default") -> AnswerType:
    return ANSWER_TYPES[task.answer.type](task, protocol)
