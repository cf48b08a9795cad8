"""A stand-in for CUDA's graphs and streams on the CPU, which counts what would cost time on a GPU."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import Mock, patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_READS = {"tolist", "item", "cpu", "nonzero", "__bool__", "__int__", "__float__", "__index__"}
_SHAPED_BY_DATA = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


class CaptureError(RuntimeError):
    """A captured step did what CUDA forbids, or what a replay would not repeat."""


class Graph:
    """Like a CUDA graph, it keeps the tensors, shapes and Python values that it was captured with."""

    def __init__(self, device: "SimulatedCuda") -> None:
        self._device = device
        self._calls: list[tuple[Any, Any, Any, Any]] = []
        self._overwritten: list[tuple[Tensor, Tensor]] = []

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        self._device.counts["captures"] += 1
        self._device.pools.add(pool or object())
        self._device.capturing = self

    def record(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if _SHAPED_BY_DATA.intersection(operator.tags):
            raise CaptureError(f"{operator} depends on the data.")
        if operator._schema.is_mutable:
            self._overwritten.append((args[0], args[0].clone()))
        self._calls.append((operator, args, kwargs, operator(*args, **kwargs)))
        return self._calls[-1][-1]

    def capture_end(self) -> None:
        """A real capture computes nothing, so what this one wrote is undone."""
        self._device.capturing = None
        with _uncounted():
            while self._overwritten:
                tensor, before = self._overwritten.pop()
                tensor.copy_(before)

    def replay(self) -> None:
        """Each result is written over the captured one, where later operators look for it."""
        self._device.counts["replays"] += 1
        with _uncounted():
            for operator, args, kwargs, captured in self._calls:
                result = operator(*args, **kwargs)
                if _computes(operator, args, result):
                    self._device.counts["replayed operators"] += 1
                    for old, new in zip(tree_leaves(captured), tree_leaves(result), strict=True):
                        old.copy_(new)


class SimulatedCuda:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.pools: set[object] = set()
        self.largest_tensor = 0
        """The most elements in the result of any operator."""
        self.capturing: Graph | None = None

    def wait(self, cause: str = "synchronize") -> None:
        if self.capturing:
            raise CaptureError(f"{cause} waits for the device.")
        self.counts["host waits"] += 1

    def stand_ins(self) -> dict[str, Any]:
        """For these names in `torch.cuda`."""
        return {
            "CUDAGraph": partial(Graph, self),
            "Stream": Mock(),
            "current_stream": Mock(),
            "device": nullcontext,
            "stream": nullcontext,
            "graph_pool_handle": object,
            "synchronize": lambda *_: self.wait(),
            "empty_cache": lambda: self.counts.update(["emptied caches"]),
        }

    @contextmanager
    def installed(self) -> Iterator["SimulatedCuda"]:
        """Tensors on the CPU pass for a GPU's, unless they were made without a device or read back."""
        with ExitStack() as stack:
            stack.enter_context(patch.multiple(torch.cuda, **self.stand_ins()))
            stack.enter_context(torch.backends.mkldnn.flags(enabled=False, allow_tf32=None))
            stack.enter_context(_Transfers(self))
            stack.enter_context(_Operators(self))
            yield self


class _Operators(TorchDispatchMode):
    def __init__(self, device: SimulatedCuda) -> None:
        super().__init__()
        self._device = device

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        device, kwargs = self._device, kwargs or {}
        result = device.capturing.record(func, args, kwargs) if device.capturing else func(*args, **kwargs)
        with _uncounted():
            computes = _computes(func, args, result)
        if computes:
            device.counts["launched operators"] += 1
            if not func._schema.is_mutable and func.overloadpacket is not torch.ops.aten.empty:
                device.largest_tensor = max(device.largest_tensor, *(t.numel() for t in _tensors(result)))
        return result


class _Transfers(TorchFunctionMode):
    """A read from the device waits for it, and so does a copy to it that is not `non_blocking`."""

    def __init__(self, device: SimulatedCuda) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        given = _tensors((args, kwargs))
        on_host = [hasattr(tensor, "is_on_host") for tensor in given]
        moves = "device" in kwargs or any(isinstance(arg, torch.device) for arg in args)
        uploads = name == "new_tensor" or (moves and name in ("to", "tensor"))
        if name in _READS and not on_host[0]:
            self._device.wait(name)
        elif self._device.capturing and (uploads or any(on_host)):
            raise CaptureError(f"{name} reads the host's memory.")
        elif uploads and "non_blocking" not in kwargs:
            self._device.wait(name)
        result = func(*args, **kwargs)
        if name == "cpu" or (name == "to" and moves):
            result = result.view_as(result)  # another object, to be marked differently
        if name == "cpu" or (all(on_host) and not moves):
            tree_map_only(Tensor, lambda tensor: setattr(tensor, "is_on_host", True), result)
        return result


@contextmanager
def _uncounted() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _computes(operator: Any, args: Any, result: Any) -> bool:
    """A view launches no kernel."""
    inputs = {tensor.untyped_storage().data_ptr() for tensor in _tensors(args)}
    is_new = any(tensor.untyped_storage().data_ptr() not in inputs for tensor in _tensors(result))
    return is_new or operator._schema.is_mutable
