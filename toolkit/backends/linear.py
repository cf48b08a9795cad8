"""Matrix products, with the operation that follows them fused in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.devices import has_bfloat16

_FEW_ROWS = 192
_LARGEST_COPIED = 2**21
"""Weights up to this size are worth a second copy, and only small models are made of them."""
_WIDENED_AT_ONCE = 2**21


class Activation(NamedTuple):
    function: Callable[[Tensor], Tensor]
    onednn_name: str
    onednn_algorithm: str = ""


def _tanh_gelu(inputs: Tensor) -> Tensor:
    """On a CPU, PyTorch's tanh is slow. This is the same function, since 1 + tanh(u) = 2 sigmoid(2u)."""
    if not inputs.is_cpu or inputs.dtype != torch.float32:
        return functional.gelu(inputs, approximate="tanh")
    factor = 2 * math.sqrt(2 / math.pi)
    polynomial = torch.addcmul(inputs.new_full((), factor), inputs, inputs, value=0.044715 * factor)
    return polynomial.mul_(inputs).sigmoid_().mul_(inputs)


ACTIVATIONS = {
    "relu": Activation(functional.relu, "relu"),
    "gelu": Activation(functional.gelu, "gelu", "none"),
    "gelu_new": Activation(_tanh_gelu, "gelu", "tanh"),
    "silu": Activation(functional.silu, "swish"),
}


class Linear(ABC):
    """A layer without bias. Inputs have two dimensions."""

    @abstractmethod
    def __call__(self, inputs: Tensor) -> Tensor: ...

    def activated(self, inputs: Tensor, activation: Activation) -> Tensor:
        return activation.function(self(inputs))

    def times(self, inputs: Tensor, factor: Tensor) -> Tensor:
        return self(inputs).mul_(factor)

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        """May overwrite `residual`."""
        return residual.add_(self(inputs))


class PlainLinear(Linear):
    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self._weight)

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return residual.addmm_(inputs, self._weight.T)


class Avx2Linear(PlainLinear):
    """With AVX2, PyTorch's own product is the faster one for many rows, and oneDNN's for few."""

    def __call__(self, inputs: Tensor) -> Tensor:
        if inputs.ndim != 2 or len(inputs) > _FEW_ROWS:
            return super().__call__(inputs)
        if self._weight.numel() <= _LARGEST_COPIED:
            return self._packed(inputs)
        # oneDNN lays out its second operand anew at each call, so the small one goes there.
        return torch.ops.mkldnn._linear_pointwise(self._weight, inputs, None, "none", [], "").T.contiguous()

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return super().plus(inputs, residual) if len(inputs) > _FEW_ROWS else residual.add_(self(inputs))

    @cached_property
    def _packed(self) -> Linear:
        return PackedLinear(self._weight)


