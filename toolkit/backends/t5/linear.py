"""Matrix products, with the operation that follows them fused in."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Activation(NamedTuple):
    function: Callable[[Tensor], Tensor]
    onednn_name: str
    onednn_algorithm: str = ""


ACTIVATIONS = {
    "relu": Activation(functional.relu, "relu"),
    "gelu": Activation(functional.gelu, "gelu", "none"),
    "gelu_new": Activation(partial(functional.gelu, approximate="tanh"), "gelu", "tanh"),
    "silu": Activation(functional.silu, "swish"),
}


class Linear:
    """A layer without bias, for any device. Inputs have two dimensions."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self._weight)

    def activated(self, inputs: Tensor, activation: Activation) -> Tensor:
        return activation.function(self(inputs))

    def times(self, inputs: Tensor, factor: Tensor) -> Tensor:
        return self(inputs).mul_(factor)

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return torch.addmm(residual, inputs, self._weight.T)


class PackedLinear(Linear):
    """The weight is laid out once as oneDNN's kernels read it, instead of at every call."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__(torch.ops.mkldnn._reorder_linear_weight(weight, 256))

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, None, "none", [], "")

    def activated(self, inputs: Tensor, activation: Activation) -> Tensor:
        _, name, algorithm = activation
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, None, name, [], algorithm)

    def times(self, inputs: Tensor, factor: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(inputs, factor, self._weight, None, "mul")

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(inputs, residual, self._weight, None, "add")


def linear(*weights: Tensor) -> Linear:
    """The fastest layer for these weights. Several give their outputs side by side."""
    weight = torch.cat(weights) if len(weights) > 1 else weights[0]
    return PackedLinear(weight) if has_onednn(weight) else Linear(weight)


def grouped_product(inputs: Tensor, weights: Tensor) -> Tensor:
    """[rows, groups, k] by [groups, n, k] gives [rows, groups, n].

    PyTorch hands float32 `bmm` to MKL, which runs at half speed on AMD processors. The same product, written
    as a grouped 1×1 convolution, goes to oneDNN.
    """
    rows, groups, size = inputs.shape
    image = inputs.contiguous().view(1, 1, rows, -1).permute(0, 3, 1, 2)
    kernels = weights.contiguous().view(-1, size, 1, 1)
    result = torch.ops.mkldnn._convolution_pointwise(
        image, kernels, None, [0, 0], [1, 1], [1, 1], groups, "none", [], ""
    )
    return result.permute(0, 2, 3, 1).reshape(rows, groups, -1)


def has_onednn(tensor: Tensor) -> bool:
    return (
        tensor.is_cpu
        and torch.backends.mkldnn.is_available()
        and bool(torch.backends.mkldnn.enabled)
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and (tensor.dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )
