"""The whole commands again, on all of NumHG dev."""

from collections.abc import Iterator

from benchmarks.command import SAME_CAP, compare
from benchmarks.frame import Figure, Settings


def run(settings: Settings) -> Iterator[Figure]:
    return compare(settings, None, [SAME_CAP])
