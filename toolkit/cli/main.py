"""The `toolkit` command."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from toolkit.cli import analysis, catalogue, evaluate, leaderboard, proofs, train
from toolkit.core.console import console, say
from toolkit.core.errors import ToolkitError

FAULT = 4
INTERRUPTED = 130

app = typer.Typer(name="toolkit", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from toolkit.runs.environment import toolkit_version

        print(toolkit_version())
        raise typer.Exit


@app.callback()
def _toolkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Evaluate reasoning in language models."""


app.command("eval")(evaluate.evaluate)
app.command()(evaluate.score)
app.command()(train.train)
app.command()(analysis.compare)
app.command()(analysis.check)
app.command()(analysis.report)
app.command()(leaderboard.submit)
app.add_typer(leaderboard.app, name="leaderboard")
app.command()(catalogue.tasks)
app.command()(catalogue.models)
app.command()(catalogue.data)
app.command()(catalogue.validate)
app.command()(catalogue.schema)
app.command()(evaluate.export)
app.command()(proofs.export_prover_examples)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit status 1 is kept for the verdicts of `check` and `verify`, so no failure may fall through to it."""
    try:
        app(arguments, prog_name="toolkit")
    except ToolkitError as error:
        say(f"Error: {error}", "red")
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", "red")
        sys.exit(ToolkitError.exit_status)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            say("Interrupted. What was finished is saved, and the same command goes on from there.")
        raise
    except Exception:
        console.print_exception(max_frames=8)
        say("This is a fault in toolkit or a library that it calls.", "red")
        sys.exit(FAULT)
