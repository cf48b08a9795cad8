"""The `toolkit` command."""

import errno
import gc
import io
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any

import typer

from toolkit.cli import analysis, catalogue, evaluate, leaderboard, train
from toolkit.cli.repeats import SingleValueGroup
from toolkit.core.console import say
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.registry import Registry
from toolkit.training.heap import allow_allocator_tuning

FAULT = 4
INTERRUPTED = 130
CLOSED_PIPE = 141
_BAD_PATH = (errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG)

app = typer.Typer(
    name="toolkit",
    cls=SingleValueGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
)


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
app.command(cls=analysis.CheckCommand)(analysis.check)
app.command()(analysis.report)
app.command()(leaderboard.submit)
app.add_typer(leaderboard.app, name="leaderboard")
app.command()(catalogue.tasks)
app.command()(catalogue.models)
app.command()(catalogue.data)
app.command()(catalogue.validate)
app.command()(catalogue.schema)
app.command()(evaluate.export)
# Only the benchmarks add commands: looking for other packages' would slow every start.
_COMMANDS: Registry[Callable[..., None]] = Registry("toolkit.commands", "command")
for _name in _COMMANDS.builtin:
    app.command(_name)(_COMMANDS[_name])


def main(arguments: Sequence[str] | None = None) -> None:
    # Imports and data sets make millions of objects that live on, and the usual 700 would walk them often.
    gc.set_threshold(50_000)
    if arguments is None:  # The process is the command's own.
        allow_allocator_tuning()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_run(arguments))
    except SystemExit as stop:
        # rich ends with status 1 if the pipe that an error's message goes to is closed.
        sys.exit(CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else stop.code)


@cache
def _parser() -> Any:
    """`app()` would build it from the commands' signatures again for each call."""
    parser = typer.main.get_command(app)
    _list_in_full(parser)
    return parser


def _list_in_full(group: Any) -> None:
    """Left alone, a list of commands cuts each one's first sentence at the end of the line."""
    for command in getattr(group, "commands", {}).values():
        command.short_help = command.get_short_help_str(limit=200)
        _list_in_full(command)


def _run(arguments: Sequence[str] | None) -> int:
    """The exit status. 1 is kept for the verdicts of `check` and `verify`, so no failure may give it."""
    try:
        try:
            _parser()(arguments, prog_name="toolkit")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        return _status_of(stop)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it ends.
        return CLOSED_PIPE
    except ToolkitError as error:
        say(f"Error: {error}", "red")
        return error.exit_status
    except OSError as error:
        say(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", "red")
        return (InputError if error.errno in _BAD_PATH else ToolkitError).exit_status
    except MemoryError:
        say("Error: there is not enough memory.", "red")
        return ToolkitError.exit_status
    except Exception as error:
        return _fault(error)
    return 0


def _status_of(stop: SystemExit) -> int:
    """typer turns a closed pipe, an abort and an EOFError into status 1, and a library may exit with it."""
    cause = stop.__context__
    if isinstance(cause, BrokenPipeError):
        return CLOSED_PIPE
    if stop.code == INTERRUPTED:
        say("Interrupted. What was finished is saved, and the same command goes on from there.")
    if isinstance(stop.code, int | None) and (stop.code != 1 or isinstance(cause, typer.Exit)):
        return stop.code or 0
    return _fault(stop)


def _fault(error: BaseException) -> int:
    say("".join(traceback.format_exception(error, limit=-8)))
    say("This is a fault in toolkit or a library that it calls.", "red")
    return FAULT
