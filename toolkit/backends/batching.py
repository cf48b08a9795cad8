"""Length-sorted batches that shrink when memory runs out."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from toolkit.backends.devices import is_out_of_memory
from toolkit.core.errors import ToolkitError

Result = TypeVar("Result")


@dataclass
class BatchLimit:
    """Lowered when memory runs out. A caller that keeps it does not run out again at each call."""

    rows: int = sys.maxsize


def in_batches(
    lengths: Sequence[int],
    size_for: Callable[[int], int],
    compute: Callable[[list[int]], Iterable[Result]],
    limit: BatchLimit | None = None,
) -> Iterator[tuple[int, Result, int]]:
    """Yields each row's position, its result, and the memory back-offs since the last row.

    The longest rows go first, so that a lack of memory shows at once. `size_for` gives the size of a batch
    from its longest row, and `compute` the results of some positions.
    """
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start, backoffs, limit = 0, 0, limit or BatchLimit()
    while start < len(order):
        longest, left = lengths[order[start]], len(order) - start
        size = max(1, min(limit.rows, size_for(longest)))
        if size < left < 2 * size:
            size = (left + 1) // 2  # two even batches are faster than a full one and a remnant
        batch = order[start : start + size]
        results = _unless_out_of_memory(compute, batch)
        if results is None:
            if len(batch) == 1:
                raise ToolkitError(
                    f"Out of memory on a single prompt of {longest:,} tokens. "
                    "Use fewer beams or new tokens, --dtype bfloat16, or a lower model.max_input_tokens."
                )
            gc.collect()
            torch.cuda.empty_cache()
            limit.rows, backoffs = len(batch) // 2, backoffs + 1
            continue
        for position, result in zip(batch, results, strict=True):
            yield position, result, backoffs
            backoffs = 0
        start += len(batch)


def _unless_out_of_memory(
    compute: Callable[[list[int]], Iterable[Result]], batch: list[int]
) -> Iterable[Result] | None:
    """Returning lets go of the traceback, and so of the failed batch's tensors."""
    try:
        with torch.inference_mode():
            return compute(batch)
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            return None
        raise
