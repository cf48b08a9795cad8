"""Which rows each step learns from, and how they are split into forward passes."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from toolkit.core.errors import InputError
from toolkit.specs.recipe import Recipe

Row = TypeVar("Row")

CPU_PASS_TOKENS, ACCELERATOR_PASS_TOKENS = 2048, 8192
_STEPS_PER_BUCKET = 16
"""More would save little more padding, and make a step's rows more alike."""


class BatchOrder(Generic[Row]):
    """A step's rows follow from the seed and the step's number, so that a training resumes exactly."""

    def __init__(
        self,
        draw: Callable[[int], Sequence[Row]],
        length: Callable[[Row], int] | None,
        recipe: Recipe,
        seed: int,
    ) -> None:
        self._draw, self._length, self._seed = draw, length, seed
        self._size = recipe.rows_per_step
        self._epoch, self._batches = 0, self._arrange(0)
        self.steps_per_epoch = len(self._batches)
        steps = math.ceil(recipe.epochs * self.steps_per_epoch)
        self.steps = min(steps, recipe.max_steps or steps)

    def rows(self, step: int) -> list[Row]:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._arrange(epoch)
        # A later draw may hold fewer rows than the first, which set the length of an epoch.
        return self._batches[position % len(self._batches)]

    def _arrange(self, epoch: int) -> list[list[Row]]:
        generator = random.Random(f"{self._seed}/{epoch}")
        rows = list(self._draw(epoch))
        if not rows:
            raise InputError("There are no rows to train on.")
        generator.shuffle(rows)
        if self._length:
            groups = _pieces(rows, self._size * _STEPS_PER_BUCKET)
            rows = [row for group in groups for row in sorted(group, key=self._length)]
        batches = _pieces(rows, self._size)
        generator.shuffle(batches)
        return batches


def _pieces(rows: list[Row], size: int) -> list[list[Row]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def micro_batches(rows: Sequence[Row], length: Callable[[Row], int], tokens: int) -> list[list[Row]]:
    """Rows of like length together, at most `tokens` with their padding. A longer row goes alone."""
    batches: list[list[Row]] = []
    for row in sorted(rows, key=length, reverse=True):
        if batches and (len(batches[-1]) + 1) * length(batches[-1][0]) <= tokens:
            batches[-1].append(row)
        else:
            batches.append([row])
    return batches