class PackedLinear(Linear):
    """The weight is laid out once as oneDNN's kernels read it, instead of at every call."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, 256)

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, None, "none", [], "")

    def activated(self, inputs: Tensor, activation: Activation) -> Tensor:
        _, name, algorithm = activation
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, None, name, [], algorithm)

    def times(self, inputs: Tensor, factor: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(inputs, factor, self._weight, None, "mul")

    def plus(self, inputs: Tensor, residual: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(inputs, residual, self._weight, None, "add")


class SideBySide(Linear):
    """The outputs of several layers, joined."""

    def __init__(self, layers: Sequence[Linear]) -> None:
        self._layers = layers

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.cat([layer(inputs) for layer in self._layers], -1)


class Int8Linear(Linear):
    """The 8-bit weights of a bitsandbytes layer, multiplied at the precision of the inputs."""

    def __init__(self, module: Any) -> None:
        self._weight: Tensor = module.weight.data
        largest = module.state.SCB if module.weight.SCB is None else module.weight.SCB
        self._scales: Tensor = largest / 127

    def __call__(self, inputs: Tensor) -> Tensor:
        return _product(inputs, self._weight.to(inputs.dtype)).mul_(self._scales)

    def matrix(self, dtype: torch.dtype) -> Tensor:
        return self._weight.to(dtype).mul_(self._scales[:, None])


class LoraLinear(Linear):
    """A layer with an adapter that is not merged, as over 8-bit weights."""

    def __init__(self, module: Any, dtype: torch.dtype) -> None:
        [name] = module.active_adapters
        self._base = from_modules(module.base_layer, dtype=dtype)
        self._base_matrix = matrix_reader(module.base_layer, dtype)
        self._down: Tensor = module.lora_A[name].weight.to(dtype)
        self._up: Tensor = (module.lora_B[name].weight * module.scaling[name]).to(dtype)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._base(inputs).addmm_(functional.linear(inputs, self._down), self._up.T)

    def matrix(self) -> Tensor:
        return torch.addmm(self._base_matrix(), self._up, self._down)


def linear(weight: Tensor) -> Linear:
    """The fastest layer for this weight."""
    is_widened = weight.is_cpu and weight.dtype == torch.bfloat16 and not has_bfloat16(weight.device)
    if is_widened and weight.numel() > 2 * _WIDENED_AT_ONCE:
        # Each product makes a float32 copy of its weight. Parts of it stay in the CPU's cache.
        return SideBySide([PlainLinear(part) for part in weight.split(_WIDENED_AT_ONCE // weight.shape[1])])
    if not has_onednn(weight):
        return PlainLinear(weight)
    return PackedLinear(weight) if has_avx512() else Avx2Linear(weight)


def from_modules(*modules: Any, dtype: torch.dtype, fuse: bool = False) -> Linear:
    """Several modules give their outputs side by side. With `fuse`, their weights are copied into one."""
    if len(modules) > 1:
        if fuse and all(type(module) is torch.nn.Linear for module in modules):
            return linear(torch.cat([module.weight for module in modules]).to(dtype))
        return SideBySide([from_modules(module, dtype=dtype) for module in modules])
    [module] = modules
    if _is_lora(module):
        return LoraLinear(module, dtype)
    return Int8Linear(module) if _is_int8(module) else linear(module.weight.to(dtype))


def matrix_reader(module: Any, dtype: torch.dtype) -> Callable[[], Tensor]:
    """Gives the module's whole weight. That of an 8-bit or adapted module is computed at each call."""
    if _is_lora(module):
        return LoraLinear(module, dtype).matrix
    if _is_int8(module):
        return partial(Int8Linear(module).matrix, dtype)
    weight = module.weight.to(dtype)
    return lambda: weight


def is_plain_lora(module: Any) -> bool:
    """Whether it is peft's layer that adds a product of two matrices: no DoRA, bias or replaced weights."""
    is_linear = _is_lora(module) and type(module).__name__ in ("Linear", "Linear8bitLt")
    return is_linear and not module.lora_variant and not any(module.lora_bias.values())


def has_only_plain_lora(model: Any) -> bool:
    return all(is_plain_lora(each) for each in model.modules() if type(each).__module__.startswith("peft."))


def bypass_bitsandbytes(model: Any) -> None:
    """Its product rounds the inputs too, to 8 bits or to float16, which T5's activations overflow."""
    for module in model.modules():
        if not _is_lora(module) and _is_int8(module):
            module.forward = partial(_with_bias, Int8Linear(module), module.bias)


def speed_up_linear_layers(model: Any) -> None:
    """Give a model's plain layers the fastest product. Their own weights cannot be read afterwards."""
    for module in model.modules():
        if type(module) is torch.nn.Linear and has_onednn(module.weight):
            module.forward = partial(_with_bias, linear(module.weight.data), module.bias)  # type: ignore[method-assign]
            module.weight = torch.nn.Parameter(module.weight.new_empty(0), requires_grad=False)


def speed_up_products(model: Any) -> None:
    """Slower than `speed_up_linear_layers` on a few rows, but safe for any model: its weights stay."""
    for module in model.modules():
        if type(module) is torch.nn.Linear:
            module.forward = partial(_product, weight=module.weight, bias=module.bias)  # type: ignore[method-assign]


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Without a gradient. On AMD's CPUs with AVX-512, PyTorch's float32 product takes twice as long."""
    if weight.dtype == torch.float32 and has_onednn(weight) and has_avx512():
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return functional.linear(inputs, weight, bias)


def _with_bias(layer: Linear, bias: Tensor | None, inputs: Tensor) -> Tensor:
    outputs = layer(inputs.reshape(-1, inputs.shape[-1]).contiguous()).view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs.add_(bias)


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
        and (
            tensor.dtype == torch.float32
            or (has_bfloat16(tensor.device) and has_avx512() and torch.ops.mkldnn._is_mkldnn_bf16_supported())
        )
    )


def has_avx512() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX512")


def _is_lora(module: Any) -> bool:
    return hasattr(module, "lora_A")


def _is_int8(module: Any) -> bool:
    return isinstance(module, torch.nn.Linear) and module.weight.dtype == torch.int8
