"""Ranks, shared by systems that a paired test cannot separate."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import RootModel

from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.leaderboard import memory
from toolkit.leaderboard.rows import Row
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import Verifier
from toolkit.scoring.paired import Difference, paired_test
from toolkit.scoring.statistics import Statistics

LEVEL = 0.05
_Remembered = RootModel[Difference]


def in_order(rows: Sequence[Row]) -> list[Row]:
    def order(row: Row) -> tuple[int, bool, float, str]:
        value = row.metrics[row.shown_key].value if row.shown_key else -math.inf
        return ["verified", "unverified", "reported"].index(row.status), not row.main, -value, row.system

    return sorted(rows, key=order)


def assign_ranks(ordered: Sequence[Row], separable: Callable[[Row, Row], bool]) -> None:
    """Each row is tested against the best of the current rank and the row above, so the work is linear."""
    ranked = [row for row in ordered if row.status == "verified" and row.main]
    leader = None
    for position, row in enumerate(ranked):
        rivals: list[Row] = [*dict.fromkeys([leader, ranked[position - 1]])] if leader else []
        tied = [rival for rival in rivals if not separable(rival, row)]
        for rival in tied:
            rival.tied_with.append(row.system)
            row.tied_with.append(rival.system)
        if leader and leader in tied:
            row.rank = leader.rank
        else:
            row.rank, leader = position + 1, row


def paired_separation(verifier: Verifier) -> Callable[[Row, Row], bool]:
    def statistics(folder: Path, key: str) -> Statistics:
        try:
            return memory.recall_statistics(key)
        except InputError:  # The cache was cleared in part, or damaged.
            return memory.recall_statistics(verifier.verify(Submission.read(folder)).key)

    def difference(first: tuple[Path, str], second: tuple[Path, str]) -> Difference:
        key = digest([first[1], second[1]])
        if not (found := memory.recall(key, _Remembered)):
            metric = Submission.read(first[0]).record.main_metric
            found = _Remembered(paired_test(statistics(*first), statistics(*second), metric))
            memory.keep(key, found)
        return found.root

    def separable(a: Row, b: Row) -> bool:
        differences = [difference(*pair) for pair in zip(a.parts, b.parts, strict=True)]
        if len(differences) == 1:
            return differences[0].p < LEVEL
        # Over a group's independent tasks: whether the 95% interval of the summed difference excludes 0.
        margin = math.hypot(*((each.high - each.low) / 2 for each in differences))
        return abs(sum(each.delta for each in differences)) > margin

    return separable
