"""Whether a run has regressed from its baseline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from toolkit.analysis.comparison import (
    ROUNDING,
    Change,
    Comparison,
    compare_results,
)
from toolkit.analysis.results import Result
from toolkit.core.errors import InputError
from toolkit.runs.record import RunRecord

Scored = Result | RunRecord

DEFAULT_TOLERANCE = 1.0
DEFAULT_ALPHA = 0.05


@dataclass(frozen=True)
class Rule:
    """What counts as a regression. A part that is None does not apply."""

    tolerance: float | None
    alpha: float | None

    @classmethod
    def of(cls, tolerance: float | None = None, alpha: float | None = None) -> Self:
        """A part that is given decides alone. With neither, both defaults apply."""
        if tolerance is None and alpha is None:
            return cls(DEFAULT_TOLERANCE, DEFAULT_ALPHA)
        if tolerance is not None and not 0 <= tolerance < float("inf"):
            raise InputError(f"The tolerance is in points and must be 0 or more, not {tolerance:g}.")
        if alpha is not None and not 0 <= alpha <= 1:
            raise InputError(f"The level alpha must lie between 0 and 1, not {alpha:g}.")
        return cls(tolerance, alpha)

    def __str__(self) -> str:
        parts = [] if self.tolerance is None else [f"worse by more than {_points(self.tolerance)}"]
        parts += [] if self.alpha is None else [f"worse with a paired p below {self.alpha:g}"]
        return ", or ".join(parts)

    def breach(self, change: Change) -> str | None:
        """How the change breaks the rule, if it does."""
        causes = []
        if self.tolerance is not None and change.loss > self.tolerance + ROUNDING:
            causes.append(f"beyond the tolerance of {_points(self.tolerance)}")
        if self.alpha is not None and change.loss > ROUNDING and change.p < self.alpha:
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

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            **asdict(self.rule),
            "regressions": self.regressions,
            "warnings": [
                {"task": each.run.rows.task, "side": side, **warning.model_dump()}
                for each in self.comparisons
                for side, result in (("baseline", each.baseline), ("run", each.run))
                for warning in result.warnings
            ],
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
        }


def compare_for_gate(baseline: Result, run: Result, keys: Sequence[str] = ()) -> Comparison:
    return compare_results(baseline, run, keys or gated_keys(baseline, run))


def gated_keys(*sides: Scored) -> list[str]:
    """Each side's main metric or, if neither has a score for it, all that the first, the baseline, has."""
    held = {key for side in sides for key in side.scores.metrics}
    mains = [key for key in dict.fromkeys(side.main_metric for side in sides) if key in held]
    return mains or list(sides[0].scores.metrics)


def _points(amount: float) -> str:
    return f"{amount:g} point{'' if amount == 1 else 's'}"
