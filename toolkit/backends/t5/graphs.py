"""Replaying a decoding step as a CUDA graph, which saves launching its kernels one by one."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replay:
    """Runs a step whose inputs are tensors that change in place, and whose shapes never change."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream: torch.cuda.Stream | None = None
        self._recorded: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, step: Callable[[], Tensor]) -> Tensor:
        """The result is valid until the next call."""
        with torch.cuda.device(self._device):
            if self._stream is None:
                return self._warm_up(step)
            if self._recorded is None:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._recorded = graph, step()
            graph, result = self._recorded
            graph.replay()
            return result

    def _warm_up(self, step: Callable[[], Tensor]) -> Tensor:
        """Libraries set themselves up for a stream on first use, which cannot be recorded."""
        self._stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = step()
        torch.cuda.synchronize()
        result.record_stream(torch.cuda.current_stream())
        return result
