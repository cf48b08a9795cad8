"""Where a batch keeps its state, and how its steps run: directly, or replayed as CUDA graphs."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

Shape = tuple[int, ...]

_ALIGNMENT = 256
_EAGER_RUNS = 2
"""Capturing costs about as much as this many steps. They also let cuBLAS set itself up, which it cannot do
during a capture."""
_MOST_GRAPHS = 128


class Workspace:
    """Ordinary tensors, and steps that run as they are."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @contextmanager
    def batch(self, size: int) -> Iterator[None]:
        """Encloses all the work on one batch, whose state takes at most `size` bytes."""
        yield

    def empty(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def zeros(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        return self.empty(shape, dtype).zero_()

    def holding(self, values: Tensor) -> Tensor:
        """A copy of a tensor from the CPU."""
        return self.empty(values.shape, values.dtype).copy_(values, non_blocking=True)

    def run(self, key: Hashable, step: Callable[[], None]) -> None:
        """`step` reads only weights and this workspace's tensors, and writes only the latter.

        `key` holds every Python value that it depends on.
        """
        step()


class GraphWorkspace(Workspace):
    """A graph holds the addresses of its tensors, so every batch lays out its state in the same buffer.

    Batches of equal shape then have equal addresses, and replay each other's graphs. No result lives in a
    graph's own memory, so all graphs share one pool and can be replayed in any order.
    """

    _buffer: Tensor

    def __init__(self, device: torch.device, most_bytes: int) -> None:
        super().__init__(device)
        self._most_bytes = most_bytes
        self._runs: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._layout: tuple[tuple[Shape, torch.dtype], ...] = ()
        self._used = 0
        self._release()

    @contextmanager
    def batch(self, size: int) -> Iterator[None]:
        # The default stream cannot be captured. With all work on one other stream, nothing has to wait.
        stream = _stream(self.device)
        stream.wait_stream(torch.cuda.current_stream(self.device))
        with torch.cuda.device(self.device), torch.cuda.stream(stream):
            try:
                self._reserve(size)
                yield
            except BaseException:
                self._release()  # so that a smaller batch finds the memory free
                raise

    def empty(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        start, size = self._used, math.prod(shape) * dtype.itemsize
        self._used += size + -size % _ALIGNMENT
        self._layout += ((tuple(shape), dtype),)
        return self._buffer[start : start + size].view(dtype).view(shape)

    def zeros(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        return self.empty(shape, dtype)

    def run(self, key: Hashable, step: Callable[[], None]) -> None:
        key = (self._layout, key)
        if self._runs[key] < _EAGER_RUNS:
            self._runs[key] += 1
            step()
            return
        # The most recently used graph goes last.
        graph = self._graphs.pop(key) if key in self._graphs else self._capture(step)
        self._graphs[key] = graph
        if len(self._graphs) > _MOST_GRAPHS:
            del self._graphs[next(iter(self._graphs))]
        graph.replay()

    def _reserve(self, size: int) -> None:
        if size > len(self._buffer):
            self._release()
            # With room to spare, since growing again would lose the graphs.
            room = max(size, min(2 * size, self._most_bytes))
            self._buffer = torch.empty(room, dtype=torch.uint8, device=self.device)
        # A step reads the unused slots of its cache too, and masking does not hide a stray NaN.
        self._buffer[:size].zero_()
        self._layout, self._used = (), 0

    def _release(self) -> None:
        self._graphs.clear()
        # A pool ends with its last graph, and its handle cannot be used again.
        self._pool = torch.cuda.graph_pool_handle()
        self._buffer = torch.empty(0, dtype=torch.uint8, device=self.device)

    def _capture(self, step: Callable[[], None]) -> torch.cuda.CUDAGraph:
        """Not by `torch.cuda.graph`, which waits for the device and empties the allocator's cache."""
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool=self._pool, capture_error_mode="thread_local")
        try:
            step()
        finally:
            graph.capture_end()
        return graph


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all models: every new stream would keep working memory of its own."""
    return torch.cuda.Stream(device)
