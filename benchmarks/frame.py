"""What all benchmarks share: their sizes, a fair way to time, and the form of a result.

A benchmark is a module of this package with a function `run(settings: Settings) -> Iterator[Figure]`.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, TypeVar

from toolkit.core.console import say

Result = TypeVar("Result")

TOOLKIT = Path(sys.executable).with_name("toolkit")


class SkippedError(Exception):
    """A benchmark cannot run here. The message says what it lacks."""


@dataclass(frozen=True)
class Settings:
    quick: bool = False
    """Tiny sizes and small models, which show only that a benchmark runs."""
    scale: float = 1.0
    repeats: int = 3
    data_dir: Path | None = None
    model: str = "flan-t5-base"
    """For the benchmarks of the engine and of the whole command."""

    def size(self, usual: int, *, quick: int) -> int:
        return quick if self.quick else max(1, round(usual * self.scale))


@dataclass(frozen=True)
class Figure:
    work: str
    peer: str
    seconds: float
    peer_seconds: float
    items: int | None = None
    """How many rows, pairs or requests both did. With it, the table shows rates instead of times."""
    target: float | None = None
    """The speed-up aimed for."""
    note: str = ""
    """How far the outputs agree, and how the peer was tuned."""

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds


@dataclass(frozen=True)
class Timed(Generic[Result]):
    seconds: float
    result: Result


def race(contenders: Mapping[str, Callable[[], Result]], repeats: int) -> dict[str, Timed[Result]]:
    """Each one's median time and last result. They take turns, so that a slow spell hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(repeats):
        for name, work in contenders.items():
            start = time.perf_counter()
            results[name] = work()
            times[name].append(time.perf_counter() - start)
            say(f"  {name}: {times[name][-1]:.2f} s", "dim")
    return {name: Timed(statistics.median(times[name]), results[name]) for name in contenders}


def agreement(outputs: Sequence[object], reference: Sequence[object]) -> str:
    return f"{sum(a == b for a, b in zip(outputs, reference, strict=True))}/{len(reference)}"


def require(module: str) -> None:
    if find_spec(module) is None:
        raise SkippedError(f"{module} is not installed. In a checkout: pip install '.[benchmarks]'")


def run_command(*arguments: str | Path, **environment: str) -> str:
    """A command's standard output."""
    words = [str(argument) for argument in arguments]
    finished = subprocess.run(
        words, capture_output=True, text=True, check=False, env=os.environ | environment
    )
    if finished.returncode:
        raise RuntimeError(f"{' '.join(words)} exited with {finished.returncode}:\n{finished.stderr[-2000:]}")
    return finished.stdout
