"""The leaderboard as plain tables: each task's, and the systems across tasks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolkit.core.errors import InputError, did_you_mean
from toolkit.display.tables import Cell, Table, WarnedCell, score_text
from toolkit.leaderboard.standings import Leaderboard, Row, Standing

LEGEND = (
    "Verified means rescored from the outputs. The gold is public, so it does not show how they were made.",
    "A row that is verified at release was rescored then, as its data or its outputs are not at hand here.",
    "= marks systems that a paired test cannot separate, * a score that was not recomputed, and † a warning.",
)


@dataclass(frozen=True)
class Matrix:
    standings: list[Standing]
    systems: dict[str, list[Row | None]]
    """A system's row in each of those tables, if it has one."""

    def pieces(self, most: int) -> Iterator["Matrix"]:
        """Of like width, each with at most so many tables, and with the systems that stand in those."""
        count = len(self.standings)
        width = math.ceil(count / math.ceil(count / most))
        for part in (slice(start, start + width) for start in range(0, count, width)):
            systems = {name: rows[part] for name, rows in self.systems.items() if any(rows[part])}
            yield Matrix(self.standings[part], systems)


def standing_tables(board: Leaderboard, keys: Sequence[str] = ()) -> list[Table]:
    """`keys` are shown beside each main metric."""
    known = {key for standing in board.standings for key in standing.keys}
    for key in keys:
        if key not in known:
            raise InputError(f"No row has a score '{key}'. {did_you_mean(key, known)}")
    return [_standing_table(standing, keys) for standing in board.standings]


def overview_tables(board: Leaderboard) -> Iterator[Table]:
    for matrix in overview(board):
        header = ["system", *(f"{each.setting.task} {each.setting.split}" for each in matrix.standings)]
        rows = [[system, *map(_overview_cell, entries)] for system, entries in matrix.systems.items()]
        yield Table(header, rows, "Systems across tasks (main metrics)")


def _overview_cell(row: Row | None) -> Cell:
    if row is None:
        return None
    return WarnedCell(_figure(row, row.main_metric), f"{row.system} on {row.setting.task}", row.warnings)


def remarks(board: Leaderboard, *, caveats: bool) -> list[str]:
    """If wanted, why scores are unverified, and the caveats on reported ones."""
    lines = []
    if caveats:
        lines += [f"{each.title}: {each.data_caveat}" for each in board.standings if each.data_caveat]
        lines += [f"{row.source or '*'}: {note}" for row in board.rows for note in row.notes]
    elif any(row.status == "unverified" for row in board.rows):
        lines.append(
            "To verify the rest, pass --data-dir, or let `toolkit leaderboard verify` fetch the data."
        )
    return list(dict.fromkeys(lines))


def flat_table(board: Leaderboard) -> Table:
    """A line for each score, for a spreadsheet."""
    header = "task split fingerprint protocol system status rank tied metric value low high recomputed"
    rows: list[list[Cell]] = [
        [
            *(*row.setting, row.system, row.status, row.rank, _yes(bool(row.tied_with))),
            *(key, figure.value, figure.low, figure.high, _yes(figure.verified)),
            *(row.precision, row.training, row.source, " ".join([*row.flags, *row.notes])),
            *(figure.n, " ".join(dict.fromkeys(warning.kind for warning in row.warnings)), figure.official),
            _yes(row.verified_at_release),
        ]
        for row in board.rows
        for key, figure in row.metrics.items()
    ]
    return Table(
        f"{header} precision training source notes n warnings official verified_at_release".split(), rows
    )


def _standing_table(standing: Standing, chosen: Sequence[str]) -> Table:
    main = standing.main_metric
    counts = Counter(key for row in standing.rows for key in row.metrics if key != main)
    # Where some rows lack the main metric, the key that most rows have is the one on which they meet.
    meeting = [] if all(row.main for row in standing.rows) else [key for key, _ in counts.most_common(1)]
    further = [key for key in chosen or meeting if key in counts]
    header = ["rank", "system", "status", main, "95% interval", *further, "precision or source"]
    rows: list[list[Cell]] = [
        [
            *(row.place, WarnedCell(row.system, row.system, row.warnings), row.status_text),
            *(_figure(row, main), row.main.interval if row.main else None),
            *(_figure(row, key) for key in further),
            row.source or row.precision or (row.link.credit if row.link else ""),
        ]
        for row in standing.rows
    ]
    filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
    cells = [[row[column] for column in filled] for row in rows]
    return Table([header[column] for column in filled], cells, standing.title)


def _figure(row: Row, key: str) -> str | None:
    if not (figure := row.metrics.get(key)):
        return None
    mark = "" if figure.verified or row.status == "reported" else "*"
    return score_text(figure.value, figure.official, mark + row.fewer_rows(figure))


def _yes(answer: bool) -> str:
    return "yes" if answer else "no"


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
