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
    compute: Callable[[list[int]], Iterable[tuple[int, Result]]],
    limit: BatchLimit | None = None,
) -> Iterator[tuple[int, Result, int]]:
    """Yields each row's position, its result, and the memory back-offs since the last row.

    The longest rows go first, so that a lack of memory shows at once. `size_for` gives the size of a batch
    from its longest row. `compute` takes positions, and gives each result with its place among them.
    """
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start, backoffs, limit = 0, 0, limit or BatchLimit()
    while start < len(order):
        longest, left = lengths[order[start]], len(order) - start
        size = max(1, min(limit.rows, size_for(longest)))
        if size < left < 2 * size:
            size = (left + 1) // 2  # two even batches are faster than a full one and a remnant
        batch = order[start : start + size]
        finished: set[int] = set()
        for place, result in _until_out_of_memory(compute, batch):
            finished.add(batch[place])
            yield batch[place], result, backoffs
            backoffs = 0
        if len(finished) < len(batch):
            if len(batch) == 1:
                raise ToolkitError(
                    f"Out of memory on a single prompt of {longest:,} tokens. "
                    "Use fewer beams or new tokens, --dtype bfloat16, or a lower model.max_input_tokens."
                )
            gc.collect()
            torch.cuda.empty_cache()
            limit.rows, backoffs = len(batch) // 2, backoffs + 1
            order[start : start + len(batch)] = sorted(batch, key=lambda position: position not in finished)
        start += len(finished)


@torch.inference_mode()
def _until_out_of_memory(
    compute: Callable[[list[int]], Iterable[Result]], batch: list[int]
) -> Iterator[Result]:
    """Ending lets go of the traceback, and so of the failed batch's tensors."""
    try:
        yield from compute(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
