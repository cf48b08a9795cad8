"""What counts as a regression, and the outcome of a check."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from toolkit.analysis.comparison import ROUNDING, Change, Comparison
from toolkit.core.errors import InputError

DEFAULT_TOLERANCE = 1.0
DEFAULT_ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class BoundedChange(Change):
    """On a random sample of the rows. `low` and `high` bound the difference on all of them."""

    outcome: str
    """`ok`, `regressed`, or `undecided` if another score failed first."""


@dataclass(frozen=True)
class Rule:
    """What counts as a regression. A part that is None does not apply."""

    tolerance: float | None
    alpha: float | None
    stops_early: bool = False
    """Then the tolerance alone decides, and `alpha` is the chance that a sample gets it wrong."""

    @classmethod
    def of(
        cls, tolerance: float | None = None, alpha: float | None = None, stops_early: bool = False
    ) -> Self:
        """A part that is given decides alone. With neither, or to stop early, the defaults fill in."""
        if stops_early or (tolerance is None and alpha is None):
            tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
            alpha = DEFAULT_ALPHA if alpha is None else alpha
        if tolerance is not None and not 0 <= tolerance < float("inf"):
            raise InputError(f"The tolerance is in points and must be 0 or more, not {tolerance:g}.")
        if alpha is not None and not 0 <= alpha <= 1:
            raise InputError(f"The level alpha must lie between 0 and 1, not {alpha:g}.")
        return cls(tolerance, alpha, stops_early)

    @property
    def _significance(self) -> float | None:
        return None if self.stops_early else self.alpha

    def __str__(self) -> str:
        parts = [] if self.tolerance is None else [f"worse by more than {_points(self.tolerance)}"]
        parts += [] if self._significance is None else [f"worse with a paired p below {self.alpha:g}"]
        return ", or ".join(parts)

    def breach(self, change: Change) -> str | None:
        """How the change breaks the rule, if it does."""
        beyond = f"beyond the tolerance of {_points(self.tolerance or 0)}"
        if isinstance(change, BoundedChange):
            least = change.low if change.lower_is_better else -change.high
            breach = f"worse by at least {least:.2f} points, {beyond}"
            return breach if change.outcome == "regressed" else None
        causes = []
        if self.tolerance is not None and change.loss > self.tolerance + ROUNDING:
            causes.append(beyond)
        if self._significance is not None and change.loss > ROUNDING and change.p < self._significance:
            causes.append(f"with a paired p of {change.p:.2g}, below {self.alpha:g}")
        return f"worse by {change.loss:.2f} points, {' and '.join(causes)}" if causes else None


@dataclass(frozen=True)
class Verdict:
    rule: Rule
    comparisons: Sequence[Comparison]
    """One for each task."""

    @property
    def regressions(self) -> list[str]:
        """A sentence for each metric that breaks the rule."""
        return [
            f"{comparison.run.rows.task}: {key} is {breach}."
            for comparison in self.comparisons
            for key, change in comparison.changes.items()
            if (breach := self.rule.breach(change))
        ]

    @property
    def passed(self) -> bool:
        return not self.regressions

    @property
    def rows_evaluated(self) -> int:
        """Over all tasks, the rows that the verdict stands on."""
        return sum(len(each.run.statistics) for each in self.comparisons)

    @property
    def partial(self) -> bool:
        """Whether any run stopped early."""
        return self.rows_evaluated < sum(each.run.rows.count for each in self.comparisons)

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "tolerance": self.rule.tolerance,
            "alpha": self.rule.alpha,
            "rows_evaluated": self.rows_evaluated,
            "partial": self.partial,
            "regressions": self.regressions,
            "warnings": [
                {"task": each.run.rows.task, "side": role, **warning.model_dump()}
                for each in self.comparisons
                for role, warning in each.warnings
            ],
            "comparisons": [
                each.as_json() | {"rows_evaluated": len(each.run.statistics)} for each in self.comparisons
            ],
        }


def _points(amount: float) -> str:
    return f"{amount:g} point{'' if amount == 1 else 's'}"
