"""Repeating some training rows and thinning out others, as `recipe.row_weight` says."""

import math
import random
from collections.abc import Sequence
from fractions import Fraction

from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.templates import render
from toolkit.data.values import number_value

MAX_WEIGHT = 100


def resample(rows: Sequence[Example], template: str | None, seed: int) -> list[Example]:
    """Each row as often as its weight, rounded up or down at random. Rows of one weight get their share."""
    if not template:
        return list(rows)
    weights = [_weight(template, row) for row in rows]
    generator = random.Random(f"{seed}/row_weight")
    order = sorted(range(len(rows)), key=lambda place: (weights[place], generator.random()))
    # Systematic sampling: what rounding takes from one row is carried over to the next.
    counts, carried = [0] * len(rows), Fraction(1, 2)
    for place in order:
        counts[place] = math.floor(carried + weights[place])
        carried += weights[place] - counts[place]
    if not any(counts):
        raise InputError("recipe.row_weight leaves no row to train on.")
    return [row for row, count in zip(rows, counts, strict=True) for _ in range(count)]


def _weight(template: str, row: Example) -> Fraction:
    try:
        text = render(template, row)
    except InputError as error:
        raise InputError(f"recipe.row_weight: in row {row.index}, {error}") from None
    weight = number_value(text)
    if weight is None or not 0 <= weight <= MAX_WEIGHT:
        raise InputError(
            f"recipe.row_weight: row {row.index} gets {text!r:.60}, and not a number from 0 to {MAX_WEIGHT}."
        )
    return Fraction(float(weight))  # Sums of these keep a small denominator.
