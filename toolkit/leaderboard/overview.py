"""Systems across tasks."""

from collections import defaultdict
from dataclasses import dataclass

from toolkit.leaderboard.board import Leaderboard
from toolkit.leaderboard.rows import Row, Standing


@dataclass(frozen=True)
class Matrix:
    standings: list[Standing]
    systems: dict[str, list[Row | None]]
    """A system's row in each of those tables, if it has one."""


def overview(board: Leaderboard) -> list[Matrix]:
    """The systems that stand in several tables. Tables that share no system go into separate matrices."""
    standings = _one_for_each_split(board)
    entries: dict[str, dict[int, Row]] = defaultdict(dict)
    for column, standing in enumerate(standings):
        for row in standing.submitted:
            if row.main:
                entries[row.system].setdefault(column, row)
    several = {system: rows for system, rows in entries.items() if len(rows) > 1}

    families: list[set[int]] = []
    for rows in several.values():
        joined = set(rows).union(*(family for family in families if family & rows.keys()))
        families = [*(family for family in families if not family & joined), joined]

    widest_first = sorted(several.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    return [
        Matrix(
            [standings[column] for column in columns],
            {system: [*map(rows.get, columns)] for system, rows in widest_first if min(rows) in columns},
        )
        for columns in sorted(map(sorted, families))
    ]


def _one_for_each_split(board: Leaderboard) -> list[Standing]:
    """Where a split has tables on different data, the one with the most verified rows stands for it."""

    def weight(standing: Standing) -> tuple[int, int]:
        return sum(row.rank is not None for row in standing.rows), len(standing.submitted)

    chosen: dict[tuple[str, str], Standing] = {}
    for standing in board.standings:
        split = standing.setting.task, standing.setting.split
        chosen[split] = max(chosen.get(split, standing), standing, key=weight)
    return list(chosen.values())
