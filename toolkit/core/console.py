"""Messages and progress, on standard error."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TextColumn
from rich.text import Text

# Without markup, the square brackets in users' and models' text stay text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


# Control characters drive terminals, the direction marks reorder text, and surrogates cannot be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Text with its control characters spelt out, but for newlines and tabs."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str, style: str = "") -> None:
    console.print(printable(message), style=style, soft_wrap=True)


class _PaceColumn(ProgressColumn):
    """Averaged since the start, because rows arrive in bursts."""

    def render(self, task: Task) -> Text:
        done, elapsed = task.completed - task.fields["done_before"], task.finished_time or task.elapsed
        if not (done and elapsed):
            return Text("")
        rate = done / elapsed
        seconds, word = (task.remaining / rate, "left") if task.remaining else (elapsed, "in all")
        return Text(f"{rate:,.1f}/s, {timedelta(seconds=round(seconds))} {word}")


@contextmanager
def progress(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """A bar with the rate and the time left. Yields the function that advances it."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        _PaceColumn(),
    )
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task(printable(description), total=total, completed=done, done_before=done)
        yield lambda steps: bar.advance(task, steps)
