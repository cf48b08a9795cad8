"""Replaying a decoding step as a CUDA graph, which saves launching its kernels one by one."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


class Replay:
    """Runs a step whose inputs are tensors that change in place, and whose shapes never change."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._warm = False
        self._recorded: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, step: Callable[[], Tensor]) -> Tensor:
        """The result is valid until the next call."""
        with torch.cuda.device(self._device):
            if not self._warm:
                return self._warm_up(step)
            if self._recorded is None:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(
                    graph, stream=_side_stream(self._device), capture_error_mode="thread_local"
                ):
                    self._recorded = graph, step()
            graph, result = self._recorded
            graph.replay()
            return result

    def _warm_up(self, step: Callable[[], Tensor]) -> Tensor:
        """Libraries set themselves up for a stream on first use, which cannot be recorded."""
        self._warm = True
        torch.cuda.synchronize()
        with torch.cuda.stream(_side_stream(self._device)):
            result = step()
        torch.cuda.synchronize()
        result.record_stream(torch.cuda.current_stream())
        return result


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all graphs: every new stream would keep working memory of its own."""
    return torch.cuda.Stream(device)
