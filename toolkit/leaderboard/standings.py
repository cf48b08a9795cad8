"""The leaderboard's tables: their rows, and how those are ranked."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from toolkit.leaderboard.release import PairedTests
from toolkit.leaderboard.rescoring import builtin_groups, find_builtin_task, pinned_fingerprint
from toolkit.leaderboard.submission import Link, Provenance
from toolkit.leaderboard.verification import Part, flagged
from toolkit.runs.record import RunWarning

OVERALL = "overall"
"""The key of a group's score."""
_TIE_LEVEL = 0.05


class Setting(NamedTuple):
    """Results rank together only if all of this is equal."""

    task: str
    split: str
    fingerprint: str = ""
    """Empty for the data as its authors published it."""
    protocol: str = "default"


@dataclass(frozen=True)
class Figure:
    value: float
    low: float | None = None
    high: float | None = None
    verified: bool = False
    n: int | None = None
    """The rows that it stands on, once it is recomputed."""
    official: float | None = None
    """The value under the official protocol, if that is another."""

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"[{self.low:.2f}, {self.high:.2f}]"


@dataclass(eq=False)
class Row:
    setting: Setting
    system: str
    status: Literal["verified", "unverified", "reported"]
    main_metric: str
    metrics: dict[str, Figure]
    n: int | None = None
    rank: int | None = None
    tied_with: list[str] = field(default_factory=list)
    warnings: list[RunWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why a score is unverified, or the caveats on a reported one."""
    source: str = ""
    citation: str = ""
    provenance: Provenance | None = None
    link: Link | None = None
    verified_at_release: bool = False
    """Whether it could not be rescored here, and the package's record vouches for it."""
    parts: list[Part] = field(default_factory=list)
    """The submissions behind it. A group's row has several."""

    @property
    def flags(self) -> list[str]:
        return [warning.message for warning in flagged(self.warnings)]

    @property
    def status_text(self) -> str:
        return "verified at release" if self.verified_at_release else self.status

    def fewer_rows(self, figure: Figure) -> str:
        return "" if figure.n in (None, self.n) else f" (n={figure.n:,})"

    @property
    def main(self) -> Figure | None:
        return self.metrics.get(self.main_metric)

    @property
    def shown_key(self) -> str | None:
        """The main metric or, where a paper has only its own rules for it, the key of those."""
        return next((key for key in _main_keys(self.main_metric) if key in self.metrics), None)

    @property
    def place(self) -> str:
        return "" if self.rank is None else f"{self.rank}{'=' if self.tied_with else ''}"

    @property
    def precision(self) -> str:
        return self.provenance.precision if self.provenance else ""

    @property
    def training(self) -> str:
        if not self.provenance:
            return ""
        parts = self.provenance.training
        if (folds := sum(part.fold is not None for part in parts)) > 1:
            return f"{folds} folds, the first: {parts[0].budget}"
        budgets = [f"{part.model}: {part.budget}" if len(parts) > 1 else part.budget for part in parts]
        return "; ".join(budgets) or self.provenance.training_data

    def as_json(self) -> dict[str, Any]:
        plain = ["system", "status", "rank", "tied_with", "main_metric", "n", "precision", "training"]
        plain += ["flags", "notes", "source", "verified_at_release"]
        return {
            **self.setting._asdict(),
            **{name: getattr(self, name) for name in plain},
            "link": self.link and self.link.model_dump(include={"url", "sha256", "credit"}),
            "warnings": [warning.model_dump() for warning in self.warnings],
            "metrics": {key: asdict(figure) for key, figure in self.metrics.items()},
        }


@dataclass(frozen=True)
class Standing:
    """One table: ranked rows, then other submitted ones, then reported ones."""

    setting: Setting
    rows: list[Row]

    @property
    def main_metric(self) -> str:
        return self.rows[0].main_metric

    @property
    def submitted(self) -> list[Row]:
        return [row for row in self.rows if row.status != "reported"]

    @property
    def reported(self) -> list[Row]:
        return [row for row in self.rows if row.status == "reported"]

    @property
    def keys(self) -> list[str]:
        """Those that any row has, the main metric first."""
        keys = dict.fromkeys(key for row in self.rows for key in row.metrics)
        return sorted(keys, key=lambda key: [key != main for main in _main_keys(self.main_metric)])

    @property
    def scope(self) -> str:
        """What sets it apart from the task's other tables."""
        task, split, fingerprint, protocol = self.setting
        data = "unofficial data" if pinned_fingerprint(task, split) else "data"
        parts = [split, f"{data} {fingerprint:.8}"] if fingerprint else [split]
        return ", ".join(parts if protocol == "default" else [*parts, f"{protocol} protocol"])

    @property
    def data_caveat(self) -> str:
        task, split, fingerprint, _ = self.setting
        if not fingerprint:
            return ""
        cause = "is not" if pinned_fingerprint(task, split) else "is not known to be"
        return f"The data behind these rows {cause} the official split, so they rank only among themselves."

    @property
    def title(self) -> str:
        return f"{self.setting.task} ({self.scope})"

    @property
    def description(self) -> str:
        spec = find_builtin_task(self.setting.task) or builtin_groups().get(self.setting.task)
        return spec.description if spec else ""


@dataclass(frozen=True)
class Leaderboard:
    standings: list[Standing]

    @property
    def rows(self) -> list[Row]:
        return [row for standing in self.standings for row in standing.rows]

    def as_json(self) -> dict[str, Any]:
        return {"rows": [row.as_json() for row in self.rows]}


def _main_keys(main_metric: str) -> tuple[str, str]:
    return main_metric, f"{main_metric}_paper"


def ranked_standing(setting: Setting, rows: Sequence[Row], tests: PairedTests) -> Standing:
    """Rows that a paired test cannot separate share a rank.

    Each is tested against the best of the current rank and the row above, so the work is linear.
    """
    standing = Standing(setting, sorted(rows, key=_order))
    ranked = [row for row in standing.rows if row.status == "verified" and row.main]
    leader = None
    for position, row in enumerate(ranked):
        rivals: list[Row] = [*dict.fromkeys([leader, ranked[position - 1]])] if leader else []
        separable = {rival: _is_separable(rival, row, tests) for rival in rivals}
        tied = [rival for rival in rivals if separable[rival] is False]
        row.notes += [
            f"{row.system} and {rival.system} were not tested for a tie: the outputs of one are not at hand."
            for rival in rivals
            if separable[rival] is None
        ]
        for rival in tied:
            rival.tied_with.append(row.system)
            row.tied_with.append(rival.system)
        if leader and leader in tied:
            row.rank = leader.rank
        else:
            row.rank, leader = position + 1, row
    return standing


def _order(row: Row) -> tuple[int, bool, float, str]:
    value = row.metrics[row.shown_key].value if row.shown_key else -math.inf
    return ["verified", "unverified", "reported"].index(row.status), not row.main, -value, row.system


def _is_separable(a: Row, b: Row, tests: PairedTests) -> bool | None:
    """None if a test cannot be had."""
    differences = [found for pair in zip(a.parts, b.parts, strict=True) if (found := tests.difference(*pair))]
    if len(differences) < len(a.parts):
        return None
    if len(differences) == 1:
        return differences[0].p < _TIE_LEVEL
    # Over a group's independent tasks: whether the 95% interval of the summed difference excludes 0.
    margin = math.hypot(*((each.high - each.low) / 2 for each in differences))
    return abs(sum(each.delta for each in differences)) > margin
