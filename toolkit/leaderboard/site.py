"""The leaderboard as a static site."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.files import write_text
from toolkit.display.pages import write_page
from toolkit.leaderboard.board import load_leaderboard
from toolkit.leaderboard.lookup import slug
from toolkit.leaderboard.reproduction import gaps, hub_weights, shell_commands
from toolkit.leaderboard.standings import Figure, Row, Standing
from toolkit.leaderboard.tables import flat_table, overview

_TEMPLATE = Path(__file__).parent / "templates" / "site.html"
_PLOTTED_OF_EACH_KIND = 15
# As many as fit beside the names at 1,280 pixels.
_METRIC_COLUMNS, _TASK_COLUMNS = 5, 7


@dataclass(frozen=True)
class Plot:
    points: list[tuple[Row, Figure]]
    ticks: list[int]


def build_site(
    out: Path | str = "site",
    *,
    repository: str = "",
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> Path:
    """Write index.html, with the same rows as JSON and CSV beside it, and return its path.

    Args:
        out: The folder to write.
        repository: The web address of the project on GitHub, for links to it and to its docs.
        leaderboard: This folder alone. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets. Nothing is fetched, so a row may stay unverified.
    """
    if (folder := Path(out)).is_file():
        raise InputError(f"{folder} is a file. Name a folder for the site.")
    if repository and not re.fullmatch(r"https?://\S+", repository):
        raise InputError(f"--repository {repository}: give its web address, from https:// on.")
    board = load_leaderboard(leaderboard=leaderboard, data_dir=data_dir)
    write_text(folder / "leaderboard.json", json.dumps(board.as_json(), indent=1) + "\n")
    write_text(folder / "leaderboard.csv", flat_table(board).csv())
    page = folder / "index.html"
    write_page(
        page,
        _TEMPLATE,
        board=board,
        repository=repository.rstrip("/"),
        matrices=[piece for matrix in overview(board) for piece in matrix.pieces(_TASK_COLUMNS)],
        plot=_plot,
        usual_keys=_usual_keys,
        reproduction=_reproduction,
        slug=slug,
    )
    return page


def _usual_keys(standing: Standing) -> list[str]:
    """The main metric, and those that most rows have. Any other is shown once the table is sorted by it."""
    counts = Counter(key for row in standing.rows for key in row.metrics)
    main, *others = standing.keys
    return [main, *sorted(others, key=lambda key: -counts[key])][:_METRIC_COLUMNS]


def _reproduction(row: Row) -> dict[str, list[str]]:
    made = row.provenance
    assert made
    return {
        "commands": shell_commands(made, row.link),
        "gaps": gaps(made, row.link),
        "weights": hub_weights(made.model, [part.model_dump() for part in made.training]),
    }


def _plot(standing: Standing) -> Plot | None:
    rows = [*standing.submitted[:_PLOTTED_OF_EACH_KIND], *standing.reported[:_PLOTTED_OF_EACH_KIND]]
    if not (points := [(row, row.metrics[row.shown_key]) for row in rows if row.shown_key]):
        return None
    ends = [end for _, each in points for end in (each.value, each.low, each.high) if end is not None]
    low, high = min(max(min(ends), 0), 99), max(min(max(ends), 100), 1)
    step = next(step for step in (1, 2, 5, 10, 20) if high - low <= 5 * step)
    first = math.floor(low / step)
    return Plot(points, [step * tick for tick in range(first, max(math.ceil(high / step), first + 1) + 1)])
