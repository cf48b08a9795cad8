"""`submit`, and `leaderboard show`, `verify`, `rescore` and `build`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import toolkit
from toolkit.cli.analysis import VERDICT, Board, RunFolder
from toolkit.cli.options import DataDir, Device, Json, TableFormat
from toolkit.cli.output import print_json, print_tables, print_text
from toolkit.core.console import one_line
from toolkit.core.errors import InputError

if TYPE_CHECKING:
    from toolkit.leaderboard.verification import Verification

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Show, verify or build the leaderboard.")

_STYLES = {"verified": "green", "unverified": "yellow", "failed": "red"}
Models = Annotated[bool, typer.Option(help="Also recompute the scores that need a model.")]
Download = Annotated[bool, typer.Option(help="Fetch the data and the linked outputs that are not at hand.")]


def submit(
    run: RunFolder,
    name: Annotated[str, typer.Option(help="The system's name. Use the same one on every task.")],
    description: Annotated[str, typer.Option(help="A sentence on the system.")] = "",
    training_data: Annotated[str, typer.Option(help="What it was trained on, if the run does not say.")] = "",
    precision: Annotated[str, typer.Option(help="Such as bfloat16, if the run does not say.")] = "",
    link: Annotated[
        str, typer.Option(metavar="URL", help="Where the scored file is published. No copy of it is kept.")
    ] = "",
    credit: Annotated[str, typer.Option(help="Who published that file.")] = "",
    force: Annotated[
        bool, typer.Option("--force", help="Replace a different submission of this name.")
    ] = False,
    leaderboard: Annotated[Path | None, typer.Option(help="By default, ./leaderboard.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Turn a complete run into a leaderboard submission, ready for a pull request."""
    print(toolkit.submit(**locals()))


@app.command()
def show(
    task: Annotated[str | None, typer.Option(help="Only this task or group, with its caveats.")] = None,
    split: Annotated[str | None, typer.Option(help="Only this split.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="The columns to show beside the main metric.")
    ] = None,
    style: TableFormat = "table",
    as_json: Json = False,
    leaderboard: Board = None,
    data_dir: DataDir = None,
) -> None:
    """Print a table for each task and split."""
    from toolkit.display.tables import markdown_text
    from toolkit.leaderboard import tables

    board = toolkit.load_leaderboard(task, split, leaderboard=leaderboard, data_dir=data_dir)
    if as_json:
        print_json(board.as_json())
    elif style == "csv":
        print_tables([tables.flat_table(board)], style)
    elif not board.rows:
        print_text("There are no results yet. Add one with `toolkit submit`.")
    else:
        print_tables([*tables.standing_tables(board, metric or ()), *tables.overview_tables(board)], style)
        remarks = [*tables.LEGEND, *tables.remarks(board, caveats=bool(task) or style != "table")]
        lead = {"table": "", "markdown": "- ", "latex": "% "}[style]
        escape = markdown_text if style == "markdown" else one_line
        print("", *(lead + escape(line) for line in remarks), sep="\n")


@app.command()
def verify(
    submissions: Annotated[
        list[Path] | None, typer.Argument(metavar="FOLDER", help="Verify only the submissions in these.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 also for a score that was not recomputed.")
    ] = False,
    models: Models = True,
    download: Download = True,
    as_json: Json = False,
    leaderboard: Board = None,
    data_dir: DataDir = None,
    device: Device = None,
) -> None:
    """Recompute every submitted score from its outputs. Exit 1 on any mismatch, or if none is verified."""
    outcomes = toolkit.verify_leaderboard(
        submissions or (),
        leaderboard=leaderboard,
        data_dir=data_dir,
        device=device,
        download=download,
        models=models,
    )
    counts = Counter[str](outcome.status for outcome in outcomes.values())
    is_partial = any(outcome.skipped for outcome in outcomes.values())
    passed = counts["verified"] > 0 and not counts["failed"] and not (strict and is_partial)
    if as_json:
        found = [{"path": path, **outcome.model_dump(exclude={"key"})} for path, outcome in outcomes.items()]
        print_json({"passed": passed, "submissions": found})
    else:
        _print_outcomes(outcomes)
        verdict = "Verified means rescored." if counts["verified"] else "Nothing was verified, so this fails."
        print(", ".join(f"{counts[status]} {status}" for status in _STYLES) + f". {verdict}")
    if not passed:
        raise typer.Exit(VERDICT)


@app.command()
def rescore(
    models: Models = True,
    download: Download = True,
    leaderboard: Annotated[Path, typer.Option(help="The folder to rewrite.")] = Path("leaderboard"),
    data_dir: DataDir = None,
    device: Device = None,
) -> None:
    """Rewrite the scores whose rules have changed since they were submitted. Outputs and provenance stay."""
    from toolkit.leaderboard.refreshing import rescore_leaderboard
    from toolkit.leaderboard.verification import SubmissionVerifier

    verifier = SubmissionVerifier(data_dir, device, download=download, models=models)
    outcomes = rescore_leaderboard(leaderboard, verifier)
    _print_outcomes(outcomes)
    if left := sum(outcome.status != "verified" for outcome in outcomes.values()):
        raise InputError(f"{left} of {len(outcomes)} submissions do not verify, and were left as they are.")


def _print_outcomes(outcomes: Mapping[Path, "Verification"]) -> None:
    for path, outcome in outcomes.items():
        print_text(f"{outcome.status:<11}{one_line(str(path))}", style=_STYLES[outcome.status])
        for remark in outcome.remarks():
            print(f"{'':<11}{one_line(remark)}")


@app.command()
def build(
    folder: Annotated[Path, typer.Option("--out", help="The folder to write.")] = Path("site"),
    repository: Annotated[
        str,
        typer.Option(metavar="URL", help="The repository's web address, for links to it and to its docs."),
    ] = "",
    leaderboard: Board = None,
    data_dir: DataDir = None,
) -> None:
    """Write the leaderboard as a static site that opens from disk."""
    print(toolkit.build_site(folder, repository=repository, leaderboard=leaderboard, data_dir=data_dir))
