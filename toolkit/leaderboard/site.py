"""The leaderboard as a static site."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.files import write_text
from toolkit.display.pages import write_page
from toolkit.leaderboard.board import load_leaderboard
from toolkit.leaderboard.lookup import slug
from toolkit.leaderboard.standings import Figure, Row, Standing
from toolkit.leaderboard.tables import flat_table, overview

_TEMPLATE = Path(__file__).parent / "templates" / "site.html"
_PLOTTED_OF_EACH_KIND = 15


@dataclass(frozen=True)
class Plot:
    points: list[tuple[Row, Figure]]
    ticks: list[int]


def build_site(
    out: Path | str = "site", *, leaderboard: Path | str | None = None, data_dir: Path | str | None = None
) -> Path:
    """Write index.html, with the same rows as JSON and CSV beside it, and return its path.

    Args:
        out: The folder to write.
        leaderboard: This folder alone. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets. Nothing is fetched: without its data, a row is unverified.
    """
    if (folder := Path(out)).is_file():
        raise InputError(f"{folder} is a file. Name a folder for the site.")
    board = load_leaderboard(leaderboard=leaderboard, data_dir=data_dir)
    write_text(folder / "leaderboard.json", json.dumps(board.as_json(), indent=1) + "\n")
    write_text(folder / "leaderboard.csv", flat_table(board).csv())
    page = folder / "index.html"
    write_page(page, _TEMPLATE, board=board, matrices=overview(board), plot=_plot, slug=slug)
    return page


def _plot(standing: Standing) -> Plot | None:
    rows = [*standing.submitted[:_PLOTTED_OF_EACH_KIND], *standing.reported[:_PLOTTED_OF_EACH_KIND]]
    if not (points := [(row, row.metrics[row.shown_key]) for row in rows if row.shown_key]):
        return None
    ends = [end for _, each in points for end in (each.value, each.low, each.high) if end is not None]
    low, high = min(max(min(ends), 0), 99), max(min(max(ends), 100), 1)
    step = next(step for step in (1, 2, 5, 10, 20) if high - low <= 5 * step)
    first = math.floor(low / step)
    return Plot(points, [step * tick for tick in range(first, max(math.ceil(high / step), first + 1) + 1)])
