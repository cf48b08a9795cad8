"""Messages and progress, on standard error. rich waits for the first, so that `--help` starts without it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Task

# Control characters drive terminals, the direction marks reorder text, and surrogates cannot be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LOG_SECONDS = 60


def printable(text: str) -> str:
    """Text with its control characters spelt out, but for newlines and tabs."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int | None = None) -> str:
    """Text on one line of at most `limit` characters, with control characters spelt out."""
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


@cache
def console(*, stderr: bool) -> "Console":
    from rich.console import Console

    # Without markup, the square brackets in users' and models' text stay text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(message: str, style: str = "") -> None:
    console(stderr=True).print(printable(message), style=style, soft_wrap=True)


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """A bar with the rate and the time left. Yields the function that advances it."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, TextColumn

    class PaceColumn(ProgressColumn):
        def render(self, task: "Task") -> str:
            return _pace(task, task.completed - done)

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), PaceColumn()
    with Progress(*columns, console=console(stderr=True), redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task(printable(description), total=total, completed=done)
        logged = bar.get_time()

        def advance(steps: int) -> None:
            nonlocal logged
            bar.advance(task, steps)
            # A file or a CI log gets the bar only at the end, and would stay silent until then.
            if not (bar.console.is_terminal or bar.finished) and bar.get_time() - logged >= _LOG_SECONDS:
                logged, (state,) = bar.get_time(), bar.tasks
                say(f"{description} {state.completed:.0f}/{total} {_pace(state, state.completed - done)}")

        yield advance


def _pace(task: "Task", done: float) -> str:
    """Averaged since the start, because rows arrive in bursts."""
    if not (done and (elapsed := task.finished_time or task.elapsed)):
        return ""
    rate = done / elapsed
    seconds, word = (task.remaining / rate, "left") if task.remaining else (elapsed, "in all")
    speed = f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:,.1f} s each"
    return f"{speed}, {timedelta(seconds=round(seconds))} {word}"
